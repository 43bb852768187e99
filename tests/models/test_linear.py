import pytest
import torch
import torch.nn.functional as F

from mtqe.models.inference import FloatLinear


@pytest.mark.parametrize("width", [32, 256])  # Only the wider goes to oneDNN.
@pytest.mark.parametrize("gelu", [False, True])
def test_a_layer_for_scoring_equals_the_trained_one(width, gelu):
    torch.manual_seed(0)
    trained, x = torch.nn.Linear(width, 2 * width).requires_grad_(False), torch.randn(7, width)
    expected = F.gelu(trained(x)) if gelu else trained(x)
    found = FloatLinear(trained.weight, trained.bias, torch.float32, gelu)(x)
    torch.testing.assert_close(found, expected)
