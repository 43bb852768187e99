"""Where trials write: in the sweep's folder, or in storage that every node can reach."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from pyarrow import fs

from mtqe.errors import UserError
from mtqe.files import cache_home

WEIGHTS = ("model", "checkpoints")


@dataclass(frozen=True)
class Storage:
    trials: Path  # In the sweep's folder.
    uri: str | None
    sweep_id: str

    def workplace(self, trial: str) -> Path:
        """The trial's folder on the node that runs it."""
        return (cache_home() / "sweeps" / self.sweep_id if self.uri else self.trials) / trial

    @contextmanager
    def _remote(self, name: str) -> Iterator[tuple[fs.FileSystem, str]]:
        try:
            system, root = fs.FileSystem.from_uri(self.uri)
            yield system, f"{root.rstrip('/')}/{self.sweep_id}/{name}"
        except (OSError, ValueError) as error:
            raise UserError(f"Cannot use the storage: {str(error).splitlines()[0]}") from None

    def check(self) -> None:
        if self.uri:
            with self._remote("") as (system, path):
                system.create_dir(path.rstrip("/"))

    def download(self, name: str, folder: Path) -> None:
        """If it is there."""
        if not self.uri:
            return
        with self._remote(name) as (system, path):
            for found in system.get_file_info(fs.FileSelector(path, True, recursive=True)):
                if found.is_file:
                    target = folder / found.path.removeprefix(f"{path}/")
                    target.parent.mkdir(parents=True, exist_ok=True)
                    fs.copy_files(found.path, str(target), source_filesystem=system)

    def upload(self, trial: str) -> None:
        """The node keeps no weights."""
        if not self.uri:
            return
        folder = self.workplace(trial)
        with self._remote(trial) as (system, path):
            for file in filter(Path.is_file, folder.rglob("*")):
                target = f"{path}/{file.relative_to(folder)}"
                system.create_dir(target.rpartition("/")[0])
                fs.copy_files(str(file), target, destination_filesystem=system)
            # Only now, since an upload may be cut short.
            for old in system.get_file_info(fs.FileSelector(f"{path}/checkpoints", True)):
                if not (folder / "checkpoints" / old.base_name).exists():
                    system.delete_file(old.path)
        for part in WEIGHTS:
            shutil.rmtree(folder / part, ignore_errors=True)

    def remove_weights(self, trial: str) -> None:
        for part in WEIGHTS:
            shutil.rmtree(self.trials / trial / part, ignore_errors=True)
            if self.uri:
                with self._remote(trial) as (system, path), suppress(FileNotFoundError):
                    system.delete_dir(f"{path}/{part}")
