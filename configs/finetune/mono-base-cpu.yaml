# XLM-R-base, cut and partly frozen: an epoch of 7,000 pairs takes under half an hour on 2 cores.
init: hf:FacebookAI/xlm-roberta-base
data: {train: mlqe-da/ro-en/train, dev: mlqe-da/ro-en/dev}
model: {kind: mono, pooling: mean, layers: 9, dropout: 0}
encoder: {frozen_embeddings: true, frozen_layers: 3}
optimizer: {lr: 1.0e-4, warmup: 0.1}
train: {epochs: 1, batch_pairs: 16, eval_every: 220}
