label: label
options: [answerA, answerB, answerC]
labels: {"1": A, "2": B, "3": C}
option_format: "{letter}. {option} "
templates: ["{context}\nQuestion: {question} \n{options}\nAnswer: {answer}"]
