# English-Russian on 2 cores, from sets that `mtqe data get` fetches: the QE training set's
# post-edits, and MLQE-PE's Russian-English ones the other way round.
extends: source-en-de-cpu
data:
  corpora:
    - {data: mlqe-pe/ru-en/train, columns: [pe, src]}
    - {data: mlqe-pe/ru-en/dev, columns: [pe, src]}
  post_edits: [wmt19/en-ru/train]
  dev: wmt19/en-ru/dev
  leak_guard: []
train: {epochs: 4}
