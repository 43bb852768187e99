# The estimator for the predictor of the pretraining recipe with the same name.
init: runs/pretrain/source-en-ru-cpu/model
data: {train: wmt19/en-ru/train, dev: wmt19/en-ru/dev}
model: {encoder: lstm, layers: 1, hidden: 128, dropout: 0.3}
optimizer: {name: adamw, lr: 0.001}
train: {epochs: 2, log_every: 20}
