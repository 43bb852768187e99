"""Frozen layers in int8 give nearly the outputs and the gradients of floating point."""

from copy import deepcopy

import numpy as np
import pytest
import torch

from mtqe.models.encoder.int8_training import train_frozen_in_int8
from mtqe.models.encoder.lora import LoRALinear, add_adapters
from mtqe.models.encoder.model import EncoderModel
from mtqe.models.encoder.regressors import RegressorSettings
from tests.support import columns


def with_adapters(model):
    add_adapters(model.network, rank=2, frozen_layers=1)
    for module in model.network.modules():
        if isinstance(module, LoRALinear):
            torch.nn.init.normal_(module.up.weight, std=0.1)


def with_a_frozen_adapter(model):
    with_adapters(model)
    model.network.encoders[0].layers[1].requires_grad_(False)


def with_embeddings_below_frozen_layers(model):
    model.network.encoders[0].layers[:2].requires_grad_(False)


@pytest.mark.parametrize(
    "set_up", [with_adapters, with_a_frozen_adapter, with_embeddings_below_frozen_layers]
)
def test_the_scores_and_the_gradients_are_close(xlmr, text, set_up):
    torch.manual_seed(0)
    exact = EncoderModel.on_pretrained(xlmr, RegressorSettings(kind="mono"))
    exact.network.eval()
    set_up(exact)
    rounded = deepcopy(exact)
    train_frozen_in_int8(rounded)
    batch = exact.encode(*columns(text, "dev")[:2]).batch(np.arange(16))
    results = []
    for model in (exact, rounded):
        scores = model.network(batch)["score"]
        (scores @ torch.linspace(-1, 2, 16)).backward()
        trained = (weight for weight in model.network.parameters() if weight.requires_grad)
        results.append([scores - scores.mean(), *(weight.grad for weight in trained)])
    errors = [float((a - b).norm() / a.norm()) for a, b in zip(*results, strict=True)]
    assert 0 < max(errors) < 0.1
