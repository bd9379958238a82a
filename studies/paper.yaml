# The whole design of Tollo's "Large language model adaptation through few-shots learning and post-hoc calibration".
# The paper prints no template, so the formats are a reconstruction. Paths start from this file's folder:
# put the data sets of docs/reproductions.md in studies/data, or link that name to them.
models: [microsoft/phi-1_5, microsoft/phi-2]
datasets:
  social_i_qa:
    train: data/social_i_qa/train.jsonl.gz
    test: data/social_i_qa/validation.jsonl
    task:
      label: label
      options: [answerA, answerB, answerC]
      labels: {"1": A, "2": B, "3": C}
      templates: "{context}\nQuestion: {question}\n{options}\nAnswer: {answer}"
    formats:
      A: {}
      B: {option_format: "{letter}. {option}"}
      C: {templates: "{context}\nQuestion: {question}\n{options}\nThe most correct answer is {answer}"}
  hellaswag:
    test: data/hellaswag/validation.jsonl.gz
    task:
      label: label
      options: endings
      labels: {"0": A, "1": B, "2": C, "3": D}
      templates: "{activity_label}: {ctx}\nQuestion: What comes next?\n{options}\nAnswer: {answer}"
    formats:
      A: {}
      B: {option_format: "{letter}. {option}"}
      C: {templates: "{activity_label}: {ctx}\nQuestion: What comes next?\n{options}\nThe most correct answer is {answer}"}
shots: [0, 2, 4, 6, 8]
seeds: [0, 1, 2]
rows: {pool: 50, calibration: 1000, test: 1000}
calibration: [affine, bayesian, temperature, batch, contextual]
