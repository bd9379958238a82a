label: label
labels: {negative: bad, positive: good}
templates: ["{text} It was {answer}."]
