"""Model folders out of the registry, through a cache by content."""

import re
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path, PurePosixPath

from filelock import FileLock

from mtqe.errors import UserError
from mtqe.files import atomically, cache_home, sha256
from mtqe.models.folder import DESCRIPTION_FILE, Description, describe
from mtqe.tracking import database
from mtqe.tracking.registry import CONTENT, Version, failing_as, find_or_recall
from mtqe.tracking.store import open_client, patiently, registry_uri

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
        place = database.where_now(place, database.file_of(registry_uri()))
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
