# All of XLM-R-large on all the public ratings, on GPUs: builtin:large-1's mix with nothing frozen
# or sampled. It continues `mtqe pretrain encoder-large`. These settings are untuned, and never run.
init: runs/pretrain/encoder-large
data:
  train:
    - {data: mlqe/*/train, spans: false}
    - {data: wmt23-da/*/train}
    - {data: wmt21-critical/*/train, column: major_error, weight: 0.5}
    - {data: wmt23-mqm/*/train, normalize: rank}
    - {data: bio-mqm/*/train, normalize: rank}
    - {data: wmt24-esa/*/train, normalize: rank}
  dev:
    - {data: mlqe/*/dev, spans: false}
    - {data: wmt23-mqm/*/dev, normalize: rank}
    - {data: bio-mqm/*/dev, normalize: rank}
    - {data: wmt24-esa/*/dev, normalize: rank}
  leak_guard: [mlqe/*/test, wmt21-critical/*/dev, wmt22-mqm/*/dev, wmt23-mqm/*/test, bio-mqm/*/test,
               wmt24-esa/*/test]
artificial:
  parallel: {data: godot/*/train, share: 0.1, errorless: true}
  damaged: {data: [ntrex/*/all, godot/*/train], share: 0.2, temperature: 3, weight: 0.3,
            ranking_weight: 1, in_source: 0.45, several: 0.15, paragraphs: 0.1, backwards: 0.35}
model: {kind: auto, dropout: 0.1}
encoder: {frozen_embeddings: true, lr_decay: 0.95, head_lr_scale: 5}
optimizer: {lr: 1.5e-5, warmup: 0.05}
train: {epochs: 2, batch_pairs: 64, centering: 0.5, word_weight: 4, metric: spearman, zero_stage: 2}
