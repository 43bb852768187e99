# A tiny, untrained encoder on the project's synthetic sample. It needs no download, and shows that
# things work: it knows nothing of real text.
device: cpu
init: builtin:sample-encoder
data:
  corpora: [{data: sample/parallel, lang_pair: en-de}]
  dev: sample/dev
  leak_guard: [sample/test]
model: {kind: mono, dropout: 0}
optimizer: {lr: 0.002}
train: {steps: 400, batch_tokens: 1000, eval_every: 100}
