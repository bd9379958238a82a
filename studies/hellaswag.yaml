# The part of paper.yaml on HellaSwag that two cores finish in about 16 minutes.
models: [microsoft/phi-1_5]
datasets:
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
shots: [0, 4]
seeds: [0]
rows: {pool: 50, calibration: 100, test: 150}
calibration: [affine, bayesian, temperature, batch, contextual]
