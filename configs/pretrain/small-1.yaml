# The small model's first stage: the small encoder learns to find perturbations.
extends: large-1
init: hf:cross-encoder/mmarco-mMiniLMv2-L12-H384-v1@1427fd652930e4ba29e8149678df786c240d8825
model: {kind: mono, pooling: mean, standardize: true, dropout: 0}
encoder: {frozen_embeddings: true, frozen_layers: 3, head_lr_scale: 5, compact: true,
          lora_rank: 0, int8: false}
optimizer: {lr: 1.5e-4}
train: {steps: 1500, batch_tokens: 500, eval_every: 750, checkpoint_every: 100, categories: false}
