"""The process in which a trial trains: `python -m mtqe.tune.child ORDER`.

Its last line says why it failed. It saves and stops at the end of its standard input.
"""

import sys
import tempfile
from pathlib import Path

from filelock import FileLock
from pydantic import TypeAdapter

from mtqe.config import as_override
from mtqe.console import say
from mtqe.errors import NodeFailed, UserError
from mtqe.launch.start import start
from mtqe.launch.stopping import stop_with_parent
from mtqe.tune.order import INTERRUPTED, Order


def _train(order: Order, scratch: Path) -> None:
    storage, overrides = order.storage, []
    if order.predictor:
        init = scratch / "predictor" if storage.uri else storage.trials / order.predictor / "model"
        storage.download(f"{order.predictor}/model", init)
        overrides.append(as_override("init", str(init)))
    (scratch / "recipe.yaml").write_text(order.recipe, encoding="utf-8")
    storage.download(order.name, order.folder)
    try:
        start(order.stage, str(scratch / "recipe.yaml"), overrides, order.folder, order.nodes)
    finally:
        storage.upload(order.name)


def main() -> None:
    stop_with_parent()
    order = TypeAdapter(Order).validate_json(sys.argv[1])
    try:
        # The same trial of a sweep that was just killed may still be saving.
        with FileLock(order.folder / ".trial-lock"), tempfile.TemporaryDirectory() as scratch:
            _train(order, Path(scratch))
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    except (UserError, NodeFailed, OSError) as error:
        say(str(error))
        sys.exit(1)


if __name__ == "__main__":
    main()
