# All of XLM-R-large learns to find errors, on GPUs. Put your parallel text where this names it, or
# give it with --train. These settings are untuned, and have been run for only a few steps.
init: hf:FacebookAI/xlm-roberta-large@c23d21b0620b635a76227c604d44e43a9f0ee389
data:
  corpora:
    - {source: corpora/en-de/train.en, target: corpora/en-de/train.de, lang_pair: en-de}
    - {source: corpora/en-ru/train.en, target: corpora/en-ru/train.ru, lang_pair: en-ru}
    - {source: corpora/zh-en/train.zh, target: corpora/zh-en/train.en, lang_pair: zh-en}
  temperature: 3
  held_out: 3000
  shards: shards/encoder-large
# Without dropout, attention on a GPU runs unpadded. No contrast is seen twice, so none is needed.
model: {kind: mono, pooling: mean, standardize: true, dropout: 0}
encoder: {head_lr_scale: 10}
optimizer: {lr: 2.0e-5, warmup: 500}
train:
  steps: 50000
  batch_tokens: 32768
  lanes: 8
  zero_stage: 3
  eval_every: 2000
  log_every: 50
