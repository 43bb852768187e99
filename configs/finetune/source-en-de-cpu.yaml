# The estimator for the predictor of the pretraining recipe with the same name.
init: runs/pretrain/source-en-de-cpu/model
data: {train: wmt19/en-de/train, dev: wmt19/en-de/dev}
model: {encoder: lstm, layers: 1, hidden: 128, dropout: 0.3}
optimizer: {name: adamw, lr: 0.001}
train: {epochs: 2, eval_every: 140, log_every: 20}
