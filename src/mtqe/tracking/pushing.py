"""Model folders into the registry, whole, and with the code that serves them."""

import json
import shlex
import shutil
import tempfile
import warnings
from importlib.metadata import requires
from pathlib import Path
from typing import TYPE_CHECKING

from mtqe.console import say
from mtqe.errors import UserError
from mtqe.files import fingerprint, sha256
from mtqe.models.folder import DESCRIPTION_FILE, Description, describe
from mtqe.tracking import aliases, database
from mtqe.tracking.origin import origin_of, run_of
from mtqe.tracking.provenance import PACKAGE
from mtqe.tracking.registry import (
    CONTENT,
    DEV_SET,
    FIGURES,
    Version,
    failing_as,
    registered_model,
    versions_of,
)
from mtqe.tracking.store import lock, open_client, patiently, registry_uri, unless_it_exists

if TYPE_CHECKING:
    from mlflow import MlflowClient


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
    of_run, file = client.get_run(run_id).info.artifact_uri, database.file_of(registry_uri())
    if file and database.local_path(of_run):
        beside = file.parent / database.ARTIFACTS / place
        shutil.copytree(packaged, beside, dirs_exist_ok=True)
        return beside.as_uri()
    with patiently():
        client.log_artifacts(run_id, str(packaged), place)
    return f"{of_run}/{place}"


def _create(client: "MlflowClient", folder: Path, name: str, id_file: Path) -> Version:
    description, content = Description.read(folder), sha256(folder / DESCRIPTION_FILE)
    run_id = run_of(folder, description, id_file)
    place = f"model-{fingerprint([name, content])}"  # One run may register several.
    with tempfile.TemporaryDirectory() as scratch:
        source = _upload(client, _package(folder, description, Path(scratch)), run_id, place)
    provenance, label = description.provenance, description.label
    tags = {f"mtqe.{key}": one for key, one in origin_of(description).items() if key != "mtqe"}
    tags |= {
        CONTENT: content,
        DEV_SET: provenance.get("dev_fingerprint", ""),
        FIGURES: json.dumps(provenance.get("figures", {})),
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
        aliases.move(alias, new, force, "registry.force=true")
