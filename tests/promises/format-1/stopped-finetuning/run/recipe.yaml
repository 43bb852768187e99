seed: 0
precision: fp32
device: cpu
optimizer:
  name: muon
  lr: 0.01
  warmup: 1.0
  weight_decay: 0.01
  clip: 1.0
train:
  epochs: 1.0
  steps: 6
  eval_every: 6
  checkpoint_every: null
  log_every: 1
  patience: null
  zero_stage: 1
  word_weight: 1.0
  batch_pairs: 20
  centering: 0.0
launch:
  timeout: 900
  restarts: 3
track: false
registry:
  name: null
  alias: null
  force: false
init: ../predictor
data:
  encoding: utf-8
  input_format: null
  source_column: null
  translation_column: null
  sheet: null
  lang_pair: null
  train:
  - labelled.tsv
  dev: []
  held_out: 0.2
  dev_rows: null
  leak_guard: []
artificial:
  parallel:
    count: 3
    share: null
    data:
    - data: artificial.tsv
      columns: null
      source: null
      target: null
  synthesized:
    count: 3
    share: null
    data:
    - artificial.tsv
  damaged:
    count: null
    share: null
    data: []
label:
  column: null
  higher_is_better: true
model:
  kind: source
  encoder: lstm
  layers: 1
  hidden: 4
  heads: 2
  dropout: 0.0
predictor:
  frozen: true
  lr_scale: 0.1
encoder:
  frozen_embeddings: false
  frozen_layers: 0
  lr_decay: 1.0
  head_lr_scale: 1.0
  lora_rank: 0
  checkpointing: false
