"""What earlier releases stored still opens. The folders here are never made again, or changed."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from mtqe.models import loading
from tests import hugging_face
from tests.promises.store import BACKBONE, SCORING, estimates
from tests.support import metrics, train


@pytest.fixture(scope="module", params=["format-1", "format-2/models"])
def kept(request):
    folder = Path(__file__).parent / request.param
    cached = hugging_face.in_hub_cache(folder / "backbone", BACKBONE)
    yield folder, json.loads((folder / "expected.json").read_text())
    shutil.rmtree(cached.parents[1])


@pytest.mark.parametrize("kind", SCORING)
def test_a_model_gives_what_it_gave(kept, kind):
    folder, expected = kept
    if kind not in expected:
        pytest.skip("This format had no such model")
    label = json.loads((folder / kind / "model.json").read_text())["label"]
    for now, then in zip(estimates(folder / kind, *expected["pairs"]), expected[kind], strict=True):
        if then.get("interval"):  # The release that stored it let it leave the label's range.
            then["interval"] = np.clip(then["interval"], label["lowest"], label["highest"]).tolist()
        # An output that a model lacked may be new, as an ensemble's spans are.
        for key, value in ((key, value) for key, value in then.items() if value is not None):
            numeric = key in ("score", "interval", "risk")
            assert now[key] == (pytest.approx(value, abs=1e-5) if numeric else value)


def test_a_predictor_is_the_one_under_its_estimator(kept):
    alone, under = (loading.load(kept[0] / name).predictor for name in ("predictor", "source"))
    assert all(map(lambda a, b: a.equal(b), alone.parameters(), under.parameters()))


def test_a_stopped_run_goes_on_from_its_recipe_shards_and_checkpoint(kept, tmp_path):
    folder, expected = kept
    for name in ("stopped", "shards"):
        shutil.copytree(folder / name, tmp_path / name)
    shards = "data.corpora=[]", f"data.shards={tmp_path / 'shards'}"
    run = train("pretrain", folder / "pretrain.yaml", tmp_path / "stopped", *shards)
    assert metrics(run.path, "resumed_from") == {4: 4}
    assert metrics(run.path, "loss")[6] == pytest.approx(expected["loss"], rel=1e-4)
