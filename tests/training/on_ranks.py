"""Run by torchrun: do each training in a JSON list, so that the ranks start only once."""

import json
import sys

from mtqe.training.distributed import exit_rank, join_ranks
from mtqe.training.recipe import TrainingRecipe
from tests.support import train

with join_ranks(TrainingRecipe(device="cpu")) as ranks:
    for *arguments, faults in json.loads(sys.argv[1]):
        train(*arguments, ranks=ranks, **faults)
exit_rank()
