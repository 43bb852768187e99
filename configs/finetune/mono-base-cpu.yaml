# XLM-R-base without its top two layers. All others are trained: freezing some costs too much.
init: hf:FacebookAI/xlm-roberta-base
data: {train: mlqe-da/ro-en/train, dev: mlqe-da/ro-en/dev}
model: {kind: mono, pooling: mean, layers: 10, standardize: true, dropout: 0}
encoder: {frozen_embeddings: true, head_lr_scale: 10}
optimizer: {lr: 4.0e-5, warmup: 0.06}
train: {epochs: 2, batch_pairs: 16, centering: 0.9, eval_every: 438}
