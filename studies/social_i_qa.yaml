# The part of paper.yaml on SocialIQA that two cores finish in about an hour.
models: [microsoft/phi-1_5]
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
shots: [0, 2, 4, 6, 8]
seeds: [0, 1, 2]
rows: {pool: 50, calibration: 250, test: 250}
calibration: [affine, bayesian, temperature, batch, contextual]
