"""What a model folder and a run record of the code and the recipe that made them."""

import json
import re
import subprocess
from importlib.metadata import distribution, version
from pathlib import Path
from typing import Any

from mtqe.files import fingerprint, sha256
from mtqe.models.folder import Description

PACKAGE = Path(__file__).parents[1]


def _git(folder: Path, *arguments: str) -> str | None:
    """What git prints, or None where there is no git or no repository."""
    try:
        command = ["git", "-C", str(folder), *arguments]
        return subprocess.run(command, capture_output=True, check=True).stdout.decode().strip()
    except (OSError, subprocess.CalledProcessError):
        return None


def _commit(folder: Path) -> str | None:
    """The checked-out commit, which ends in `-dirty` if a tracked file differs from it."""
    return _git(folder, "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*")


def _own_commit() -> str | None:
    # A virtual environment may lie inside another project's repository.
    if _git(PACKAGE, "ls-files", "__init__.py"):
        return _commit(PACKAGE)
    installed_from = json.loads(distribution("mtqe").read_text("direct_url.json") or "{}")
    return installed_from.get("vcs_info", {}).get("commit_id")


def code_version() -> dict[str, str]:
    """The release, a fingerprint of its source, and the commits of mtqe and the working folder."""
    found = {
        "mtqe": version("mtqe"),
        "code": fingerprint([*map(sha256, sorted(PACKAGE.rglob("*.py")))]),
        "git_commit": _own_commit(),
        "project_commit": _commit(Path()),
    }
    return {key: value for key, value in found.items() if value}


def without_secrets(text: str) -> str:
    """Each URL loses its user, its password and its query, which may hold a key or a signature."""
    return re.sub(r"""(://)(?:[^\s/]*@)?([^\s?'"]*)[^\s'"]*""", r"\1\2", text)


def portable(value: Any) -> Any:
    """A recipe's values as they may be published: with no absolute path and no credentials."""
    if isinstance(value, dict):
        return {key: portable(one) for key, one in value.items()}
    if isinstance(value, list):
        return [portable(one) for one in value]
    if not isinstance(value, str):
        return value
    if not (path := Path(value.removeprefix("file://"))).is_absolute():
        return without_secrets(value)
    here = Path.cwd()
    inside = path.is_relative_to(here) and here != here.parent
    return path.relative_to(here).as_posix() if inside else f".../{path.name}"


def model_tag(folder: Path) -> dict[str, str]:
    """The tag by which a model, or a calibrated copy of it, finds the run that made it.

    The folder holds no run's id, so that a run which is repeated gives the same folder.
    """
    return {"mtqe.model": fingerprint(Description.read(folder).provenance)}
