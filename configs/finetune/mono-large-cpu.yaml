# The lowest 18 of XLM-R-large's 24 layers, of which the upper 11 are trained.
extends: mono-base-cpu
init: hf:FacebookAI/xlm-roberta-large
model: {layers: 18}
encoder: {frozen_layers: 7}
optimizer: {lr: 3.0e-5}
