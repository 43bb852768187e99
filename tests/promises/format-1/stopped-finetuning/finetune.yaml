precision: fp32
device: cpu
track: false
init: ../predictor
data: {train: labelled.tsv}
label: {higher_is_better: true}
artificial:
  parallel: {data: artificial.tsv, count: 3}
  synthesized: {data: artificial.tsv, count: 3}
model: {hidden: 4, heads: 2, dropout: 0}
optimizer: {name: muon, lr: 0.01, warmup: 1}
train: {steps: 6, batch_pairs: 20, log_every: 1, eval_every: 6}
