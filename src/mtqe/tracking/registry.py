"""Model folders in the MLflow registry: pushed whole, and pulled through a cache by content."""

import json
import re
import shlex
import shutil
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock

from mtqe.config import suggestion
from mtqe.console import say
from mtqe.errors import UserError
from mtqe.files import atomically, cache_home, fingerprint, sha256
from mtqe.metrics import merit
from mtqe.models.folder import DESCRIPTION_FILE, Description, describe
from mtqe.tracking.store import open_client, open_experiment, patiently, reason, registry_uri

if TYPE_CHECKING:
    from mlflow import MlflowClient

SCHEME = "models:/"
_URI = re.compile(r"models:/(?P<name>[^/@]+)(@(?P<alias>[^/@]+)|/(?P<number>\d+|latest))")

# A version's tags. `model.json` has the hash of every other file, so its own stands for them all.
CONTENT, DEV_SET, FIGURES = "mtqe.sha256", "mtqe.dev_fingerprint", "mtqe.figures"
_INSIDE = "artifacts/model"  # Where the folder lies in the MLflow model.


@dataclass(frozen=True)
class Version:
    name: str
    number: int
    tags: dict[str, str]

    @classmethod
    def of(cls, found: Any) -> "Version":
        return cls(found.name, int(found.version), found.tags)

    @property
    def uri(self) -> str:
        return f"{SCHEME}{self.name}/{self.number}"


class StoreFailed(UserError):
    pass


@contextmanager
def _failing_as(what: str) -> Iterator[None]:
    try:
        yield
    except UserError:
        raise
    except Exception as error:  # MLflow passes on those of SQLAlchemy, requests and others.
        raise StoreFailed(f"Cannot {what}. Check MLFLOW_TRACKING_URI. {reason(error)}") from None


def _registered(client: "MlflowClient", name: str) -> Any:
    from mlflow.exceptions import MlflowException

    try:
        return client.get_registered_model(name)
    except MlflowException as error:
        if error.error_code != "RESOURCE_DOES_NOT_EXIST":
            raise
        return None


def _versions(client: "MlflowClient", name: str) -> list[Version]:
    found = client.search_model_versions(f"name = '{name}'")
    return sorted(map(Version.of, found), key=lambda one: one.number)


def find(uri: str) -> Version:
    if not (parts := _URI.fullmatch(uri)):
        raise UserError(f"{uri} should be models:/NAME@ALIAS or models:/NAME/VERSION.")
    name, alias, number = parts["name"], parts["alias"], parts["number"]
    check_names(name, None)
    with _failing_as(f"reach the registry for {uri}"):
        client = open_client()
        if not (registered := _registered(client, name)):
            names = [model.name for model in client.search_registered_models(max_results=20)]
            hint = suggestion(name, names) if names else "It is empty. Check MLFLOW_TRACKING_URI."
            raise UserError(f"The registry has no model called '{name}'. {hint}")
        if alias and alias not in registered.aliases:
            hint = suggestion(alias, registered.aliases) if registered.aliases else "It has none."
            raise UserError(f"{name} has no alias '{alias}'. {hint}")
        versions = {str(one.number): one for one in _versions(client, name)}
    number = str(registered.aliases[alias]) if alias else number
    if number == "latest" and versions:
        number = [*versions][-1]
    if number not in versions:
        raise UserError(f"{name} has no version {number}. It has {', '.join(versions) or 'none'}.")
    return versions[number]


def _find_or_recall(uri: str) -> Version:
    """So that a run which starts from a numbered version outlasts the registry."""

    def memo(of: str) -> Path:
        return cache_home() / "versions" / fingerprint([registry_uri(), of])

    try:
        found = find(uri)
    except StoreFailed:
        if not memo(uri).exists():
            raise
        return Version(**json.loads(memo(uri).read_bytes()))
    with atomically(memo(found.uri)) as scratch:
        scratch.write_text(json.dumps(asdict(found)))
    return found


def pinned(uri: str) -> str:
    return _find_or_recall(uri).uri


def _require_whole(folder: Path, wanted: Version) -> None:
    describe(folder)
    if sha256(folder / DESCRIPTION_FILE) != wanted.tags[CONTENT]:
        raise UserError(f"{folder / DESCRIPTION_FILE} has been changed since it was saved.")


def fetch(uri: str) -> Path:
    """The version's folder in the cache. A copy there that is not whole is fetched again."""
    wanted = _find_or_recall(uri)
    if not re.fullmatch("[0-9a-f]{64}", wanted.tags.get(CONTENT, "")):
        raise UserError(f"{wanted.uri} was not registered by mtqe.")
    folder = cache_home() / "models" / wanted.tags[CONTENT]
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        with suppress(UserError):
            _require_whole(folder, wanted)
            return folder
        shutil.rmtree(folder, ignore_errors=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            _download(wanted, scratch)
            try:
                _require_whole(Path(scratch, _INSIDE), wanted)
            except UserError as error:
                how = str(error).replace(f"{Path(scratch, _INSIDE)}/", "")
                raise UserError(f"The registry's copy of {wanted.uri} is unusable: {how}") from None
            Path(scratch, _INSIDE).rename(folder)
    return folder


def _download(wanted: Version, folder: str) -> None:
    with _failing_as(f"download {wanted.uri}"):
        client = open_client()
        from mlflow.artifacts import download_artifacts

        place = client.get_model_version_download_uri(wanted.name, str(wanted.number))
        Path(folder, _INSIDE).parent.mkdir()
        with patiently():
            download_artifacts(
                f"{place}/{_INSIDE}",
                dst_path=str(Path(folder, _INSIDE).parent),
                tracking_uri=client.tracking_uri,
            )


def pull(uri: str, folder: Path) -> None:
    cached = fetch(uri)
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        if (folder / DESCRIPTION_FILE).is_file() and describe(folder) == describe(cached):
            return
        raise UserError(f"{folder} exists, and holds something else. Choose another folder.")
    with atomically(folder.absolute()) as scratch:
        shutil.copytree(cached, scratch)


def check_names(name: str | None, alias: str | None) -> None:
    if name is not None and not re.fullmatch(r"\w[\w. -]*", name):
        raise UserError(f"'{name}' cannot name a model. Use letters, digits, '.', '_' and '-'.")
    # MLflow keeps `latest`, and v1, v2 and so on, for itself.
    if alias is not None and not re.fullmatch(r"(?ai)(?!(latest|v\d+)$)[\w-]+", alias):
        raise UserError(
            f"'{alias}' cannot be an alias. Use letters, digits, '_' and '-', as in `champion`."
        )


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
    with _failing_as(f"register {name}"):
        client = open_client()
        registered = _registered(client, name) or client.create_registered_model(name)
        versions = _versions(client, name)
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
