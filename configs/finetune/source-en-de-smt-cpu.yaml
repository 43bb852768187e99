# The estimator for the predictor of the pretraining recipe with the same name.
extends: source-en-de
init: runs/pretrain/source-en-de-smt-cpu/model
data: {train: wmt18/en-de-smt/train, dev: wmt18/en-de-smt/dev}
train: {eval_every: null, log_every: 20}
