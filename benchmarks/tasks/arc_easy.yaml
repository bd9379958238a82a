label: answerKey
options: choices.text
templates: ["Question: {question}\nAnswer: {answer}"]
