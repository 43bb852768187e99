# The paper's estimator, on the predictor of the pretraining recipe with the same name.
init: runs/pretrain/source-en-ru/model
data: {train: wmt19/en-ru/train, dev: wmt19/en-ru/dev}
model: {encoder: lstm, layers: 1, hidden: 128, dropout: 0.3}
optimizer: {lr: 0.001}
train: {epochs: 4, eval_every: 100, log_every: 50}
