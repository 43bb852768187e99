init: runs/pretrain/source-en-de-cpu/model
data: {train: wmt19/en-de/train, dev: wmt19/en-de/dev}
model: {encoder: lstm, layers: 1, hidden: 128, dropout: 0.3}
optimizer: {lr: 0.001}
train: {epochs: 4, eval_every: 100, log_every: 50}
