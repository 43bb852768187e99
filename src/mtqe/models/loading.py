"""Loading a model folder of any kind."""

from pathlib import Path

import torch

from mtqe.models.encoder.model import EncoderModel
from mtqe.models.ensemble import Ensemble
from mtqe.models.folder import ModelFolder, reporting_damage
from mtqe.models.source.model import SourceModel


def load(
    folder: ModelFolder | Path, *, keep_adapters: bool = False
) -> SourceModel | EncoderModel | Ensemble:
    """Load a model on the CPU. LoRA adapters are merged into it, unless `keep_adapters` is set."""
    stored = ModelFolder.at(folder) if isinstance(folder, Path) else folder
    # Building a network draws its initial weights, which must not disturb the caller's seed.
    with torch.random.fork_rng(devices=[]), reporting_damage(stored.folder):
        if stored.description.kind == "ensemble":
            return Ensemble.load(stored)
        if stored.description.kind in ("mono", "siamese"):
            model = EncoderModel.load(stored)
            return model if keep_adapters else model.merged()
        return SourceModel.load(stored)
