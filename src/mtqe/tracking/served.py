"""What `mlflow.pyfunc.load_model` and `mlflow models serve` run.

A copy is stored with each registered version, so it uses only mtqe's public names.
"""

from typing import Any

import pandas
from mlflow.models import set_model
from mlflow.pyfunc import PythonModel

import mtqe


class Served(PythonModel):
    def load_context(self, context: Any) -> None:
        self.model = mtqe.load(context.artifacts["model"])

    def predict(
        self, context: Any, model_input: pandas.DataFrame, params: Any = None
    ) -> pandas.DataFrame:
        estimates = self.model.score(model_input["source"], model_input["translation"])
        rows = [(estimate.score, " ".join(estimate.flags)) for estimate in estimates]
        return pandas.DataFrame(rows, index=model_input.index, columns=["score", "flags"])


set_model(Served())
