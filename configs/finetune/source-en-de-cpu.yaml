# The estimator for the predictor of the pretraining recipe with the same name.
extends: source-en-de
init: runs/pretrain/source-en-de-cpu/model
train: {epochs: 2, eval_every: 140, log_every: 20}
