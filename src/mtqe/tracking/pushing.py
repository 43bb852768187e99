"""Model folders into the registry, whole. An alias moves only to a better one."""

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
from mtqe.metrics import merit
from mtqe.models.folder import DESCRIPTION_FILE, Description, describe
from mtqe.tracking.registry import (
    CONTENT,
    DEV_SET,
    FIGURES,
    SCHEME,
    Version,
    check_names,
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


def _why_it_stays(new: Version, old: Version) -> str | None:
    if not new.tags.get(DEV_SET) or new.tags[DEV_SET] != old.tags.get(DEV_SET):
        alike = ", tokenizer and objective" if "dev_loss" in new.tags[FIGURES] else ""
        return f"the two were not measured on the same dev set{alike}"
    ours, theirs = (json.loads(one.tags[FIGURES]) for one in (new, old))
    if merit(ours) > merit(theirs):
        return None
    key = "dev_pearson" if "dev_pearson" in ours else "dev_loss"
    return f"its {key.replace('_', ' ')} is {theirs[key]:.4f}, and the new one's {ours[key]:.4f}"


def push(
    folder: Path, name: str, alias: str | None, force: bool, run_id: str | None = None
) -> Version:
    """Register a folder, unless a version of `name` holds it already, and offer it the alias."""
    check_names(name, alias)
    description, content = describe(folder), sha256(folder / DESCRIPTION_FILE)
    with failing_as(f"register {name}"):
        client = open_client()
        registered = registered_model(client, name) or client.create_registered_model(name)
        versions = versions_of(client, name)
        same = next((one for one in versions if one.tags.get(CONTENT) == content), None)
        new = same or _create(folder, description, name, run_id)
        say(f"{'Registered already' if same else 'Registered'} as {new.uri}")
        if alias:
            holder = str(registered.aliases.get(alias))
            old = next((one for one in versions if str(one.number) == holder), new)
            if old != new and not force and (why := _why_it_stays(new, old)):
                say(f"The alias {alias} stays on version {old.number}: {why}. --force moves it.")
            else:
                client.set_registered_model_alias(name, alias, str(new.number))
                say(f"{SCHEME}{name}@{alias} is version {new.number}.")
    return new


def push_after_training(
    folder: Path, id_file: Path, name: str | None, alias: str | None, force: bool
) -> None:
    """The model is on disk by now, so a registry that is down costs only a warning."""
    if not name:
        return
    try:
        push(folder, name, alias, force, id_file.read_text().strip() if id_file.exists() else None)
    except UserError as error:
        command = ["mtqe", "push", str(folder), name, *(["--alias", alias] if alias else [])]
        say(f"Warning: {error}\nThe model is on disk. To register it: {shlex.join(command)}")
