# The 13 patterns of "Context-Based Prompt Selection Methodology to Enhance Performance in Prompt-Based Learning".
label: label
labels: {negative: bad, positive: good}
templates:
  - "It was {answer}. {text}"
  - "{text} All in all, it was {answer}."
  - "{text} Just {answer}!"
  - "{text} In summary, the restaurant is {answer}."
  - "{text} Taking everything into account, it was {answer}."
  - "{text} To wrap it up, it was {answer}."
  - "{text} Generally, it seems {answer}."
  - "{text} In a nutshell, {answer}."
  - "The place had a {answer} vibe. {text}"
  - "Everything gave off a {answer} impression. {text}"
  - "{text} Broadly speaking, it appears {answer}."
  - "{text} Summing it all up, the restaurant appears {answer}."
  - "{text} To conclude, the feeling is {answer}."
