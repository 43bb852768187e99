"""How a pretraining recipe becomes a task and its stream, for a predictor or for an encoder."""

from pathlib import Path

import torch

from mtqe import opening
from mtqe.config import load_recipe
from mtqe.console import say
from mtqe.errors import UserError
from mtqe.files import fingerprint, sha256
from mtqe.formats import text
from mtqe.pretrain import encoder, predictor
from mtqe.pretrain.prepare import find, prepare_shards, summary
from mtqe.pretrain.recipe import PretrainRecipe
from mtqe.pretrain.sharding import TokenizerFile, dry_run
from mtqe.pretrain.stream import CorpusSize
from mtqe.remote import is_url
from mtqe.shards import Shards
from mtqe.training.run_folder import RunFolder
from mtqe.training.task import Stream, Task

Recipe = PretrainRecipe


def initial_tokenizer(recipe: Recipe) -> TokenizerFile | None:
    """The tokenizer of the model in `init`. Without one, `prepare` trains a tokenizer."""
    if not recipe.init:
        return None
    # A missing corpus is named first, since the model may be a download of gigabytes.
    for corpus in () if recipe.data.prepared_already else recipe.data.all_corpora:
        for path in corpus.files():
            text.existing(path)
    if recipe.trains_an_encoder:
        return TokenizerFile.of_encoder(encoder.load_model(recipe)[0].tokenizer)
    model = predictor.load_model(recipe)
    return TokenizerFile.of_predictor(model.tokenizer, model.normalization)


def _check_shards(
    recipe: Recipe, ranks: int, shards: Shards, tokenizer: TokenizerFile | None
) -> tuple[Recipe, str]:
    CorpusSize.of(shards.train).require_enough_pairs(recipe.train, ranks)
    stored = TokenizerFile(shards.manifest["tokenizer"], shards.tokenizer_file(), None)
    if stored.content != tokenizer.content if tokenizer else stored.is_encoders:
        raise UserError(
            f"{shards.location} was prepared with another tokenizer than that of "
            f"{recipe.init or 'a SOURCE predictor'}. Prepare the text with this recipe."
        )
    location = shards.location if is_url(shards.location) else str(Path(shards.location).absolute())
    changes = {"data": recipe.data.model_copy(update={"shards": location})}
    if not recipe.init:
        return recipe.model_copy(update=changes), shards.fingerprint
    files = sorted(filter(Path.is_file, opening.locate(recipe.init).iterdir()))
    inputs = fingerprint([shards.fingerprint, *map(sha256, files)])
    return recipe.model_copy(update={**changes, "init": opening.pinned(recipe.init)}), inputs


def check(recipe: Recipe, ranks: int, resumed: RunFolder | None = None) -> tuple[Recipe, str]:
    """Prepare missing shards. Returns the recipe with their location, and a data fingerprint."""
    tokenizer, trained_on = initial_tokenizer(recipe), resumed.data_fingerprint if resumed else None
    shards, was_missing = prepare_shards(recipe.data, tokenizer, trained_on)
    if was_missing:
        say(summary(shards))
    return _check_shards(recipe, ranks, shards, tokenizer)


def dry_check(
    recipe: Recipe, ranks: int, resumed: RunFolder | None
) -> tuple[Recipe, str, Path | None]:
    """Like `check`, but writes nothing. Also returns the shards' folder if they are missing."""
    tokenizer = initial_tokenizer(recipe)
    shards = find(recipe.data, tokenizer, resumed.data_fingerprint if resumed else None)
    if isinstance(shards, Shards):
        return *_check_shards(recipe, ranks, shards, tokenizer), None
    dry_run(recipe.data, tokenizer).require_enough_pairs(recipe.train, ranks)
    if resumed:
        earlier = load_recipe(Recipe, "pretrain", str(resumed.recipe))
        if shards.would_match(earlier.data, recipe.data):
            return recipe, resumed.data_fingerprint, shards.folder
    return recipe, "", shards.folder


def require_inputs(recipe: Recipe) -> None:
    """Check quickly that this node can open the inputs that `check` found on the launcher's."""
    Shards(recipe.data.shards or "")
    if recipe.init:
        opening.locate(recipe.init)


def build(recipe: Recipe, device: torch.device) -> tuple[Task, Stream]:
    assert recipe.data.shards, "`check` comes first"
    shards = Shards(recipe.data.shards)
    if recipe.trains_an_encoder:
        return encoder.build(recipe, shards, device)
    return predictor.PredictorTask(recipe, shards, device), predictor.stream(shards, recipe)
