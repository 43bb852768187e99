# The estimator for the predictor of the pretraining recipe with the same name.
init: runs/pretrain/source-en-de-smt-cpu/model
data: {train: wmt18/en-de-smt/train, dev: wmt18/en-de-smt/dev}
model: {encoder: lstm, layers: 1, hidden: 128, dropout: 0.3}
optimizer: {name: adamw, lr: 0.001}
train: {epochs: 4, log_every: 20}
