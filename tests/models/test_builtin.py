import json
import os
import subprocess
import sys

import pytest

from mtqe.config import load_recipe
from mtqe.labels.labelled import LabelledPairs
from mtqe.launch.rank import stage_module
from mtqe.models import hub
from mtqe.models.encoder.regressors import RegressorSettings
from mtqe.models.folder import ModelFolder, read_verified
from mtqe.models.seen import SeenSources
from mtqe.scoring.choices import DEFAULT_MODEL
from tests.support import USERS_ENVIRONMENT, write_lines

SOURCE = "Podul vechi a fost închis în 1987, după o inundație."
GOOD = "The old bridge was closed in 1987, after a flood."
WRONG_WORD = "The old banana was closed in 1987, after a flood."
NEGATED = "The old bridge was not closed in 1987, after a flood."
DAMAGED = "", SOURCE, "She bought three apples at the market.", "The old bridge was"


@pytest.mark.parametrize(
    ("name", "stage", "recipe"),
    [
        ("mlqe-1", "finetune", "builtin"),
        ("large-1", "pretrain", "large-1"),
        ("large-1", "finetune", "from-builtin"),
        ("small-1", "pretrain", "small-1"),
    ],
)
def test_it_is_whole_and_what_the_recipes_describe(name, stage, recipe):
    architecture = read_verified(hub.locate(f"builtin:{name}")).architecture
    settings = load_recipe(stage_module(stage).Recipe, stage, recipe).model
    assert settings.model_dump() == RegressorSettings(**architecture["regressor"]).model_dump()


def test_together_they_leave_the_wheel_under_60_mb():
    files = (path for folder in hub.builtin_models().values() for path in folder.iterdir())
    assert sum(path.stat().st_size for path in files) <= 58_000_000


@pytest.mark.real_data
@pytest.mark.parametrize("name", hub.builtin_models())
def test_it_knows_the_rows_that_made_it(name):
    seen = SeenSources.of_models([ModelFolder.at(hub.locate(name))])
    train, dev, test = (
        LabelledPairs.read([f"mlqe/et-en/{x}"], None) for x in ("train", "dev", "calibration")
    )
    assert len(seen.drop_seen(test, [])) == 500
    # The small model's recipe takes a sample of each set, and the others have met every row.
    least = (2000, 100) if name == "builtin:small-1" else (len(train), len(dev))
    for rows, met in zip((train, dev), least, strict=True):
        unseen = seen.drop_seen(LabelledPairs.join([rows, test]), [])
        assert len(unseen) - len(test) <= len(rows) - met


def test_a_mistyped_name_gets_the_right_one(refusal):
    assert DEFAULT_MODEL in refusal("score", "sample/dev", "-m", "builtin:large")


def scored_offline(folder, translations, *options, others=()):
    rows = [*(f"{SOURCE}\t{translation}" for translation in translations), *others]
    table = write_lines(folder / "job.tsv", ["src\tmt", *rows])
    arguments = "score", table, "--lang-pair=ro-en", "--format=jsonl", "--precision=fp32", *options
    result = subprocess.run(
        [sys.executable, "-m", "mtqe", *map(os.fspath, arguments)],
        env=USERS_ENVIRONMENT | {"HF_HUB_OFFLINE": "1"},
        capture_output=True,
        text=True,
    )
    if "Cannot fetch" in result.stderr and "CI" not in os.environ:
        pytest.skip("The encoder is not in the Hugging Face cache. One `mtqe score` puts it there")
    assert (result.returncode, result.stderr) == (0, "")
    return map(json.loads, result.stdout.splitlines())


def test_the_default_accepts_a_right_translation_and_marks_a_major_error(tmp_path):
    translations, short = (
        [GOOD, WRONG_WORD, NEGATED, *DAMAGED],
        "Copiii merg la școală.\tThe children go to school.",
    )
    good, wrong, negated, *damaged, plain = scored_offline(tmp_path, translations, others=[short])
    assert (good["score"], good["risk"]) == pytest.approx((0.563, 0.162), abs=1e-3)
    assert good["interval"][0] < good["score"] < good["interval"][1]
    assert (plain["decision"], plain["spans"], good["spans"]) == ("accept", [], [])
    for row, words in ((wrong, "The old banana"), (negated, "was not")):
        assert (row["spans"][0]["text"], row["spans"][0]["severity"]) == (words, "major")
        assert row["risk"] > 0.9 and row["decision"] == "review"
    assert all(row["score"] < good["score"] - 1 for row in damaged)


def test_the_small_model_gives_all_that_the_default_does(tmp_path):
    translations = [GOOD, NEGATED, *DAMAGED]
    good, negated, *damaged = scored_offline(tmp_path, translations, "--model=builtin:small-1")
    assert (good["score"], good["risk"]) == pytest.approx((0.580, 0.125), abs=1e-3)
    assert (good["decision"], negated["decision"]) == ("accept", "review")
    assert [(span["text"], span["severity"]) for span in negated["spans"]] == [("was not", "major")]
    assert all(row["score"] < -1 for row in damaged)  # The documented setting of `filter`.


def test_an_earlier_built_in_name_keeps_its_scores(tmp_path):
    (good,) = scored_offline(tmp_path, [GOOD], "--model=builtin:mlqe-1")
    assert good["score"] == pytest.approx(0.658, abs=1e-3)
    assert (good["decision"], good["spans"]) == ("accept", [])
