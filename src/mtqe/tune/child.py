"""The process in which a trial trains: `python -m mtqe.tune.child ORDER`.

Its last line says why it failed. It saves and stops at the end of its standard input.
"""

import sys
import tempfile
import traceback
from collections.abc import Callable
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
    order = TypeAdapter(Order).validate_json(sys.argv[1])
    # The same trial of a sweep that was just killed may still be saving.
    with FileLock(order.folder / ".trial-lock"), tempfile.TemporaryDirectory() as scratch:
        trained = _status_of(lambda: _train(order, Path(scratch)))
        uploaded = _status_of(lambda: order.storage.upload(order.name))
    sys.exit(trained or uploaded)


if __name__ == "__main__":
    main()
