# The lowest 18 of XLM-R-large's 24 layers, of which the upper 11 are trained.
init: hf:FacebookAI/xlm-roberta-large
data: {train: mlqe-da/ro-en/train, dev: mlqe-da/ro-en/dev}
model: {kind: mono, pooling: mean, layers: 18, standardize: true, dropout: 0}
encoder: {frozen_embeddings: true, frozen_layers: 7, head_lr_scale: 10}
optimizer: {lr: 3.0e-5, warmup: 0.06}
train: {epochs: 2, batch_pairs: 16, centering: 0.9, eval_every: 438}
