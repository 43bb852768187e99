# Members of four kinds for WMT19 English-German, chosen so that their errors differ.
data: {train: wmt19/en-de/train, dev: wmt19/en-de/dev, leak_guard: wmt19/en-de/test}
predictors:
  recipe: source-en-de-cpu
  trials: 2
  space:
    model.objective: [source, masked]
    data.tokenizer.vocab_size: [4000, 8000]
    # The SMT set's post-edits and its independent references, or the references alone.
    data.corpora:
      - [wmt18/en-de-smt/train, wmt18/en-de-smt/dev, &references {data: wmt18/en-de-smt/train, columns: [src, ref]}]
      - [*references]
    train.steps: 1300
members:
  large:
    recipe: from-builtin
    method: grid
    cpus: 2
    space:
      encoder: {frozen_layers: 7, int8: true}
      optimizer.lr: 5.0e-4
      train: {centering: 0.9, word_weight: 10, eval_every: 840}
  small:
    recipe: mono-small-cpu
    method: grid
    space:
      # The plain encoder, and the same one after error pretraining and ratings.
      init: [&small "hf:cross-encoder/mmarco-mMiniLMv2-L12-H384-v1@1427fd652930e4ba29e8149678df786c240d8825", "builtin:small-1"]
      encoder.frozen_layers: 3
      optimizer.lr: 1.5e-4
      train: {word_weight: 10, eval_every: 840}
  siamese:
    recipe: siamese-base-cpu
    method: grid
    space: {init: *small, model.layers: [4, 6], optimizer.lr: 1.5e-4, train.epochs: 1}
  source:
    recipe: source-en-de-cpu
    method: optuna
    trials: 6
    patience: 4
    space:
      model.encoder: [lstm, transformer]
      model.dropout: {low: 0.2, high: 0.4}
      train.word_weight: [0, 10]
      train.epochs: 3
stack: {max_members: 6}
