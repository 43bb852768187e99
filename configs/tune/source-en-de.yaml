# What the paper varied for its ensemble, on GPUs. It gives no values, and these have never been run.
# For its artificial data, add artificial.synthesized.data, and a list of shares, to the second space.
data: {train: wmt19/en-de/train, dev: wmt19/en-de/dev}
predictors:
  recipe: source-en-de
  trials: 8
  asha: true
  cpus: 4
  space:
    model.layers: [2, 4]
    model.heads: [4, 8]
    model.dropout: [0.0, 0.1, 0.2]
    optimizer.lr: {low: 0.001, high: 0.004, log: true}
    optimizer.warmup: [250, 500, 1000]
    train.label_smoothing: [0.0, 0.1]
members:
  source:
    recipe: source-en-de
    trials: 48
    space:
      model.encoder: [lstm, transformer]
      model.layers: [1, 2]
      model.hidden: [128, 256]
      model.dropout: {low: 0.1, high: 0.5}
      optimizer.lr: {low: 0.0003, high: 0.002, log: true}
      artificial.damaged.share: [0.0, 0.05, 0.1]
