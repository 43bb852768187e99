"""The build back end of the repository's root: Hatch's, which can also build mtqe-light there.

pre-commit installs a Python hook with `pip install .` at the root, and can only add arguments.
With `--config-settings=distribution=light`, that installs mtqe-light in place of mtqe.
"""

from contextlib import chdir
from pathlib import Path
from typing import Any

from hatchling import build as hatch
from hatchling.build import (
    build_editable,
    build_sdist,
    get_requires_for_build_editable,
    get_requires_for_build_sdist,
)

__all__ = [
    "build_editable",
    "build_sdist",
    "build_wheel",
    "get_requires_for_build_editable",
    "get_requires_for_build_sdist",
]


def build_wheel(
    wheel_directory: str,
    config_settings: dict[str, Any] | None = None,
    metadata_directory: str | None = None,
) -> str:
    is_light = (config_settings or {}).get("distribution") == "light"
    wheel_directory = str(Path(wheel_directory).resolve())
    with chdir(Path(__file__).parent if is_light else "."):
        return hatch.build_wheel(wheel_directory, config_settings, metadata_directory)
