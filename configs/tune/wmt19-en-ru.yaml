# Members of three kinds for WMT19 English-Russian, chosen so that their errors differ.
data: {train: wmt19/en-ru/train, dev: wmt19/en-ru/dev}
predictors:
  recipe: source-en-ru-cpu
  method: grid
  space: {data.tokenizer.vocab_size: [2000, 6000]}
members:
  large:
    recipe: from-builtin
    method: grid
    cpus: 2
    space:
      encoder: {frozen_layers: 7, int8: true}
      optimizer.lr: 5.0e-4
      train: {epochs: 1, centering: 0.9, word_weight: 10, eval_every: 950}
  small:
    recipe: mono-small-cpu
    method: grid
    space:
      # The plain encoder, and the same one after error pretraining and ratings.
      init: ["hf:cross-encoder/mmarco-mMiniLMv2-L12-H384-v1@1427fd652930e4ba29e8149678df786c240d8825", "builtin:small-1"]
      encoder.frozen_layers: 3
      optimizer.lr: 1.5e-4
      train: {epochs: 1, word_weight: 10, eval_every: 950}
  source:
    recipe: source-en-ru-cpu
    method: grid
stack: {max_members: 6}
