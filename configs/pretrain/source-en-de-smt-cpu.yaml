# For the English-German SMT set, in under half an hour on 2 cores. The NMT set holds nearly half of
# this dev set's sources: naming dev here keeps them out of training.
extends: source-en-de-cpu
data:
  corpora:
    - {data: wmt18/en-de-smt/train, columns: [src, ref]}
    - wmt19/en-de/train
    - wmt19/en-de/dev
  post_edits: [wmt18/en-de-smt/train]
  dev: wmt18/en-de-smt/dev
  leak_guard: []
