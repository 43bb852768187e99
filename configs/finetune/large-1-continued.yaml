# The third stage of builtin:large-1: more ratings, fewer perturbations, post-edits as word tags.
extends: large-1
init: runs/finetune/large-1
seed: 1 # This and the sets' seeds draw other rows than the second stage did.
data:
  train:
    - {data: mlqe/ru-en/train, rows: 1500, seed: 1}
    - {data: mlqe/en-de/train, rows: 1500, seed: 1}
    - {data: mlqe/en-zh/train, rows: 1500, seed: 1}
    - {data: mlqe/ro-en/train, rows: 800, seed: 1}
    - {data: mlqe/et-en/train, rows: 800, seed: 1}
    # In these two, most words are post-edited.
    - {data: mlqe/ne-en/train, rows: 500, seed: 1, spans: false}
    - {data: mlqe/si-en/train, rows: 500, seed: 1, spans: false}
    - {data: wmt23-mqm/*/train, rows: 2500, seed: 1, normalize: rank}
    - {data: bio-mqm/*/train, rows: 80, seed: 1, normalize: rank}
    - {data: wmt24-esa/*/train, rows: 250, seed: 1, normalize: rank}
    - {data: wmt23-da/*/train, rows: 250, seed: 1}
    - {data: wmt21-critical/*/train, rows: 1700, seed: 1, column: major_error, weight: 0.5}
  dev:
    - {data: mlqe/*/dev, rows: 30, spans: false}
    - {data: wmt23-mqm/*/dev, rows: 150, normalize: rank}
    - {data: wmt24-esa/*/dev, rows: 40, normalize: rank}
optimizer: {lr: 3.0e-4, warmup: 0.05}
train: {epochs: 1, word_weight: 3, word_threshold: 0.27}
artificial:
  parallel: {count: 1000}
  damaged: {count: 1500, weight: 0.15}
