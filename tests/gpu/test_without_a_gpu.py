"""Scoring and training on a device that is not the CPU, so that a tensor left behind fails here.

The device is `meta`, and its tensors are torch's fake ones, which have a device and a shape but no
values. So this sees no kernel, stream, collective or autocast, and a step that reads a value fails.
"""

from contextlib import contextmanager, nullcontext
from itertools import islice
from unittest.mock import patch

import numpy as np
import pytest
import torch
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.fx.experimental.symbolic_shapes import ShapeEnv
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from mtqe.config import load_recipe
from mtqe.launch.rank import stage_module
from mtqe.models import layers, loading
from mtqe.models.encoder.model import EncoderModel
from mtqe.models.encoder.regressors import RegressorSettings
from mtqe.models.ensemble import Ensemble
from mtqe.models.heads import HEADS
from mtqe.models.inference import InferenceNetwork
from mtqe.opening import open_model
from mtqe.training import loss
from mtqe.training.engine import TorchEngine
from tests.support import ROOT, columns

CPU, DEVICE = torch.device("cpu"), torch.device("meta")
STORED = ROOT / "tests/promises/format-2/models"


class OneDevice(TorchDispatchMode):
    """Refuses the mixtures that fake tensors allow, such as `+=` and indexing with a CPU's tensor.

    A GPU allows a CPU's single number.
    """

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        # Any device but CUDA's may read an asynchronous copy's source after it has been freed.
        assert not (kwargs or {}).get("non_blocking")
        if operation.namespace == "aten" and operation is not torch.ops.aten.copy_.default:
            tensors = filter(torch.is_tensor, tree_leaves((args, kwargs)))
            devices = {one.device.type for one in tensors if one.ndim or not one.is_cpu}
            if len(devices) > 1:
                raise RuntimeError(f"{operation} got tensors on two devices")
        return operation(*args, **(kwargs or {}))


@contextmanager
def fake_device(unpadded=True, shapes=None):
    """Within this, `DEVICE` is as a GPU. Attention takes a GPU's path for bf16 if `unpadded`."""
    with (
        patch.object(torch, "autocast", lambda *_, **__: nullcontext()),
        patch.object(layers, "_has_unpadded_kernel", lambda query: unpadded),
        FakeTensorMode(allow_non_fake_inputs=True, shape_env=shapes),
        OneDevice(),
    ):
        yield


def prepared(stage, recipe, *settings):
    """A run's recipe, its task, and its first steps' micro-batches."""
    job = stage_module(stage)
    recipe = load_recipe(job.Recipe, stage, str(recipe), settings)
    task, stream = job.check(recipe, 1).build(CPU)
    return recipe, task, [batch for step in islice(stream.batches(0, 1, 0), 4) for batch in step]


def take_a_step(recipe, task, batch, unpadded=True):
    with fake_device(unpadded):
        engine = TorchEngine(task, recipe.optimizer, DEVICE, torch.float32)
        found = engine.backward(batch, last=True), engine.step(0.01, batch.weight)
    assert [one.device for one in found] == [DEVICE, DEVICE]


def score(model, text):
    pairs = model.encode(*(texts[:3] for texts in columns(text, "dev")[:2]))
    batch = pairs.batch(np.arange(3))
    # Scoring may read a size back from the device.
    with fake_device(shapes=ShapeEnv()), torch.no_grad():
        outputs = InferenceNetwork(model, DEVICE, "fp32")(batch.to(DEVICE))
    assert {"features" if isinstance(model, Ensemble) else "score", *model.heads} <= outputs.keys()


@pytest.mark.parametrize("name", ["ensemble", "graded", "mono", "siamese", "source"])
def test_stored_models_score(text, name):
    score(loading.load(open_model(str(STORED / name))), text)


@pytest.mark.parametrize("encoder", ["xlmr", "bert", "electra"])
def test_an_encoder_scores_with_every_head(request, text, encoder):
    folder = request.getfixturevalue(encoder)
    model = EncoderModel.on_pretrained(folder, RegressorSettings(kind="mono"))
    model.network.eval().set_heads(HEADS)
    score(model, text)


def test_hugging_faces_code_fetches_no_kernels(electra):
    """By default it would download them from the hub as soon as it trains on a GPU."""
    model = EncoderModel.on_pretrained(electra, RegressorSettings(kind="mono"))
    assert not model.network.encoders[0].model.use_kernels


@pytest.mark.parametrize(
    ("objective", "unpadded"), [("source", True), ("expert", False), ("masked", True)]
)
def test_a_predictor_trains_with_muon(pretraining, objective, unpadded):
    settings = f"model.objective={objective}", "model.dropout=0.1", f"train.cuda_graphs={unpadded}"
    recipe, task, batches = prepared("pretrain", pretraining, *settings)
    assert recipe.optimizer.name == "muon"
    take_a_step(recipe, task, batches[0], unpadded)


def test_an_encoder_learns_made_errors(contrasting):
    recipe, task, batches = prepared("pretrain", contrasting, "optimizer.name=muon")
    assert batches[0].head_targets.keys() == HEADS.keys()
    take_a_step(recipe, task, batches[0])


ESTIMATORS = {
    "by sentence": ("mono", ["model.by_sentence=true", "model.standardize=true"]),
    "adapters": ("mono", ["encoder.lora_rank=2", "model.layer_mix=true", "model.pooling=cls"]),
    "recomputed": ("mono", ["encoder.checkpointing=true"]),
    "siamese": ("mono", ["model={kind: siamese, pooling: max, separate_encoders: true}"]),
    "electra": ("mono", ["init={electra}"]),
    "lstm": ("finetuning", []),
    "transformer": ("finetuning", ["model.encoder=transformer", "predictor.frozen=false"]),
}


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_each_kind_of_estimator_is_fine_tuned(request, rated, electra, kind):
    fixture, settings = ESTIMATORS[kind]
    settings = [setting.replace("{electra}", str(electra)) for setting in settings]
    recipe, task, batches = prepared(
        "finetune", request.getfixturevalue(fixture), *rated, *settings
    )
    batch = batches[0]
    assert len(batch.contrasts)
    if kind == "by sentence":
        assert batch.paragraphs and batch.head_targets.keys() == HEADS.keys()
    take_a_step(recipe, task, batch)


def _adding_a_cpu_tensor(scores):
    return scores + torch.zeros(len(scores))


def _adding_one_in_place(scores):
    return scores.clone().add_(torch.zeros(len(scores)))


def _selecting_by_a_cpu_tensor(scores):
    return scores.index_select(0, torch.arange(len(scores)))


@pytest.mark.parametrize(
    "mistake", [_adding_a_cpu_tensor, _adding_one_in_place, _selecting_by_a_cpu_tensor]
)
def test_a_tensor_on_the_wrong_device_fails(mono, monkeypatch, mistake):
    recipe, task, batches = prepared("finetune", mono)
    ranking = loss.Loss._ranking
    monkeypatch.setattr(
        loss.Loss, "_ranking", lambda self, scores, batch: ranking(self, mistake(scores), batch)
    )
    assert task.model(batches[0]).isfinite()  # On a CPU, the mistake does not show.
    with pytest.raises(RuntimeError, match="two devices"):
        take_a_step(recipe, task, batches[0])
