"""Open a trained model of any kind."""

from pathlib import Path

import torch

from mtqe.models import transquest
from mtqe.models.encoder_model import EncoderModel
from mtqe.models.folder import DESCRIPTION_FILE, describe, strictly
from mtqe.models.source_model import SourceModel


def is_bare_encoder(folder: Path) -> bool:
    trained = (folder / DESCRIPTION_FILE).is_file() or transquest.holds(folder)
    return (folder / "config.json").is_file() and not trained


def load(folder: Path) -> SourceModel | EncoderModel:
    # Building a network draws its first weights, and the caller's random state is not ours.
    with torch.random.fork_rng(devices=[]), strictly(folder):
        if transquest.holds(folder):
            return transquest.load(folder)
        description = describe(folder)
        if description.kind in ("mono", "siamese"):
            return EncoderModel.load(folder, description)
        return SourceModel.load(folder, description)
