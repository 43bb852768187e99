"""Model folders into the registry, whole."""

import json
import shlex
import shutil
import tempfile
import warnings
from importlib.metadata import version
from pathlib import Path

from mtqe.console import say
from mtqe.errors import UserError
from mtqe.files import sha256
from mtqe.models.folder import DESCRIPTION_FILE, Description, describe
from mtqe.tracking import aliases
from mtqe.tracking.registry import (
    CONTENT,
    DEV_SET,
    FIGURES,
    Version,
    failing_as,
    registered_model,
    versions_of,
)
from mtqe.tracking.store import open_client, open_experiment, patiently


def _package(folder: Path, description: Description, scratch: Path) -> Path:
    """An MLflow model, made from code and with no pickle, around a copy of the folder."""
    from mlflow.models import ModelSignature
    from mlflow.pyfunc import save_model
    from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema

    # MLflow records where an artifact came from, and copies all that lies there.
    staged = scratch / "model"
    for name in (DESCRIPTION_FILE, *description.files):
        (staged / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(folder / name, staged / name)
    warnings.filterwarnings("ignore", ".*An input example was not provided")  # It has a signature.
    save_model(
        str(scratch / "packaged"),
        python_model=str(Path(__file__).with_name("served.py")),
        artifacts={"model": str(staged)},
        signature=ModelSignature(
            Schema([ColSpec("string", "source"), ColSpec("string", "translation")]),
            Schema([ColSpec("double", "score"), ColSpec("string", "flags")]),
            ParamSchema([ParamSpec("lang_pair", "string", "")]),
        ),
        pip_requirements=[f"mtqe[registry]>={version('mtqe')}"],
    )
    return scratch / "packaged"


def _create(folder: Path, description: Description, name: str, run_id: str | None) -> Version:
    client, experiment = open_experiment()
    if not (run_id and client.search_runs([experiment], f"attributes.run_id = '{run_id}'")):
        run_id = client.create_run(experiment, run_name=f"push {name}").info.run_id
        client.set_terminated(run_id)
    content = sha256(folder / DESCRIPTION_FILE)
    place = f"model-{content[:12]}"  # One run may register several.
    with tempfile.TemporaryDirectory() as scratch, patiently():
        client.log_artifacts(run_id, str(_package(folder, description, Path(scratch))), place)
    provenance, label = description.provenance, description.label
    tags = {
        CONTENT: content,
        DEV_SET: provenance.get("dev_fingerprint", ""),
        FIGURES: json.dumps(provenance.get("figures", {})),
    }
    source = f"{client.get_run(run_id).info.artifact_uri}/{place}"
    about = f"{description.kind}, for {label.name}" if label else description.kind
    return Version.of(client.create_model_version(name, source, run_id, tags, description=about))


def register(folder: Path, name: str, run_id: str | None = None) -> Version:
    """Make a version of `name` from a folder, unless one holds it already."""
    description, content = describe(folder), sha256(folder / DESCRIPTION_FILE)
    with failing_as(f"register {name}"):
        client = open_client()
        if not registered_model(client, name):
            client.create_registered_model(name)
        versions = versions_of(client, name)
        same = next((one for one in versions if one.tags.get(CONTENT) == content), None)
        new = same or _create(folder, description, name, run_id)
    say(f"{'Registered already' if same else 'Registered'} as {new.uri}")
    return new


def push_after_training(
    folder: Path, id_file: Path, name: str | None, alias: str | None, force: bool
) -> None:
    """The model is on disk by now, so a registry that is down fails only a move of an alias."""
    if not name:
        return
    try:
        new = register(folder, name, id_file.read_text().strip() if id_file.exists() else None)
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
