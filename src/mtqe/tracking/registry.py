"""Finding a version in the MLflow registry, and downloading it through a cache by content."""

import json
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any

from filelock import FileLock

from mtqe.config import suggestion
from mtqe.errors import UserError, first_line
from mtqe.files import atomically, cache_home, fingerprint, sha256
from mtqe.models.folder import DESCRIPTION_FILE, Description, describe
from mtqe.tracking import store
from mtqe.tracking.store import open_client, patiently, registry_uri

if TYPE_CHECKING:
    from mlflow import MlflowClient

SCHEME = "models:/"
_URI = re.compile(r"models:/(?P<name>[^/@]+)(@(?P<alias>[^/@]+)|/(?P<number>\d+|latest))")

# A version's tags. `model.json` has the hash of every other file, so its own stands for them all.
CONTENT, DEV_SET, METRICS = "mtqe.sha256", "mtqe.dev_fingerprint", "mtqe.figures"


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
def failing_as(what: str) -> Iterator[None]:
    try:
        yield
    except UserError:
        raise
    except Exception as error:  # MLflow passes on those of SQLAlchemy, requests and others.
        raise StoreFailed(
            f"Cannot {what}. Check MLFLOW_TRACKING_URI. {first_line(error)}"
        ) from None


def registered_model(client: "MlflowClient", name: str) -> Any:
    from mlflow.exceptions import MlflowException

    try:
        return client.get_registered_model(name)
    except MlflowException as error:
        if error.error_code != "RESOURCE_DOES_NOT_EXIST":
            raise
        return None


def versions_of(client: "MlflowClient", name: str) -> list[Version]:
    found = client.search_model_versions(f"name = '{name}'")
    return sorted(map(Version.of, found), key=lambda one: one.number)


def find(uri: str) -> Version:
    if not (parts := _URI.fullmatch(uri)):
        raise UserError(f"{uri} should be models:/NAME@ALIAS or models:/NAME/VERSION.")
    name, alias, number = parts["name"], parts["alias"], parts["number"]
    check_names(name, None)
    with failing_as(f"reach the registry for {uri}"):
        client = open_client()
        if not (registered := registered_model(client, name)):
            names = [model.name for model in client.search_registered_models(max_results=20)]
            hint = suggestion(name, names) if names else "It is empty. Check MLFLOW_TRACKING_URI."
            raise UserError(f"The registry has no model called '{name}'. {hint}")
        if alias and alias not in registered.aliases:
            hint = suggestion(alias, registered.aliases) if registered.aliases else "It has none."
            raise UserError(f"{name} has no alias '{alias}'. {hint}")
        versions = {str(one.number): one for one in versions_of(client, name)}
    number = str(registered.aliases[alias]) if alias else number
    if number == "latest" and versions:
        number = [*versions][-1]
    if number not in versions:
        raise UserError(f"{name} has no version {number}. It has {', '.join(versions) or 'none'}.")
    return versions[number]


def find_or_recall(uri: str) -> Version:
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


def pinned_version(uri: str) -> str:
    return find_or_recall(uri).uri


def check_names(name: str | None, alias: str | None) -> None:
    if name is not None and not re.fullmatch(r"\w[\w. -]*", name):
        raise UserError(f"'{name}' cannot name a model. Use letters, digits, '.', '_' and '-'.")
    # MLflow keeps `latest`, and v1, v2 and so on, for itself.
    if alias is not None and not re.fullmatch(r"(?ai)(?!(latest|v\d+)$)[\w-]+", alias):
        raise UserError(
            f"'{alias}' cannot be an alias. Use letters, digits, '_' and '-', as in `champion`."
        )


_INSIDE = "artifacts/model"  # Where the folder lies in the MLflow model.


def _require_whole(folder: Path, wanted: Version) -> None:
    describe(folder)
    if sha256(folder / DESCRIPTION_FILE) != wanted.tags[CONTENT]:
        raise UserError(f"{folder / DESCRIPTION_FILE} has been changed since it was saved.")


def fetch(uri: str) -> Path:
    """The version's folder in the cache. A copy there that is not whole is fetched again."""
    wanted = find_or_recall(uri)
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


def description_of(wanted: Version, member: str = "") -> Description:
    """That of a version, or of a member of an ensemble, with no download of the weights."""
    inside = PurePosixPath(_INSIDE, member, DESCRIPTION_FILE)
    with tempfile.TemporaryDirectory() as scratch:
        _download(wanted, scratch, str(inside))
        return Description.read(Path(scratch, inside).parent)


def _download(wanted: Version, folder: str, inside: str = _INSIDE) -> None:
    with failing_as(f"download {wanted.uri}"):
        client = open_client()
        from mlflow.artifacts import download_artifacts

        place = client.get_model_version_download_uri(wanted.name, str(wanted.number))
        place = store.current_artifact_uri(place, store.sqlite_file(registry_uri()))
        Path(folder, inside).parent.mkdir(parents=True)
        with patiently():
            download_artifacts(
                f"{place}/{inside}",
                dst_path=str(Path(folder, inside).parent),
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
