# One shared XLM-R-base for both sides. Its middle layers match languages better than its top ones.
extends: mono-base-cpu
model: {kind: siamese, layers: 8}
encoder: {head_lr_scale: 1} # It has no head.
optimizer: {lr: 5.0e-5}
