# The small model's second stage: ratings, builtin:large-1's outputs, and more made errors.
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
  leak_guard: [mlqe/*/dev, mlqe/*/test, wmt21-critical/*/dev, wmt22-mqm/*/dev, wmt23-mqm/*/test,
               bio-mqm/*/test, wmt24-esa/*/test, godot/*/dev, godot/*/test]
model: {kind: mono, pooling: mean, standardize: true, dropout: 0}
encoder: {frozen_embeddings: true, frozen_layers: 3, head_lr_scale: 5, compact: true}
optimizer: {lr: 1.2e-4, warmup: 0.03}
train: {epochs: 1, batch_pairs: 32, centering: 0.7, word_weight: 3, risk_weight: 1,
        word_threshold: 0.25, gap_threshold: 0.25,
        metric: spearman, eval_every: 100000, checkpoint_every: 200}
artificial:
  # Without these, half of the interface strings that it sees would be wrong.
  parallel: {data: godot/*/train, count: 2000, errorless: true}
  damaged:
    count: 4000
    ranking_weight: 1
    in_source: 0.3
    # A crawled corpus has many cut and misaligned rows.
    weights: {cut: 4, unrelated: 3}
    paragraphs: 0.15
    backwards: 0.35
    temperature: 3
    data:
      - weight: 7
        lang_pair: en-de
        source: ${oc.env:MTQE_DATA,corpora}/parallel/en-de/tatoeba.en
        target: ${oc.env:MTQE_DATA,corpora}/parallel/en-de/tatoeba.de
      - godot/*/train
      - {data: ntrex/*/all, weight: 2}
