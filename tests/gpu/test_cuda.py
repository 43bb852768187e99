"""The CUDA path against the CPU's. Its kernels round differently, so the bounds are loose."""

import pytest
import torch

import mtqe
from mtqe.data.ragged import Ragged
from mtqe.models import layers
from mtqe.models.batches import Layout
from mtqe.training.distributed import Ranks
from tests.support import columns, metrics, sentences, torchrun, train

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="There is no GPU")

WIDE_HEADS = "model={width: 32, heads: 2, dropout: 0}"


@pytest.mark.parametrize(("seen", "causal"), [([4, 0, 70], True), ([9, 33, 2], False)])
def test_variable_length_attention_equals_the_padded_grid(seen, causal):
    layouts = [Layout.of(Ragged.of(sentences(one, 0)).lengths) for one in ([4, 0, 70], seen)]
    inputs = [torch.randn(len(layouts[at].cells), 64).bfloat16() for at in (0, 1, 1)]

    def run(device, dtype):
        moved = [x.to(device, dtype).requires_grad_() for x in inputs]
        there = (layout.to(torch.device(device)) for layout in layouts)
        mixed = layers.attend(*moved, 2, *there, causal=causal)
        return [x.cpu().float() for x in (mixed, *torch.autograd.grad(mixed.square().sum(), moved))]

    found, expected = run("cuda", torch.bfloat16), run("cpu", torch.float32)
    torch.testing.assert_close(found, expected, rtol=0.03, atol=0.1)


@pytest.fixture(scope="module")
def on_cpu(pretraining, tmp_path_factory):
    out = tmp_path_factory.mktemp("cpu")
    return metrics(train("pretrain", pretraining, out, WIDE_HEADS).path, "loss")


@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize("stage", [None, 1, 2, 3])
def test_pretraining_follows_the_cpu(pretraining, on_cpu, tmp_path, stage, compiled):
    """With a stage, it runs under DeepSpeed over NCCL, on up to two GPUs."""
    if compiled and stage == 3:
        pytest.skip("Stage 3 is not compiled")
    settings = WIDE_HEADS, "device=cuda", "precision=bf16", f"train.compile={compiled}"
    if stage:
        script = "pretrain/train.py", pretraining, "--out", tmp_path, f"train.zero_stage={stage}"
        torchrun(min(2, torch.cuda.device_count()), *script, *settings)
    else:
        train("pretrain", pretraining, tmp_path, *settings, ranks=Ranks(torch.device("cuda", 0)))
    assert metrics(tmp_path, "loss") == pytest.approx(on_cpu, rel=0.02)


@pytest.mark.parametrize(("precision", "bound"), [("fp32", 1e-4), ("bf16", 0.02)])
def test_scores_follow_the_cpus(model, mono, text, tmp_path, precision, bound):
    pairs = columns(text, "dev")[:2]
    for folder in (model, train("finetune", mono, tmp_path).model):
        expected = mtqe.load(folder, device="cpu", precision="fp32").score(*pairs)
        found = mtqe.load(folder, device="cuda", precision=precision).score(*pairs)
        assert [e.score for e in found] == pytest.approx([e.score for e in expected], abs=bound)
