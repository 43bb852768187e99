import pytest
import torch

from mtqe.models.layers import Dropout
from mtqe.models.source import predictor
from mtqe.models.source.predictor import MISMATCH_FEATURES, Predictor, PredictorSettings
from tests.models import reference
from tests.support import VOCABULARY, pairs_of, sentences

WIDTH = 16
SOURCES = sentences([5, 1, 9, 0, 30, 7], seed=0)
TARGETS = sentences([7, 4, 0, 3, 80, 60], seed=1)


@pytest.fixture(params=["source", "expert", "masked"])
def network(request):
    torch.manual_seed(0)
    settings = PredictorSettings(
        objective=request.param, layers=2, heads=2, width=WIDTH, ff_width=24, dropout=0
    )
    return Predictor(settings, VOCABULARY)


def loss_and_gradients(network, loss):
    return loss.detach(), torch.autograd.grad(loss / 100, list(network.parameters()))


def both_ways(network, smoothing, dtype=torch.float32):
    places = [(n, at) for n, row in enumerate(TARGETS) for at in range(len(row))]
    masked = torch.arange(0, len(places), 3) if network.settings.objective == "masked" else None
    with torch.autocast("cpu", torch.bfloat16, enabled=dtype == torch.bfloat16):
        fast = network(pairs_of(SOURCES, TARGETS), smoothing=smoothing, masked=masked)
    plain = reference.loss(network, SOURCES, TARGETS, smoothing, places[::3])
    return loss_and_gradients(network, fast), loss_and_gradients(network, plain)


@pytest.mark.parametrize("smoothing", [0.0, 0.1])
def test_the_fast_path_equals_a_plain_padded_reference(network, smoothing, monkeypatch):
    monkeypatch.setattr(predictor, "CHUNK_LOGITS", 37 * VOCABULARY)  # Several, of unequal sizes.
    monkeypatch.setattr(predictor, "CACHE_LOGITS", 5 * VOCABULARY)
    fast, plain = both_ways(network, smoothing)
    torch.testing.assert_close(fast, plain, rtol=1e-4, atol=1e-6)


def test_bf16_stays_close_to_the_reference(network):
    (loss, gradients), (plain_loss, plain_gradients) = both_ways(network, 0.1, torch.bfloat16)
    ours, plain = (torch.cat([g.flatten() for g in each]) for each in (gradients, plain_gradients))
    assert loss != plain_loss
    assert float(loss) == pytest.approx(float(plain_loss), rel=0.01)
    assert (ours - plain).norm() < 0.1 * plain.norm()


@torch.no_grad()
def test_no_decoder_sees_the_token_that_it_predicts(network):
    def context(target):
        """All of the quality vector but the mismatch features."""
        quality = network(pairs_of(SOURCES[:1], [target]))
        return quality[:, : -network.settings.predictions_per_token * MISMATCH_FEATURES]

    target = TARGETS[0]
    before = context(target)
    for at in range(len(target) - 1):
        after = context([*target[:at], 3 if target[at] != 3 else 4, *target[at + 1 :]])
        assert torch.equal(after[at], before[at])
        assert not torch.allclose(after[at + 1, :WIDTH], before[at + 1, :WIDTH])


@torch.no_grad()
def test_no_pair_sees_another(network):
    together = network(pairs_of(SOURCES, TARGETS))
    alone = [network(pairs_of([s], [t])) for s, t in zip(SOURCES, TARGETS, strict=True)]
    assert together.shape[1] == network.quality_width
    torch.testing.assert_close(together, torch.cat(alone), rtol=0, atol=1e-5)


@torch.no_grad()
def test_every_token_is_judged_against_the_source(network):
    first, second = (network(pairs_of([source], TARGETS[:1])) for source in SOURCES[:2])
    assert (first[:, -MISMATCH_FEATURES] != second[:, -MISMATCH_FEATURES]).all()


def test_the_four_mismatch_features():
    logits = torch.tensor([[0.5, 0.25, 0.25], [0.5, 0.25, 0.25]]).log()
    features = predictor.mismatch(logits, torch.eye(3), torch.zeros(3), torch.tensor([0, 2]))
    half, quarter = logits[0, :2].tolist()
    expected = [[half, half, 0, 1], [quarter, half, quarter - half, 0]]
    torch.testing.assert_close(features, torch.tensor(expected))


def test_dropout_drops_its_share_and_keeps_the_mean():
    torch.manual_seed(0)
    dropout, ones = Dropout(0.3), torch.ones(999, 301)
    dropped = dropout(ones)
    assert float((dropped == 0).float().mean()) == pytest.approx(0.3, abs=0.005)
    assert float(dropped.mean()) == pytest.approx(1, abs=0.01)
    assert torch.equal(dropout.eval()(ones), ones)
