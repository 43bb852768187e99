# The estimator for the predictor of the pretraining recipe with the same name. That predictor is
# too weak to be left frozen.
init: runs/pretrain/source-en-ru-cpu/model
data: {train: wmt19/en-ru/train, dev: wmt19/en-ru/dev}
model: {encoder: lstm, layers: 1, hidden: 128, dropout: 0.3}
predictor: {frozen: false, lr_scale: 1}
optimizer: {name: adamw, lr: 0.001}
train: {epochs: 1.5, word_weight: 10, centering: 0.9, eval_every: 118, log_every: 20}
