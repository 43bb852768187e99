"""Open a trained model of any kind."""

from pathlib import Path

import torch

from mtqe.models import importers
from mtqe.models.encoder.model import EncoderModel
from mtqe.models.ensemble import Ensemble
from mtqe.models.folder import DESCRIPTION_FILE, ModelFolder, strictly
from mtqe.models.source.model import SourceModel


def is_bare_encoder(folder: Path) -> bool:
    trained = (folder / DESCRIPTION_FILE).is_file() or importers.is_transquest(folder)
    return (folder / "config.json").is_file() and not trained


def load(folder: Path, *, keep_adapters: bool = False) -> SourceModel | EncoderModel | Ensemble:
    # Building a network draws its first weights, and the caller's random state is not ours.
    with torch.random.fork_rng(devices=[]), strictly(folder):
        if importers.is_transquest(folder):
            return importers.load_transquest(folder)
        stored = ModelFolder.at(folder)
        if stored.description.kind == "ensemble":
            return Ensemble.load(stored)
        if stored.description.kind in ("mono", "siamese"):
            model = EncoderModel.load(stored)
            return model if keep_adapters else model.merged()
        return SourceModel.load(stored)
