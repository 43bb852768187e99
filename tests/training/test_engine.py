from types import SimpleNamespace

import pytest
import torch
from torch import nn
from torch.nn.utils import parameters_to_vector
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from mtqe.config import load_recipe
from mtqe.launch.rank import stage_module
from mtqe.models.source import predictor
from mtqe.training.engine import TorchEngine
from mtqe.training.optimizer import Optimizer, OptimizerSettings
from mtqe.training.pieces import as_pieces

CPU = torch.device("cpu")


class Operations(TorchDispatchMode):
    """Notes what torch is asked to do, and the largest tensor that comes of it."""

    def __init__(self):
        super().__init__()
        self.names, self.largest = set(), 0

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **(kwargs or {}))
        self.names.add(operation.overloadpacket.__name__)
        sizes = [leaf.numel() for leaf in tree_leaves(result) if torch.is_tensor(leaf)]
        self.largest = max([self.largest, *sizes])
        return result


@pytest.mark.parametrize("objective", ["source", "expert", "masked"])
def test_a_step_is_fused_and_never_reads_a_tensor_back(pretraining, objective):
    job = stage_module("pretrain")
    recipe = load_recipe(job.Recipe, "pretrain", str(pretraining), [f"model.objective={objective}"])
    task, stream = job.build(job.check(recipe, 1)[0], CPU)
    engine = TorchEngine(task, recipe.optimizer, CPU, torch.float32)
    batch = next(stream.batches(0, 1, 0))[0]
    with Operations() as seen:
        engine.backward(batch, last=True)
        engine.step(0.01, batch.weight)
    assert "_fused_adamw_" in seen.names
    assert not seen.names & {"_local_scalar_dense", "nonzero", "masked_select", "equal"}


def test_the_vocabulary_loss_never_holds_all_logits(monkeypatch):
    monkeypatch.setattr(predictor, "CHUNK_LOGITS", 2**21)
    states, weight = (torch.randn(rows, 8, requires_grad=True) for rows in (4000, 4000))
    with Operations() as seen:
        bias, labels = torch.zeros(4000), torch.arange(4000)
        predictor.cross_entropy(states, weight, bias, labels, 0.1, compiled=False).backward()
    assert 2**20 < seen.largest <= 2**21


@pytest.mark.parametrize(
    ("name", "torchs", "tolerance"),
    [
        ("adamw", lambda p: torch.optim.AdamW(p, 0.01, (0.9, 0.98), weight_decay=0.1), 1e-4),
        # torch's iterates in bf16.
        ("muon", lambda p: torch.optim.Muon(p, 0.01, 0.1, adjust_lr_fn="match_rms_adamw"), 0.05),
    ],
)
def test_the_optimizer_follows_torchs(name, torchs, tolerance):
    def update(make):
        torch.manual_seed(0)
        model = nn.Sequential(nn.Linear(12, 30, bias=False), nn.Linear(30, 12, bias=False))
        optimizer, before = make(model), parameters_to_vector(model.parameters())
        for _ in range(4):
            for parameter in model.parameters():
                parameter.grad = torch.randn_like(parameter)
            optimizer.step()
        return (parameters_to_vector(model.parameters()) - before).detach()

    def ours(model):
        settings = OptimizerSettings(name=name, weight_decay=0.1, clip=1e9)
        optimizer, weights = (
            Optimizer(model, settings, {}, torch.float32),
            dict(model.named_parameters()),
        )
        optimizer.set_weights(as_pieces(weights))
        return SimpleNamespace(
            step=lambda: optimizer.step(as_pieces({k: w.grad for k, w in weights.items()}), 0.01, 1)
        )

    expected = update(lambda model: torchs(model.parameters()))
    assert (update(ours) - expected).norm() < tolerance * expected.norm()


@pytest.mark.parametrize("warmup", [2, 0.4])
def test_the_rate_rises_and_then_falls(warmup):
    settings = OptimizerSettings(lr=4, warmup=warmup)
    assert [settings.lr_at(step, 5) for step in range(1, 6)] == [2, 4, 3, 2, 1]
