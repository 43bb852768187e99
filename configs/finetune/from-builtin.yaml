# Any model, trained further on your own labels: give it with --init, and them with --train.
# The architecture, the weights to train and the learning rate come from the model.
init: builtin:large-1
data: {train: mlqe/en-de/train, dev: mlqe/en-de/dev}
model: {kind: auto}
optimizer: {warmup: 0.1}
train: {epochs: 2, batch_pairs: 16, centering: 0.5, word_weight: 0.5}
