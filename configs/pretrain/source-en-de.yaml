# The paper's setting, for GPUs: the WMT18 translation task's preprocessed corpus, of which its
# filter kept 32.1M pairs. Put the two files where this names them, or set data.corpora.
# The paper gives no model size; this one is that of a Bilingual Expert reimplementation.
data:
  corpora:
    - {source: corpora/wmt18/en-de/corpus.tc.en, target: corpora/wmt18/en-de/corpus.tc.de}
  post_edits: [wmt19/en-de/train]
  pairs_per_copy: 1000000
  dev: wmt19/en-de/dev
  leak_guard: [wmt19/en-de/test]
  filters: {max_overlap: 0.9}
  tokenizer: {vocab_size: 32000}
  shards: shards/source-en-de
model: {layers: 2, heads: 8, width: 512, ff_width: 2048, dropout: 0.1}
optimizer: {name: muon, lr: 0.002, weight_decay: 0.05, warmup: 500}
train:
  epochs: 2
  # It runs on any number of GPUs and suits 1 to 8. docs/benchmarks.md has the sizing.
  batch_tokens: 131072
  lanes: 8
  zero_stage: 1
  label_smoothing: 0.1
  eval_every: 1000
  log_every: 50
