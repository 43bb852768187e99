# A tiny predictor on the project's synthetic sample. It needs no download, and shows that things
# work: it knows nothing of real text.
device: cpu
data:
  corpora: [sample/parallel]
  dev: sample/dev
  leak_guard: [sample/test]
  tokenizer: {vocab_size: 600}
model: {layers: 1, heads: 4, width: 96, ff_width: 256, dropout: 0.0}
optimizer: {name: muon, lr: 0.012, weight_decay: 0.1}
train: {epochs: 1, batch_tokens: 3000, eval_every: 50}
