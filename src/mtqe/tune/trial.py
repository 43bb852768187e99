"""One trial on its node: its specification, its storage, and the process in which it trains.

That is `python -m mtqe.tune.trial SPEC`. Its last line says why it failed, and it saves and stops
at the end of its standard input.
"""

import shutil
import sys
import tempfile
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock
from pyarrow import fs
from pydantic import TypeAdapter

from mtqe.config import Stage, as_override
from mtqe.console import say
from mtqe.errors import NodeFailed, UserError
from mtqe.files import cache_home
from mtqe.launch.start import start
from mtqe.launch.stopping import stop_with_parent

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


INTERRUPTED = 130  # The exit status of a trial that can go on later.


@dataclass(frozen=True)
class TrialSpec:
    name: str
    stage: Stage
    recipe: str  # As YAML, so that the node needs no copy of the file.
    predictor: str | None  # The trial whose model it starts from.
    reached: float  # The share of its steps up to which it has been judged already.
    nodes: int
    cpus: int
    gpus: float
    directory: Path  # From which the recipe's relative paths start.
    storage: Storage

    @property
    def folder(self) -> Path:
        return self.storage.workplace(self.name)


def _train(order: TrialSpec, scratch: Path) -> None:
    storage, overrides = order.storage, []
    if order.predictor:
        init = scratch / "predictor" if storage.uri else storage.trials / order.predictor / "model"
        storage.download(f"{order.predictor}/model", init)
        overrides.append(as_override("init", str(init)))
    (scratch / "recipe.yaml").write_text(order.recipe, encoding="utf-8")
    storage.download(order.name, order.folder)
    recipe = str(scratch / "recipe.yaml")
    start(order.stage, recipe, overrides, order.folder, order.nodes, in_sweep=True)


def _status_of(action: Callable[[], None]) -> int:
    try:
        action()
    except KeyboardInterrupt:
        return INTERRUPTED
    except (UserError, NodeFailed, OSError) as error:
        say(str(error))
        return 1
    except Exception:  # Printed now, so that it is in the log that is uploaded.
        traceback.print_exc()
        return 1
    return 0


def main() -> None:
    stop_with_parent()
    order = TypeAdapter(TrialSpec).validate_json(sys.argv[1])
    # The same trial of a sweep that was just killed may still be saving.
    with FileLock(order.folder / ".trial-lock"), tempfile.TemporaryDirectory() as scratch:
        trained = _status_of(lambda: _train(order, Path(scratch)))
        uploaded = _status_of(lambda: order.storage.upload(order.name))
    sys.exit(trained or uploaded)


if __name__ == "__main__":
    main()
