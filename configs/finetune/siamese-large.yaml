# As in the TransQuest paper. It is meant for a GPU. Give --train for your own labels.
extends: mono-large
model: {kind: siamese, pooling: mean, separate_encoders: true}
