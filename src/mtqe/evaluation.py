"""Compare files of predictions with gold labels."""

from collections.abc import Sequence

from mtqe.data import reader
from mtqe.data.columns import Column, label_column
from mtqe.data.reading import WITHOUT_FLAGS, Reading
from mtqe.errors import UserError
from mtqe.metrics import agreement

_PREDICTION = Column("prediction", ("score", "prediction"))


def evaluate(
    gold: str, predictions: Sequence[str], label: str | None, how: Reading
) -> list[dict[str, float]]:
    """Pearson, Spearman, MAE, RMSE and the number of rows, for each file. `how` is the gold's."""
    labels = reader.read_numbers(gold, label_column(label), how)
    if len(labels) < 2:
        raise UserError(f"A correlation needs at least two rows, and {gold} has {len(labels)}.")
    results, as_written = [], Reading(lang_pair=how.lang_pair) if how.lang_pair else WITHOUT_FLAGS
    for name in predictions:
        scores = reader.read_numbers(name, _PREDICTION, as_written)
        if len(scores) != len(labels):
            raise UserError(
                f"{name} has {len(scores):,} scores, but {gold} has {len(labels):,} rows."
            )
        results.append(agreement(scores, labels) | {"n": len(labels)})
    return results
