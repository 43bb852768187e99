"""Names, versions and aliases in the MLflow registry."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mtqe.config import suggestion
from mtqe.errors import UserError
from mtqe.files import atomically, cache_home, fingerprint
from mtqe.tracking.store import open_client, reason, registry_uri

if TYPE_CHECKING:
    from mlflow import MlflowClient

SCHEME = "models:/"
_URI = re.compile(r"models:/(?P<name>[^/@]+)(@(?P<alias>[^/@]+)|/(?P<number>\d+|latest))")

# A version's tags. `model.json` has the hash of every other file, so its own stands for them all.
CONTENT, DEV_SET, FIGURES = "mtqe.sha256", "mtqe.dev_fingerprint", "mtqe.figures"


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
        raise StoreFailed(f"Cannot {what}. Check MLFLOW_TRACKING_URI. {reason(error)}") from None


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


def pinned(uri: str) -> str:
    return find_or_recall(uri).uri


def check_names(name: str | None, alias: str | None) -> None:
    if name is not None and not re.fullmatch(r"\w[\w. -]*", name):
        raise UserError(f"'{name}' cannot name a model. Use letters, digits, '.', '_' and '-'.")
    # MLflow keeps `latest`, and v1, v2 and so on, for itself.
    if alias is not None and not re.fullmatch(r"(?ai)(?!(latest|v\d+)$)[\w-]+", alias):
        raise UserError(
            f"'{alias}' cannot be an alias. Use letters, digits, '_' and '-', as in `champion`."
        )
