"""Compare files of predictions with gold labels."""

from collections.abc import Sequence

from mtqe.data import reader
from mtqe.errors import UserError
from mtqe.metrics import agreement

_PREDICTION = reader.Column("prediction", ("score", "prediction"))


def evaluate(gold: str, predictions: Sequence[str], label: str | None) -> list[dict[str, float]]:
    """Pearson, Spearman, MAE, RMSE and the number of rows, for each file."""
    labels = reader.read_numbers(gold, reader.label_column(label))
    if len(labels) < 2:
        raise UserError(f"A correlation needs at least two rows, and {gold} has {len(labels)}.")
    results = []
    for name in predictions:
        scores = reader.read_numbers(name, _PREDICTION)
        if len(scores) != len(labels):
            raise UserError(
                f"{name} has {len(scores):,} scores, but {gold} has {len(labels):,} rows."
            )
        results.append(agreement(scores, labels) | {"n": len(labels)})
    return results
