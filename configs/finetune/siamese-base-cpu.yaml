init: hf:FacebookAI/xlm-roberta-base
data: {train: mlqe-da/ro-en/train, dev: mlqe-da/ro-en/dev}
model: {kind: siamese, pooling: mean, layers: 8, dropout: 0}
encoder: {frozen_embeddings: true, frozen_layers: 2}
optimizer: {lr: 8.0e-5, warmup: 0.1}
train: {epochs: 1, batch_pairs: 16, eval_every: 220}
