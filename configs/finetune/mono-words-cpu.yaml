# mono-base-cpu, where the wrong words count for more than the sentence's score.
init: hf:FacebookAI/xlm-roberta-base
data: {train: wmt19/en-de/train, dev: wmt19/en-de/dev}
model: {kind: mono, pooling: mean, layers: 10, standardize: true, dropout: 0}
encoder: {frozen_embeddings: true, head_lr_scale: 10}
optimizer: {lr: 6.0e-5, warmup: 0.06}
train: {epochs: 2, batch_pairs: 32, centering: 0.9, word_weight: 10, eval_every: 10000, checkpoint_every: 200}
