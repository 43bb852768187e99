"""The FLOPs of a pretraining step: matrix products on non-padding tokens, forward and backward."""

import numpy as np

from mtqe.models.source.predictor import PredictorSettings


def step_flops(
    model: PredictorSettings,
    vocabulary: int,
    sources: np.ndarray,
    targets: np.ndarray,
    decoders: int = 2,
) -> float:
    """For pairs of these lengths, where each decoder predicts every token.

    As is usual, causal attention counts in full. The optimiser's work does not count.
    """
    width = model.width
    feed_forward = 2 * width * model.ff_width
    encoder = sources * (4 * width**2 + feed_forward + 2 * width * sources)
    decoder = targets * (6 * width**2 + feed_forward + 2 * width * (targets + sources))
    decoder += sources * 2 * width**2  # The keys and values of the source.
    output = targets * width * vocabulary
    multiply_adds = model.layers * (encoder + decoders * decoder) + decoders * output
    return 6.0 * float(multiply_adds.sum())


def encoder_flops(config: dict, frozen_layers: int, lengths: np.ndarray) -> float:
    """For sequences of these lengths. The lowest `frozen_layers` have no backward pass."""
    width, layers = config["hidden_size"], config["num_hidden_layers"]
    layer = lengths * (4 * width**2 + 2 * width * config["intermediate_size"] + 2 * width * lengths)
    return 2.0 * float(layer.sum()) * (3 * layers - 2 * frozen_layers)
