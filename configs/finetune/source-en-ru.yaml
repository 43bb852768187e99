# The paper's estimator, on the predictor of the pretraining recipe with the same name.
extends: source-en-de
init: runs/pretrain/source-en-ru/model
data: {train: wmt19/en-ru/train, dev: wmt19/en-ru/dev}
