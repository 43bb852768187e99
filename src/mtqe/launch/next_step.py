"""The command that a finished training run suggests running next."""

import shlex
import shutil
import sys
from itertools import chain, count
from pathlib import Path

from mtqe import devices
from mtqe.config import load_recipe, shipped_recipes
from mtqe.finetune.mixing import names_of
from mtqe.finetune.recipe import FinetuneRecipe
from mtqe.pretrain.recipe import PretrainRecipe
from mtqe.training.recipe import TrainingRecipe
from mtqe.training.run_folder import RunFolder

_DEFAULT_FINETUNE_RECIPE = "source-en-de"  # With --train, this recipe suits any predictor.


def _command(*words: object) -> str:
    """A command line that starts mtqe as this process was started, since it may not be on PATH."""
    argv0 = sys.argv[0]
    program = [argv0] if Path(argv0).name == "mtqe" else [sys.executable, "-m", "mtqe"]
    return shlex.join([*(["mtqe"] if shutil.which("mtqe") == argv0 else program), *map(str, words)])


def _free_path(path: Path) -> Path:
    """`path`, or else the first of NAME-2, NAME-3 and so on that does not exist."""
    numbered = (path.with_stem(f"{path.stem}-{number}") for number in count(2))
    return next(candidate for candidate in chain([path], numbered) if not candidate.exists())


def _suggest_finetuning(name: str, recipe: TrainingRecipe, run: RunFolder) -> str:
    shipped, stem = shipped_recipes("pretrain"), Path(name).stem
    is_shipped = stem in shipped and (not Path(name).is_file() or shipped[stem].samefile(name))
    suggested = stem if is_shipped else _DEFAULT_FINETUNE_RECIPE
    # Suggest runs/finetune/NAME for runs/pretrain/NAME.
    if run.path.name == "pretrain":
        out = run.path.with_name("finetune")
    elif run.path.parent.name == "pretrain":
        out = run.path.parent.with_name("finetune") / run.path.name
    else:
        out = Path(f"{run.path.resolve() if run.path.name in ('', '..') else run.path}-finetuned")
    words = [suggested, "--init", run.model, "--out", _free_path(out)]
    hint = ""
    if not is_shipped:
        words += ["--train", "LABELLED.tsv"]
        hint = ", naming your labelled pairs in place of LABELLED.tsv"
    device = "cpu" if devices.cpu_was_asked_for(recipe.device) else recipe.device
    if device != load_recipe(FinetuneRecipe, "finetune", suggested).device:
        words.append(f"device={device}")
    return f"Next, train an estimator on it{hint}:\n  {_command('finetune', *words)}"


def next_step(name: str, recipe: TrainingRecipe, run: RunFolder) -> str:
    """Suggests the command to run next. `name` is the recipe's name as the user gave it."""
    if isinstance(recipe, FinetuneRecipe):
        data, what = names_of(recipe.data.dev or recipe.data.train)[0], "these pairs, or any others"
        options = recipe.data.changed
    elif isinstance(recipe, PretrainRecipe) and recipe.trains_an_encoder:
        data, what, options = "FILE", "your translations, naming them in place of FILE", {}
    else:
        return _suggest_finetuning(name, recipe, run)
    words = [data, "--model", run.model, "--output", _free_path(run.path / "scores.jsonl")]
    words += [f"--{key.replace('_', '-')}={value}" for key, value in options.items()]
    if devices.cpu_was_asked_for(recipe.device):
        words += ["--device", "cpu"]
    return f"Next, score {what}:\n  {_command('score', *words)}"
