# The first stage of builtin:large-1: the adapters of builtin:mlqe-1 learn to find perturbations.
# docs/builtin.md says where the text under MTQE_DATA/parallel is from.
init: builtin:mlqe-1
model: {kind: auto}
encoder: {frozen_layers: 7, lora_rank: 16, int8: true}
optimizer: {lr: 4.0e-4, warmup: 0.05}
train: {steps: 450, batch_tokens: 480, lanes: 2, eval_every: 450, checkpoint_every: 25,
        categories: false}
data:
  temperature: 3
  filters: {max_words: 45}
  dev: godot/en-de/dev
  # The WMT22 task's dev sources are in NTREX, and Godot's strings are in the software text.
  leak_guard: [wmt22-mqm/en-de/dev, wmt22-mqm/en-ru/dev, godot/en-de/test, godot/en-zh/test,
               godot/en-zh/dev]
  corpora: [
    {name: tatoeba-de, lang_pair: en-de, weight: 7,
     source: "${oc.env:MTQE_DATA,corpora}/parallel/en-de/tatoeba.en",
     target: "${oc.env:MTQE_DATA,corpora}/parallel/en-de/tatoeba.de"},
    {name: software-de, lang_pair: en-de, weight: 1.5,
     source: "${oc.env:MTQE_DATA,corpora}/parallel/en-de/software.en",
     target: "${oc.env:MTQE_DATA,corpora}/parallel/en-de/software.de"},
    {name: software-ru, lang_pair: en-ru, weight: 1.5,
     source: "${oc.env:MTQE_DATA,corpora}/parallel/en-ru/software.en",
     target: "${oc.env:MTQE_DATA,corpora}/parallel/en-ru/software.ru"},
    {data: ntrex/en-es/all, weight: 2}, {data: ntrex/en-fr/all, weight: 2},
    {data: ntrex/en-ja/all, weight: 2}, {data: ntrex/en-ru/all, weight: 2},
    {data: ntrex/en-zh/all, weight: 3},
    ntrex/en-ar/all, ntrex/en-bg/all, ntrex/en-bn/all, ntrex/en-cs/all, ntrex/en-da/all,
    ntrex/en-de/all, ntrex/en-el/all, ntrex/en-et/all, ntrex/en-fa/all, ntrex/en-fi/all,
    ntrex/en-he/all, ntrex/en-hi/all, ntrex/en-hu/all, ntrex/en-id/all, ntrex/en-it/all,
    ntrex/en-ko/all, ntrex/en-ne/all, ntrex/en-nl/all, ntrex/en-pl/all, ntrex/en-pt/all,
    ntrex/en-ro/all, ntrex/en-si/all, ntrex/en-sv/all, ntrex/en-sw/all, ntrex/en-th/all,
    ntrex/en-tr/all, ntrex/en-uk/all, ntrex/en-vi/all,
    godot/en-ar/train, godot/en-cs/train, godot/en-de/train, godot/en-es/train, godot/en-fr/train,
    godot/en-it/train, godot/en-ja/train, godot/en-ko/train, godot/en-nl/train, godot/en-pl/train,
    godot/en-pt/train, godot/en-ru/train, godot/en-tr/train, godot/en-uk/train, godot/en-vi/train,
    godot/en-zh/train,
  ]
