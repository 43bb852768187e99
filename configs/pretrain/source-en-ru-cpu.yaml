# English-Russian on 2 cores, from sets that `mtqe data get` fetches: the QE training set's
# post-edits, and MLQE-PE's Russian-English ones the other way round.
data:
  corpora:
    - {data: mlqe-pe/ru-en/train, columns: [pe, src]}
    - {data: mlqe-pe/ru-en/dev, columns: [pe, src]}
  post_edits: [wmt19/en-ru/train]
  dev: wmt19/en-ru/dev
  tokenizer: {vocab_size: 4000}
model: {layers: 2, heads: 4, width: 128, ff_width: 384, dropout: 0.0}
optimizer: {name: muon, lr: 0.012, weight_decay: 0.1, warmup: 20}
train: {epochs: 4, batch_tokens: 4000}
