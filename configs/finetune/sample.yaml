# An estimator for the predictor that `make pretrain` trains on the synthetic sample.
device: cpu
init: runs/pretrain/sample/model
data: {train: sample/train, dev: sample/dev}
model: {hidden: 64, dropout: 0.1}
optimizer: {lr: 0.003}
train: {epochs: 5, eval_every: 63, log_every: 63}
