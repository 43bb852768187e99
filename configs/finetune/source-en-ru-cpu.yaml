# The estimator for the predictor of the pretraining recipe with the same name. That predictor is
# too weak to be left frozen.
extends: source-en-ru
init: runs/pretrain/source-en-ru-cpu/model
predictor: {frozen: false, lr_scale: 1}
train: {epochs: 1.5, word_weight: 10, centering: 0.9, eval_every: 118, log_every: 20}
