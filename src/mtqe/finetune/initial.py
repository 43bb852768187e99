"""The model that fine-tuning starts from, its frozen weights and its learning-rate scales."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from mtqe import opening
from mtqe.config import Settings
from mtqe.data.labels import Label
from mtqe.errors import UserError
from mtqe.files import user_path
from mtqe.finetune.recipe import EncoderTuning, FinetuneRecipe
from mtqe.models import hub, importers, loading
from mtqe.models.encoder.backbones import Encoder
from mtqe.models.encoder.model import EncoderModel, add_adapters
from mtqe.models.encoder.regressors import Mono, RegressorSettings
from mtqe.models.encoder.tokenizer import EncodedTexts
from mtqe.models.ensemble import Ensemble
from mtqe.models.folder import ModelFolder
from mtqe.models.seen import SeenSources
from mtqe.models.source.model import Estimator, EstimatorSettings, SourceModel

Scales = dict[Tensor, float]

_STANDARDIZING_ROWS = 256


def locate(recipe: FinetuneRecipe) -> Path:
    is_path = not recipe.init.startswith(opening.PREFIXES)
    if recipe.model.kind == "source" and is_path and not user_path(recipe.init).exists():
        raise UserError(
            f"The predictor {recipe.init} does not exist. Pretrain it first, or give --init."
        )
    return opening.locate(recipe.init)


def _trained_model(recipe: FinetuneRecipe) -> ModelFolder | None:
    """The model in `init`, unless that is a bare encoder."""
    return None if importers.is_bare_encoder(locate(recipe)) else opening.open_model(recipe.init)


def seen(recipe: FinetuneRecipe) -> SeenSources:
    """The sources that the initial model was trained or selected on."""
    return SeenSources.of_models(filter(None, [_trained_model(recipe)]))


def _reverse(model: SourceModel | EncoderModel) -> None:
    """Negate the output layer for a label of opposite direction. A cosine is always best at 1."""
    for module in model.network.modules():
        if isinstance(module, Estimator | Mono):
            for weight in (module.out if isinstance(module, Mono) else module.head).parameters():
                weight.data = -weight.data


def _require_same(trained: Settings, wanted: Settings, init: str) -> None:
    differences = trained.differences(wanted)
    differences.pop("dropout", None)
    if isinstance(trained, EstimatorSettings) and trained.encoder == "lstm":
        differences.pop("heads", None)
    if differences:
        needed = " ".join(f"model.{key}={value}" for key, (value, _) in differences.items())
        raise UserError(f"To continue training {init}, set {needed.replace('=None', '=null')}.")


def _on_predictor(
    recipe: FinetuneRecipe, settings: EstimatorSettings, model: SourceModel
) -> tuple[SourceModel, Scales]:
    if model.estimator:
        _require_same(model.estimator.settings, settings, recipe.init)
    else:
        model = replace(model, estimator=Estimator(settings, model.predictor))
    model.predictor.requires_grad_(not recipe.predictor.frozen)
    return model, dict.fromkeys(model.predictor.parameters(), recipe.predictor.lr_scale)


def _configure_encoder(encoder: Encoder, config: EncoderTuning) -> Scales:
    """Apply freezing and activation checkpointing. Returns the layer-wise learning-rate scales."""
    if config.checkpointing:
        encoder.recompute_activations()
    layers = encoder.layers
    # Parameters outside the layers count as embeddings, at level 0.
    level = dict.fromkeys(encoder.parameters(), 0)
    for number, layer in enumerate(layers, 1):
        level |= dict.fromkeys(layer.parameters(), number)
    for parameter, number in level.items():
        if 0 < number <= config.frozen_layers or (number == 0 and config.frozen_embeddings):
            parameter.requires_grad_(False)
    return {parameter: config.lr_decay ** (len(layers) - n) for parameter, n in level.items()}


def _on_encoder(
    recipe: FinetuneRecipe,
    settings: RegressorSettings,
    folder: Path,
    model: EncoderModel | None,
    heads: Collection[str],
) -> tuple[EncoderModel, Scales]:
    config, adapted = recipe.encoder, False
    if model:
        _require_same(model.architecture.regressor, settings, recipe.init)
        # Keep training the model's adapters if they match the recipe, so that it stays small.
        if lora := model.architecture.adapter:
            adapted = lora.rank == config.lora_rank and lora.frozen_layers <= config.frozen_layers
        model = model if adapted else model.merged()
    else:
        model = EncoderModel.on_pretrained(folder, settings)
        # Only a hub name finds the backbone on other machines, so a local one is merged in.
        if config.lora_rank and recipe.init.startswith(hub.HUB):
            model = model.as_adapter(recipe.init, config.lora_rank, config.frozen_layers)
    model.network.set_heads(heads)
    depth = len(model.network.readers[0].encoder.layers)
    needs_a_layer = config.frozen_layers or config.lora_rank or config.lr_decay < 1
    if config.frozen_layers >= depth and needs_a_layer:
        raise UserError(
            f"The encoder has {depth} separate layers, and encoder.frozen_layers, lora_rank and "
            "lr_decay need at least one to train."
        )
    if config.lora_rank and not adapted:
        add_adapters(model.network, config.lora_rank, config.frozen_layers)
    scales: Scales = dict.fromkeys(model.network.parameters(), config.head_lr_scale)
    for reader in model.network.readers:
        scales |= _configure_encoder(reader.encoder, config)
    return model, scales


def load_model(
    recipe: FinetuneRecipe, label: Label, heads: Collection[str]
) -> tuple[SourceModel | EncoderModel, Scales]:
    """Returns the model and its LR scales. Heads not in `heads` would go stale, and are dropped."""
    folder, settings = locate(recipe), recipe.model
    stored = _trained_model(recipe)
    model = loading.load(stored, keep_adapters=True) if stored else None
    if isinstance(model, Ensemble):
        raise UserError(f"{recipe.init} is an ensemble, and only a single model can be trained.")
    if isinstance(settings, EstimatorSettings):
        if not isinstance(model, SourceModel):
            raise UserError(
                f"{recipe.init} is not a SOURCE predictor. Use a recipe such as mono-base."
            )
        model, scales = _on_predictor(recipe, settings, model)
        model.network.estimator.set_heads(heads)
    elif isinstance(model, SourceModel):
        raise UserError(f"{recipe.init} is a SOURCE model. Use a recipe such as source-en-de-cpu.")
    else:
        model, scales = _on_encoder(recipe, settings, folder, model, heads)
    if model.label and model.label.higher_is_better == (not label.higher_is_better):
        _reverse(model)
    # A predictor keeps the dropout of its own settings.
    network = model.network.estimator if isinstance(model, SourceModel) else model.network
    for module in network.modules():
        if isinstance(module, nn.Dropout):
            module.p = settings.dropout
    return replace(model, label=label), scales


def needs_standardizing(recipe: FinetuneRecipe) -> bool:
    """Whether to fit the standardizers. A trained model keeps those that its head learnt with."""
    wanted = isinstance(recipe.model, RegressorSettings) and recipe.model.standardize
    return wanted and importers.is_bare_encoder(locate(recipe))


@torch.no_grad()
def standardize(model: EncoderModel, train: EncodedTexts, device: torch.device) -> None:
    """Fit the standardizers on evenly spaced rows in fp32, so that all ranks and restarts agree."""
    rows = np.linspace(0, train.pairs - 1, min(train.pairs, _STANDARDIZING_ROWS), dtype=int)
    batches = [train.batch(part).to(device) for part in np.array_split(rows, len(rows) // 16 + 1)]
    for side, reader in enumerate(model.network.to(device).eval().readers):
        texts = (batch.parts[side] for batch in batches)
        reader.standardizer.fit(torch.cat([reader.pool(reader.states(t), t.layout) for t in texts]))
