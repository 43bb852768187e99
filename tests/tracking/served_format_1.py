"""The code that the first release stored with each version. It is never changed."""

from typing import Any

import pandas
from mlflow.models import set_model
from mlflow.pyfunc import PythonModel

import mtqe


def _cells(estimate: mtqe.Estimate) -> dict[str, Any]:
    cells: dict[str, Any] = {"score": estimate.score, "flags": " ".join(estimate.flags)}
    if estimate.interval:
        cells["interval"] = list(estimate.interval)
    if estimate.decision:
        cells["decision"] = estimate.decision
    if estimate.spans is not None:
        cells["spans"] = [{"start": span.start, "end": span.end} for span in estimate.spans]
    return cells


class Served(PythonModel):
    def load_context(self, context: Any) -> None:
        self.model = mtqe.load(context.artifacts["model"])

    def predict(
        self, context: Any, model_input: pandas.DataFrame, params: Any = None
    ) -> pandas.DataFrame:
        texts = model_input["source"], model_input["translation"]
        estimates = self.model.score(*texts, lang_pair=(params or {}).get("lang_pair"))
        return pandas.DataFrame(list(map(_cells, estimates)), index=model_input.index)


set_model(Served())
