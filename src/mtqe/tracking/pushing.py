"""Registering a model, and the gate that moves an alias only to a better one."""

import json
import shlex
import shutil
import tempfile
import warnings
from collections.abc import Iterator, Mapping
from importlib.metadata import requires
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mtqe.console import say
from mtqe.errors import UserError
from mtqe.files import fingerprint, sha256
from mtqe.metrics import selection_metric
from mtqe.models.folder import DESCRIPTION_FILE, Description, describe
from mtqe.tracking import store
from mtqe.tracking.registry import (
    CONTENT,
    DEV_SET,
    METRICS,
    SCHEME,
    Version,
    description_of,
    failing_as,
    registered_model,
    versions_of,
)
from mtqe.tracking.runs import PACKAGE, origin_of, run_of_model
from mtqe.tracking.store import lock, open_client, patiently, registry_uri, unless_it_exists

if TYPE_CHECKING:
    from mlflow import MlflowClient

Metrics = Mapping[str, float]


def move_alias(alias: str, new: Version, force: bool, force_option: str) -> None:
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
    for what, metrics, to_beat in _comparisons(ours, theirs, old):
        if not selection_metric(metrics) > selection_metric(to_beat):
            key = "dev_pearson" if "dev_pearson" in metrics else "dev_loss"
            name = key.replace("_", " ").replace("pearson", "Pearson")
            return f"{what} {name} is {to_beat[key]:.4f}, and the new one's {metrics[key]:.4f}"
    return None


def _comparisons(
    ours: Description, theirs: Description, old: Version
) -> Iterator[tuple[str, Metrics, Metrics]]:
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


def _package(folder: Path, description: Description, scratch: Path) -> Path:
    """An MLflow model, made from code and with no pickle, around copies of the folder and mtqe."""
    from mlflow.models import ModelSignature
    from mlflow.pyfunc import save_model
    from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema

    # MLflow records where an artifact came from, and copies all that lies there.
    staged = scratch / "model"
    for name in (DESCRIPTION_FILE, *description.files):
        (staged / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(folder / name, staged / name)
    warnings.filterwarnings("ignore", ".*An input example was not provided")  # It has a signature.
    texts = [ColSpec("string", "source"), ColSpec("string", "translation")]
    save_model(
        str(scratch / "packaged"),
        python_model=str(Path(__file__).with_name("served.py")),
        artifacts={"model": str(staged)},
        signature=ModelSignature(
            Schema([*texts, ColSpec("string", "lang_pair", required=False)]),
            Schema([ColSpec("double", "score"), ColSpec("string", "flags")]),
            ParamSchema([ParamSpec("lang_pair", "string", "")]),
        ),
        # The name mtqe on a package index is not ours, so it is never a requirement.
        code_paths=[str(PACKAGE)],
        pip_requirements=[one for one in requires("mtqe") or () if "extra ==" not in one],
    )
    return scratch / "packaged"


def _upload(client: "MlflowClient", packaged: Path, run_id: str, place: str) -> str:
    """Gives the URI. A run's local folder may be anywhere, so a SQLite registry keeps its own."""
    of_run, file = client.get_run(run_id).info.artifact_uri, store.sqlite_file(registry_uri())
    if file and store.local_path(of_run):
        beside = file.parent / store.ARTIFACTS / place
        shutil.copytree(packaged, beside, dirs_exist_ok=True)
        return beside.as_uri()
    with patiently():
        client.log_artifacts(run_id, str(packaged), place)
    return f"{of_run}/{place}"


def _create(client: "MlflowClient", folder: Path, name: str, id_file: Path) -> Version:
    description, content = Description.read(folder), sha256(folder / DESCRIPTION_FILE)
    run_id = run_of_model(folder, description, id_file)
    place = f"model-{fingerprint([name, content])}"  # One run may register several.
    with tempfile.TemporaryDirectory() as scratch:
        source = _upload(client, _package(folder, description, Path(scratch)), run_id, place)
    provenance, label = description.provenance, description.label
    tags = {f"mtqe.{key}": one for key, one in origin_of(description).items() if key != "mtqe"}
    tags |= {
        CONTENT: content,
        DEV_SET: provenance.get("dev_fingerprint", ""),
        METRICS: json.dumps(provenance.get("figures", {})),
    }
    if description.calibration:
        tags["mtqe.calibration_fingerprint"] = description.calibration.data
    about = f"{description.kind}, for {label.name}" if label else description.kind
    return Version.of(client.create_model_version(name, source, run_id, tags, description=about))


def register(folder: Path, name: str, id_file: Path) -> Version:
    """Make a version of `name` from a folder, unless one holds it already."""
    describe(folder)
    content = sha256(folder / DESCRIPTION_FILE)
    with failing_as(f"register {name}"), lock("registry"):
        client = open_client()

        def holding() -> list[Version]:
            return [one for one in versions_of(client, name) if one.tags.get(CONTENT) == content]

        if not registered_model(client, name):
            with unless_it_exists():
                client.create_registered_model(name)
        new = None if holding() else _create(client, folder, name, id_file)
        # The lock does not reach another machine, which may have pushed the same model meanwhile.
        first = holding()[0]
        if new and new.number != first.number:
            client.delete_model_version(name, str(new.number))
    is_new = new and new.number == first.number
    say(f"{'Registered' if is_new else 'Registered already'} as {first.uri}")
    return first


def push_after_training(
    folder: Path, id_file: Path, name: str | None, alias: str | None, force: bool
) -> None:
    """The model is on disk by now, so a registry that is down fails only a move of an alias."""
    if not name:
        return
    try:
        new = register(folder, name, id_file)
    except UserError as error:
        command = ["mtqe", "push", str(folder), name]
        command += ["--alias", alias, *["--force"] * force] if alias else []
        cure = f"The model is on disk. To register it: {shlex.join(command)}"
        if alias:
            raise UserError(f"{error} {cure}") from None
        say(f"Warning: {error}\n{cure}")
        return
    if alias:
        move_alias(alias, new, force, "registry.force=true")
