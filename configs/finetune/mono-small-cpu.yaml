# A distilled XLM-R with 21M parameters beside its embeddings. With --init, it continues the model
# that `mtqe pretrain encoder-cpu` makes.
init: hf:cross-encoder/mmarco-mMiniLMv2-L12-H384-v1@1427fd652930e4ba29e8149678df786c240d8825
data: {train: mlqe-da/ro-en/train, dev: mlqe-da/ro-en/dev}
model: {kind: mono, pooling: mean, standardize: true, dropout: 0}
encoder: {frozen_embeddings: true, frozen_layers: 4, head_lr_scale: 5}
optimizer: {lr: 1.0e-4, warmup: 0.06}
train: {epochs: 2, batch_pairs: 16, centering: 0.9}
