"""The command to run after a finished one."""

import shlex
import shutil
import sys
from itertools import chain, count
from pathlib import Path

from mtqe.config import load_recipe, shipped_recipes
from mtqe.finetune.recipe import FinetuneRecipe
from mtqe.training import machine
from mtqe.training.recipe import TrainingRecipe
from mtqe.training.run_folder import RunFolder

USUAL_ESTIMATOR = "source-en-de"  # With --train, it suits any predictor.


def _command(*words: object) -> str:
    """It starts as this one did, since `mtqe` need not be on the PATH."""
    own = sys.argv[0]
    program = [own] if Path(own).name == "mtqe" else [sys.executable, "-m", "mtqe"]
    return shlex.join([*(["mtqe"] if shutil.which("mtqe") == own else program), *map(str, words)])


def _unused(path: Path) -> Path:
    numbered = (path.with_stem(f"{path.stem}-{number}") for number in count(2))
    return next(one for one in chain([path], numbered) if not one.exists())


def _estimators_folder(out: Path) -> Path:
    """runs/pretrain/NAME leads to runs/finetune/NAME, as in the Makefile."""
    if out.name == "pretrain":
        return out.with_name("finetune")
    if out.parent.name == "pretrain":
        return out.parent.with_name("finetune") / out.name
    return Path(f"{out.resolve() if out.name in ('', '..') else out}-finetuned")


def _finetuning(name: str, recipe: TrainingRecipe, run: RunFolder) -> str:
    shipped, stem = shipped_recipes("pretrain"), Path(name).stem
    is_shipped = stem in shipped and (not Path(name).is_file() or shipped[stem].samefile(name))
    follower = stem if is_shipped else USUAL_ESTIMATOR
    words = [follower, "--init", run.model, "--out", _unused(_estimators_folder(run.path))]
    words += [] if is_shipped else ["--train", "LABELLED.tsv"]
    device = "cpu" if machine.cpu_was_asked_for(recipe.device) else recipe.device
    if device != load_recipe(FinetuneRecipe, "finetune", follower).device:
        words.append(f"device={device}")
    on_what = "" if is_shipped else ", naming your labelled pairs in place of LABELLED.tsv"
    return f"Next, train an estimator on it{on_what}:\n  {_command('finetune', *words)}"


def _scoring(recipe: FinetuneRecipe, run: RunFolder) -> str:
    data = (recipe.data.dev or recipe.data.train)[0]
    words = [data, "--model", run.model, "--output", _unused(run.path / "scores.jsonl")]
    how = recipe.data.changed
    words += [f"--{key.replace('_', '-')}={value}" for key, value in how.items()]
    words += ["--device", "cpu"] if machine.cpu_was_asked_for(recipe.device) else []
    return f"Next, score these pairs, or any others:\n  {_command('score', *words)}"


def next_step(name: str, recipe: TrainingRecipe, run: RunFolder) -> str:
    """`name` is the recipe's, as the user gave it."""
    if isinstance(recipe, FinetuneRecipe):
        return _scoring(recipe, run)
    return _finetuning(name, recipe, run)
