"""What the speed benchmark rests on: its FLOP count, and a baseline that does the same work."""

import numpy as np
import pytest
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.speed.flops import step_flops
from benchmarks.speed.torch_baseline import PlainTransformer
from mtqe.models.source.predictor import Predictor, PredictorSettings
from tests.support import VOCABULARY, pairs_of, sentences

SETTINGS = PredictorSettings(layers=3, heads=2, width=16, ff_width=40, dropout=0)


def counted(loss):
    with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        loss().backward()
    return counter.get_total_flops()


@pytest.mark.filterwarnings("ignore:enable_nested_tensor")
def test_with_no_padding_the_count_is_torchs_own_for_both_models():
    pairs = pairs_of(sentences([6] * 4, 0), sentences([10] * 4, 1))
    expected = step_flops(SETTINGS, VOCABULARY, np.full(4, 7), np.full(4, 11))
    assert counted(lambda: Predictor(SETTINGS, VOCABULARY)(pairs, smoothing=0.1)) == expected
    assert counted(lambda: PlainTransformer(SETTINGS, VOCABULARY, 0.1)(pairs)) == expected


def test_padding_does_not_count():
    predictor, lengths = Predictor(SETTINGS, VOCABULARY), [(2, 30), (20, 3)]
    alone = [pairs_of(sentences([source], 0), sentences([target], 1)) for source, target in lengths]
    expected = sum(counted(lambda pairs=pairs: predictor(pairs, smoothing=0)) for pairs in alone)
    assert step_flops(SETTINGS, VOCABULARY, *(np.array(lengths).T + 1)) == expected
