"""Machine-translation quality estimation. Only the names in `__all__` are public."""

import os
from typing import TYPE_CHECKING

from mtqe.errors import UserError
from mtqe.scoring.estimate import Estimate

if TYPE_CHECKING:
    from mtqe.scoring.scorer import Scorer

__all__ = ["Estimate", "UserError", "load"]


def load(model: str | os.PathLike[str]) -> "Scorer":
    """Open a model: a folder, or `hf:org/name`. Its `score` method gives the estimates."""
    # torch takes seconds to import, and `mtqe --help` should not wait for it.
    from mtqe.scoring.scorer import Scorer

    return Scorer(os.fspath(model))
