"""The process that a torchrun agent of ours starts: `python -m mtqe.launch.worker STAGE FOLDER`.

Its standard output is the user's console, its standard error is the node's log, and the end of its
standard input means that the launcher wants it to stop, or has died.
"""

import os
import sys
from pathlib import Path
from typing import cast

from mtqe import console
from mtqe.config import Stage, load_recipe
from mtqe.errors import Stopped, UserError
from mtqe.launch.agents import ERROR_FILE
from mtqe.launch.rank import job_of, train
from mtqe.launch.stopping import stop_with_parent
from mtqe.training.ranks import join_ranks
from mtqe.training.run_folder import RunFolder


def main() -> None:
    stage, run = cast(Stage, sys.argv[1]), RunFolder(Path(sys.argv[2]))
    stop_with_parent()
    # Libraries print to standard output too, and that belongs in the log.
    console.redirect(os.fdopen(os.dup(sys.stdout.fileno()), "w"))
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    try:
        recipe = load_recipe(job_of(stage).Recipe, stage, str(run.recipe))
        with join_ranks(recipe) as ranks:
            train(stage, recipe, run, ranks)
    except Stopped:
        pass
    except (UserError, OSError) as error:
        (run.logs / ERROR_FILE).write_text(str(error), encoding="utf-8")
        raise


if __name__ == "__main__":
    main()
