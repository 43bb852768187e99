# Both stages of SOURCE on WMT19 English-German, in under two hours on 2 cores.
data: {train: wmt19/en-de/train, dev: wmt19/en-de/dev}
predictors:
  recipe: source-en-de-cpu
  trials: 2
  space:
    model.objective: [source, expert]
    model.heads: [4, 8]
    model.dropout: [0.0, 0.05]
    optimizer.lr: {low: 0.008, high: 0.016, log: true}
    optimizer.warmup: [20, 50]
    train.label_smoothing: [0.0, 0.1]
members:
  source:
    recipe: source-en-de-cpu
    trials: 16
    space:
      model.encoder: [lstm, transformer]
      model.layers: [1, 2]
      model.hidden: [64, 128]
      model.dropout: {low: 0.1, high: 0.5}
      optimizer.lr: {low: 0.0005, high: 0.002, log: true}
      artificial.damaged.share: [0.0, 0.05]
stack: {max_members: 6}
