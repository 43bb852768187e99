# The small model's second stage: ratings, builtin:large-1's outputs, and more perturbations.
extends: large-1
init: runs/pretrain/small-1
data:
  train:
    # The first set gives the scale. Its word tags mark every post-edit, and not only errors.
    - {data: mlqe/*/train, rows: 2000, spans: false}
    - {data: wmt23-mqm/*/train, rows: 2500, normalize: rank}
    - {data: bio-mqm/*/train, rows: 100, normalize: rank}
    - {data: wmt24-esa/*/train, rows: 300, normalize: rank}
    - {data: wmt23-da/*/train, rows: 400}
    - {data: wmt21-critical/*/train, rows: 2500, column: major_error, weight: 0.5}
    - {data: wmt24-outputs/*/train, rows: 200, teacher: "builtin:large-1"}
    - {data: mlqe/*/train, rows: 1000, seed: 2, teacher: "builtin:large-1"}
    - {data: wmt21-critical/*/train, rows: 1000, seed: 2, teacher: "builtin:large-1"}
  dev:
    - {data: mlqe/*/dev, rows: 100, spans: false}
    - {data: wmt23-mqm/*/dev, rows: 300, normalize: rank}
encoder: {frozen_embeddings: true, frozen_layers: 3, head_lr_scale: 5, compact: true,
          lora_rank: 0, int8: false}
optimizer: {lr: 1.2e-4}
train: {epochs: 1, batch_pairs: 32, word_weight: 3, word_threshold: 0.25, gap_threshold: 0.25,
        checkpoint_every: 200}
artificial:
  parallel: {count: 2000}
  damaged:
    count: 4000
    weight: 0.15
    in_source: 0.3
    # A crawled corpus has many cut and misaligned rows.
    weights: {cut: 4, unrelated: 3}
    several: 0
    paragraphs: 0.15
    data:
      - weight: 7
        lang_pair: en-de
        source: ${oc.env:MTQE_DATA,corpora}/parallel/en-de/tatoeba.en
        target: ${oc.env:MTQE_DATA,corpora}/parallel/en-de/tatoeba.de
      - godot/*/train
      - {data: ntrex/*/all, weight: 2}
