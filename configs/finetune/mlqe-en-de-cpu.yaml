# mono-base-cpu for MLQE-PE English-German, whose ratings are too alike to learn from alone. The
# post-edits' word tags say what is wrong with the many rows that are rated as nearly perfect.
extends: mono-base-cpu
data: {train: mlqe/en-de/train, dev: mlqe/en-de/dev}
train: {word_weight: 5, eval_every: 407}
