import json
import os
import subprocess
import sys

import pytest

from mtqe.config import load_recipe
from mtqe.data.labels import LabelledPairs
from mtqe.finetune.recipe import FinetuneRecipe
from mtqe.models import hub
from mtqe.models.folder import ModelFolder, read_verified
from mtqe.models.seen import SeenSources
from mtqe.scoring.choices import DEFAULT_MODEL
from tests.support import USERS_ENVIRONMENT, write_lines

SOURCE = "Podul vechi a fost închis în 1987, după o inundație."
GOOD = "The old bridge was closed in 1987, after a flood."
WRONG_WORD = "The old banana was closed in 1987, after a flood."
DAMAGED = "", SOURCE, "She bought three apples at the market.", "The old bridge was"


def test_it_is_whole_small_and_what_the_recipes_describe():
    folder = hub.locate(DEFAULT_MODEL)
    assert sum(path.stat().st_size for path in folder.iterdir()) <= 10_000_000
    architecture = read_verified(folder).architecture
    for name in ("builtin", "from-builtin"):
        recipe = load_recipe(FinetuneRecipe, "finetune", name)
        assert recipe.model.model_dump() == architecture["regressor"]


@pytest.mark.real_data
def test_it_knows_the_rows_that_made_it():
    seen = SeenSources.of_models([ModelFolder.at(hub.locate(DEFAULT_MODEL))])
    train, dev, test = (
        LabelledPairs.read([f"mlqe/et-en/{x}"], None) for x in ("train", "dev", "calibration")
    )
    assert (
        len(
            seen.drop_seen(
                LabelledPairs.join([train.take(range(99)), dev.take(range(99)), test]), []
            )
        )
        == 500
    )


def test_a_mistyped_name_gets_the_right_one(refusal):
    assert DEFAULT_MODEL in refusal("score", "sample/dev", "-m", "builtin:mlqe")


def test_it_scores_offline_when_no_model_is_named(tmp_path):
    translations = [GOOD, WRONG_WORD, *DAMAGED]
    table = write_lines(
        tmp_path / "job.tsv", ["src\tmt", *(f"{SOURCE}\t{t}" for t in translations)]
    )
    arguments = "score", table, "--lang-pair=ro-en", "--format=jsonl", "--precision=fp32"
    result = subprocess.run(
        [sys.executable, "-m", "mtqe", *map(os.fspath, arguments)],
        env=USERS_ENVIRONMENT | {"HF_HUB_OFFLINE": "1"},
        capture_output=True,
        text=True,
    )
    if "Cannot fetch" in result.stderr and "CI" not in os.environ:
        pytest.skip("XLM-R-large is not in the Hugging Face cache. One `mtqe score` puts it there")
    assert (result.returncode, result.stderr) == (0, "")
    good, wrong, *damaged = map(json.loads, result.stdout.splitlines())
    assert good["score"] == pytest.approx(0.658, abs=1e-3)
    assert good["interval"][0] < good["score"] < good["interval"][1]
    assert (good["decision"], good["spans"]) == ("accept", [])
    assert "banana" in [span["text"] for span in wrong["spans"]]
    assert all(row["score"] < good["score"] - 1 for row in damaged)
