"""The settings of `mtqe finetune`."""

from pydantic import Field, PositiveFloat, PositiveInt

from mtqe.config import Settings
from mtqe.data.labels import LabelSettings
from mtqe.models.estimator import EstimatorSettings
from mtqe.training.recipe import TrainingRecipe, TrainSettings


class LabelledSettings(Settings):
    train: str
    dev: str | None = None
    held_out: float = Field(
        default=0.2, gt=0, lt=1
    )  # The share of train that serves where dev is unset.


class PredictorUse(Settings):
    frozen: bool = True
    lr_scale: PositiveFloat = 0.1


class FinetuneSettings(TrainSettings):
    batch_pairs: PositiveInt = 32


class FinetuneRecipe(TrainingRecipe):
    init: str
    data: LabelledSettings
    label: LabelSettings = LabelSettings()
    predictor: PredictorUse = PredictorUse()
    model: EstimatorSettings = EstimatorSettings()
    train: FinetuneSettings = FinetuneSettings()
