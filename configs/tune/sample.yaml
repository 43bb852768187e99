# A small sweep on the project's synthetic sample. It shows that things work, and needs no download.
data: {train: sample/train, dev: sample/dev}
predictors:
  recipe: sample
  method: grid
  space: {model.heads: [2, 4]}
members:
  source:
    recipe: sample
    trials: 4
    space:
      model.encoder: [lstm, transformer]
      model.hidden: [32, 64]
      model.dropout: {low: 0.0, high: 0.3}
      train.epochs: 3
stack: {max_members: 3}
