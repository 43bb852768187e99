import numpy as np
import pytest
import torch
from torch import nn

from mtqe.models.batches import Layout
from mtqe.models.source.model import BiLSTM, Estimator, EstimatorSettings
from mtqe.models.source.predictor import Predictor, PredictorSettings

LENGTHS = [4, 1, 9]


@pytest.mark.parametrize("encoder", ["lstm", "transformer"])
def test_a_sentence_is_scored_alike_alone_and_in_a_batch(encoder):
    torch.manual_seed(0)
    predictor = Predictor(PredictorSettings(width=8, heads=2, ff_width=8), 20)
    estimator = Estimator(EstimatorSettings(encoder=encoder, layers=2, hidden=8), predictor).eval()
    quality = torch.randn(sum(LENGTHS), predictor.quality_width)

    def scores(vectors, lengths):
        return estimator(vectors, Layout.of(np.array(lengths)))["score"]

    alone = [scores(part, [len(part)]) for part in quality.split(LENGTHS)]
    torch.testing.assert_close(scores(quality, LENGTHS), torch.cat(alone))


def test_the_bilstm_is_torchs_but_for_reading_the_closing_token_last():
    torch.manual_seed(0)
    ours, theirs = BiLSTM(1, 6, 0), nn.LSTM(6, 6, bidirectional=True)
    backward = {f"{name}_reverse": value for name, value in ours.back[0].state_dict().items()}
    theirs.load_state_dict(ours.ahead[0].state_dict() | backward)
    x = torch.randn(5, 6)
    torch.testing.assert_close(ours(x, Layout.of(np.array([5])))[:-1], theirs(x[:-1])[0])
