label: label
options: endings
labels: ["0", "1", "2", "3"]
templates: ["{activity_label}: {ctx} {answer}"]
