# mono-base-cpu for MLQE-PE English-German, whose ratings are too alike to learn from alone. The
# post-edits' word tags say what is wrong with the many rows that are rated as nearly perfect.
init: hf:FacebookAI/xlm-roberta-base
data: {train: mlqe/en-de/train, dev: mlqe/en-de/dev}
model: {kind: mono, pooling: mean, layers: 10, standardize: true, dropout: 0}
encoder: {frozen_embeddings: true, head_lr_scale: 10}
optimizer: {lr: 4.0e-5, warmup: 0.06}
train: {epochs: 2, batch_pairs: 16, centering: 0.9, word_weight: 5, eval_every: 407}
