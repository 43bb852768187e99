# The second stage of builtin:large-1: ratings of five kinds, with perturbations kept in the mix.
init: runs/pretrain/large-1
data:
  train:
    # The first set gives the scale. Its word tags mark every post-edit, and not only errors.
    - {data: mlqe/*/train, rows: 1350, spans: false}
    - {data: wmt23-mqm/*/train, rows: 4300, normalize: rank}
    - {data: bio-mqm/*/train, rows: 330, normalize: rank}
    - {data: wmt24-esa/*/train, rows: 900, normalize: rank}
    - {data: wmt23-da/*/train, rows: 400}
    - {data: wmt21-critical/*/train, rows: 2800, column: major_error, weight: 0.5}
  dev:
    - {data: mlqe/*/dev, rows: 30, spans: false}
    - {data: wmt23-mqm/*/dev, rows: 300, normalize: rank}
    - {data: bio-mqm/*/dev, rows: 20, normalize: rank}
    - {data: wmt24-esa/*/dev, rows: 40, normalize: rank}
  leak_guard: [mlqe/*/dev, mlqe/*/test, wmt21-critical/*/dev, wmt22-mqm/*/dev, wmt23-mqm/*/test,
               bio-mqm/*/test, wmt24-esa/*/test, godot/*/dev, godot/*/test]
model: {kind: auto}
encoder: {frozen_layers: 7, lora_rank: 16, int8: true}
optimizer: {lr: 4.0e-4, warmup: 0.03}
train: {epochs: 0.7, batch_pairs: 16, centering: 0.7, word_weight: 4, risk_weight: 1, categories: false,
        # Dev's MCC would mark a gap at 2%, and so in one right interface string in twenty.
        word_threshold: 0.18, gap_threshold: 0.15,
        metric: spearman, eval_every: 100000, checkpoint_every: 100}
artificial:
  # Without these, half of the interface strings that it sees would be wrong.
  parallel: {data: godot/*/train, count: 4000, errorless: true}
  damaged:
    count: 7500
    weight: 0.3
    ranking_weight: 1
    in_source: 0.45
    several: 0.15
    paragraphs: 0.05
    backwards: 0.35
    temperature: 3
    data:
      - weight: 7
        lang_pair: en-de
        source: ${oc.env:MTQE_DATA,corpora}/parallel/en-de/tatoeba.en
        target: ${oc.env:MTQE_DATA,corpora}/parallel/en-de/tatoeba.de
      - weight: 1.5
        lang_pair: en-de
        source: ${oc.env:MTQE_DATA,corpora}/parallel/en-de/software.en
        target: ${oc.env:MTQE_DATA,corpora}/parallel/en-de/software.de
      - weight: 1.5
        lang_pair: en-ru
        source: ${oc.env:MTQE_DATA,corpora}/parallel/en-ru/software.en
        target: ${oc.env:MTQE_DATA,corpora}/parallel/en-ru/software.ru
      - godot/*/train
      - ntrex/*/all
      - {data: ntrex/en-zh/all, weight: 2}
      - ntrex/en-es/all
      - ntrex/en-fr/all
      - ntrex/en-ja/all
