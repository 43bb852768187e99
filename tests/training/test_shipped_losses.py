"""Each shipped fine-tuning recipe's loss has one gradient, on any number of real ranks."""

import pytest

from mtqe.config import load_recipe, shipped_recipes
from mtqe.finetune.recipe import FinetuneRecipe
from tests.support import assert_same_run, on_ranks, read_lines, train, write_lines

pytestmark = pytest.mark.slow


def loss_of(name):
    recipe = load_recipe(FinetuneRecipe, "finetune", name)
    settings = [f"train.centering={recipe.train.centering}", f"model.kind={recipe.model.kind}"]
    settings.append(f"train.word_weight={recipe.train.word_weight}")
    if recipe.model.kind == "source":
        return *settings, f"predictor.frozen={recipe.predictor.frozen}"
    return *settings, f"model.standardize={recipe.model.standardize}"


LOSSES = {name: loss_of(name) for name in shipped_recipes("finetune")}
FOLDERS = {loss: str(number) for number, loss in enumerate(dict.fromkeys(LOSSES.values()))}


@pytest.fixture(scope="module")
def runs(tmp_path_factory, text, finetuning, mono, with_long_pairs):
    """Three ranks share a step with one or two long pairs, so that some have none of those."""
    folder = tmp_path_factory.mktemp("losses")
    header, *rows = read_lines(text / "long.tsv")
    spans = (f"{row}\t[0:{number % 4}]" for number, row in enumerate(rows))
    table = write_lines(folder / "marked.tsv", [f"{header}\tspans", *spans])
    on_three = []
    for loss, name in FOLDERS.items():
        recipe = finetuning if "model.kind=source" in loss else mono
        settings = *loss, f"data.train={table}", "train.steps=4", "track=false"
        train("finetune", recipe, folder / name, *settings)
        stage = f"train.zero_stage={3 if int(name) % 2 else 1}"
        on_three.append(["finetune", recipe, folder / f"{name}-ranks", *settings, stage, {}])
    on_ranks(3, on_three)
    return folder


@pytest.mark.parametrize("recipe", LOSSES)
def test_three_ranks_equal_one_process(runs, recipe):
    name = FOLDERS[LOSSES[recipe]]
    assert_same_run(runs / f"{name}-ranks", runs / name, 2e-4)
