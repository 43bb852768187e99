"""The gate on an alias: it moves only to a better model, or to a calibrated copy of its own."""

from collections.abc import Iterator, Mapping
from typing import Any

from mtqe.console import say
from mtqe.errors import UserError
from mtqe.metrics import merit
from mtqe.models.folder import Description
from mtqe.tracking.pulling import description_of
from mtqe.tracking.registry import CONTENT, SCHEME, Version, failing_as
from mtqe.tracking.store import lock, open_client

Figures = Mapping[str, float]


def move(alias: str, new: Version, force: bool, force_option: str) -> None:
    """A move that is refused raises a UserError, which names `force_option` as the way round."""
    with failing_as(f"move the alias {alias}"), lock("registry"):
        client = open_client()
        holder = client.get_registered_model(new.name).aliases.get(alias)
        if holder and int(holder) != new.number and not force:
            old = Version.of(client.get_model_version(new.name, holder))
            if why := _why_it_stays(new, old):
                raise UserError(
                    f"{new.uri} is registered, but the alias {alias} stays on version "
                    f"{old.number}: {why}. {force_option} moves it."
                )
        client.set_registered_model_alias(new.name, alias, str(new.number))
    say(f"{SCHEME}{new.name}@{alias} is version {new.number}.")


def _network(model: Description) -> Any:
    """All that decides a model's scores."""
    weights = {name: sha for name, sha in model.files.items() if name.endswith(".safetensors")}
    return weights, model.architecture, model.label


def _why_it_stays(new: Version, old: Version) -> str | None:
    if CONTENT not in old.tags:
        return "that was not registered by mtqe, so the two cannot be compared"
    ours, theirs = description_of(new), description_of(old)
    if _network(ours) == _network(theirs):
        if theirs.calibration and not ours.calibration:
            return "that is the same model, calibrated"
        if theirs.calibration and new.number < old.number:
            return "that is the same model, with a later calibration"
        return None
    dev = ours.provenance.get("dev_fingerprint")
    if not dev or dev != theirs.provenance.get("dev_fingerprint"):
        alike = ", tokenizer and objective" if ours.kind == "predictor" else ""
        return f"the two were not measured on the same dev set{alike}"
    for what, figures, to_beat in _comparisons(ours, theirs, old):
        if not merit(figures) > merit(to_beat):
            key = "dev_pearson" if "dev_pearson" in figures else "dev_loss"
            name = key.replace("_", " ").replace("pearson", "Pearson")
            return f"{what} {name} is {to_beat[key]:.4f}, and the new one's {figures[key]:.4f}"
    return None


def _comparisons(
    ours: Description, theirs: Description, old: Version
) -> Iterator[tuple[str, Figures, Figures]]:
    """Each pair of figures that were measured alike. The new model must win them all.

    A single model's figures are those of its saved weights on dev. An ensemble has those too, and
    out-of-fold ones, which are lower since they pay for the choice of its members and weights.
    """
    mine, held = ours.provenance, theirs.provenance
    in_sample = mine.get("in_sample_figures", mine["figures"])
    if mine.get("out_of_fold") and held.get("out_of_fold"):
        yield "its out-of-fold", mine["figures"], held["figures"]
    if "in_sample_figures" in held:
        yield "its in-sample", in_sample, held["in_sample_figures"]
        return
    yield "its", in_sample, held["figures"]
    # An ensemble that records no in-sample figures is taken to be as good as its best member.
    for member in theirs.architecture.get("members", ()):
        own = description_of(old, member["folder"]).provenance
        if own.get("dev_fingerprint") == held["dev_fingerprint"]:
            yield "a member's", in_sample, own["figures"]
