# mono-base-cpu, where the wrong words count for more than the sentence's score.
extends: mono-base-cpu
data: {train: wmt19/en-de/train, dev: wmt19/en-de/dev}
optimizer: {lr: 6.0e-5}
train: {batch_pairs: 32, word_weight: 10, eval_every: 10000, checkpoint_every: 200}
