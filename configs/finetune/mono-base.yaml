# As in the TransQuest paper. It is meant for a GPU. Give --train for your own labels.
init: hf:FacebookAI/xlm-roberta-base
data: {train: mlqe-da/ro-en/train}
model: {kind: mono, pooling: cls, dropout: 0.1}
optimizer: {name: adamw, lr: 2.0e-5, warmup: 0.1, weight_decay: 0}
train: {epochs: 3, batch_pairs: 8, eval_every: 100, checkpoint_every: 500, patience: 10}
