"""The models that are offered to a stack: what their labels mean, and their dev predictions."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import torch

from mtqe.data.labels import Label, Labelled
from mtqe.errors import UserError
from mtqe.metrics import Floats
from mtqe.models import ensemble, loading, transquest
from mtqe.models.folder import Stored, strictly
from mtqe.models.model import predict
from mtqe.tracking.locate import locate


def opened(models: Sequence[str], scratch: Path) -> dict[str, Stored]:
    """By name. An ensemble gives its own members, and a TransQuest folder is converted."""
    members: dict[str, Stored] = {}
    for number, name in enumerate(models):
        if name in models[:number]:
            raise UserError(f"{name} is given twice.")
        folder = locate(name)
        if transquest.holds(folder):
            transquest.load(folder).save(scratch / str(number), {"stage": "converted"})
            folder = scratch / str(number)
        stored = None if loading.is_bare_encoder(folder) else Stored.at(folder)
        if not (stored and stored.description.label):
            raise UserError(f"{name} has no estimator, so it gives no scores to stack.")
        if stored.description.kind == "ensemble":
            with strictly(folder):
                inside = enumerate(ensemble.weighted_members(stored), 1)
                members |= {f"{name} #{place}": member for place, (member, _) in inside}
        else:
            members[name] = stored
    return members


def common_label(members: Mapping[str, Stored], rescaled: bool) -> Label:
    """A TransQuest model does not say what it predicts, which matters unless it is `rescaled`."""
    labels = {name: one.description.label for name, one in members.items() if one.description.label}
    if rescaled:
        labels = {name: one for name, one in labels.items() if one != transquest.LABEL} or labels
    (first_name, first), *others = labels.items()
    for name, label in others:
        if label.meaning.lower() != first.meaning.lower():
            raise UserError(
                f"The members of an ensemble must predict the same label, unlike {first_name} "
                f"({first.meaning}) and {name} ({label.meaning})."
            )
    lows = [label.lowest for label in labels.values() if label.lowest is not None]
    highs = [label.highest for label in labels.values() if label.highest is not None]
    bounds = {"lowest": min(lows, default=None), "highest": max(highs, default=None)}
    return first.model_copy(update={"offset": 0, "scale": 1} | bounds)


def predictions(members: Sequence[Stored], dev: Labelled) -> Floats:
    """[rows, members]. No more than one predictor or encoder is in memory at a time."""
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    scores = np.empty((len(dev), len(members)))
    for places, panel in ensemble.panels(members):
        pairs = panel.encode(dev.sources, dev.translations)
        scores[:, places] = predict(panel.to(device).eval(), pairs, device)
        del panel
    return scores
