# English-German in under half an hour on 2 cores, from sets that `mtqe data get` fetches. The SMT
# set holds most of the dev sources: naming dev and test here keeps them out of training.
data:
  corpora:
    - wmt18/en-de-smt/train
    - {data: wmt18/en-de-smt/train, columns: [src, ref]}
    - wmt18/en-de-smt/dev
    - {data: wmt18/en-de-smt/dev, columns: [src, ref]}
  post_edits: [wmt19/en-de/train]
  dev: wmt19/en-de/dev
  leak_guard: [wmt19/en-de/test]
  tokenizer: {vocab_size: 4000}
model: {layers: 2, heads: 4, width: 128, ff_width: 384, dropout: 0.0}
optimizer: {name: muon, lr: 0.012, weight_decay: 0.1, warmup: 20}
train: {epochs: 2.5, batch_tokens: 4000}
