# For the English-German SMT set, in under half an hour on 2 cores. The NMT set holds nearly half of
# this dev set's sources: naming dev here keeps them out of training.
data:
  corpora:
    - {data: wmt18/en-de-smt/train, columns: [src, ref]}
    - wmt19/en-de/train
    - wmt19/en-de/dev
  post_edits: [wmt18/en-de-smt/train]
  dev: wmt18/en-de-smt/dev
  tokenizer: {vocab_size: 4000}
model: {layers: 2, heads: 4, width: 128, ff_width: 384, dropout: 0.0}
optimizer: {name: muon, lr: 0.012, weight_decay: 0.1, warmup: 20}
train: {epochs: 2.5, batch_tokens: 4000}
