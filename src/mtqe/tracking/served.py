"""What `mlflow.pyfunc.load_model` and `mlflow models serve` run.

A copy is stored with each registered version. A process that has already imported a later mtqe
runs it with that one, so it uses only mtqe's public names.
"""

from typing import Any

import pandas
from mlflow.exceptions import MlflowException
from mlflow.models import set_model
from mlflow.pyfunc import PythonModel

import mtqe


def _cells(estimate: mtqe.Estimate) -> dict[str, Any]:
    """An estimate's fields as values that JSON can hold."""
    cells: dict[str, Any] = vars(estimate) | {
        "flags": " ".join(estimate.flags),
        "interval": list(estimate.interval) if estimate.interval else None,
    }
    for name in ("spans", "source_spans"):
        if cells[name] is not None:
            cells[name] = [span.as_dict() for span in cells[name]]
    return cells


def _lang_pairs(rows: pandas.DataFrame, default: str | None) -> list[str | None]:
    names = rows["lang_pair"] if "lang_pair" in rows else [None] * len(rows)
    return [default if pandas.isna(name) or name == "" else name for name in names]


class Served(PythonModel):
    """An mtqe model behind MLflow's pyfunc interface."""

    def load_context(self, context: Any) -> None:
        self.model = mtqe.load(context.artifacts["model"])

    def predict(
        self, context: Any, model_input: pandas.DataFrame, params: Any = None
    ) -> pandas.DataFrame:
        texts = model_input["source"], model_input["translation"]
        pairs = _lang_pairs(model_input, (params or {}).get("lang_pair") or None)
        try:
            estimates = self.model.score(*texts, lang_pair=pairs)
        except mtqe.UserError as error:  # The server answers with status 400 and the message.
            raise MlflowException.invalid_parameter_value(str(error)) from None
        rows = pandas.DataFrame(list(map(_cells, estimates)), index=model_input.index)
        return rows.dropna(axis="columns", how="all")  # Drop the outputs that this model lacks.


set_model(Served())
