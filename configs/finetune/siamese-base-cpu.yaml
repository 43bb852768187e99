# One shared XLM-R-base for both sides. Its middle layers match languages better than its top ones.
init: hf:FacebookAI/xlm-roberta-base
data: {train: mlqe-da/ro-en/train, dev: mlqe-da/ro-en/dev}
model: {kind: siamese, pooling: mean, layers: 8, standardize: true, dropout: 0}
encoder: {frozen_embeddings: true}
optimizer: {lr: 5.0e-5, warmup: 0.06}
train: {epochs: 2, batch_pairs: 16, centering: 0.9, eval_every: 438}
