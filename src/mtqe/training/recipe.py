"""The settings that every kind of training has."""

from typing import Literal, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from mtqe.config import Settings
from mtqe.training.optimizer import OptimizerSettings

Device = Literal["auto", "cpu", "cuda"]


class TrainSettings(Settings):
    epochs: PositiveFloat = 1.0
    steps: PositiveInt | None = None  # Wins over `epochs`.
    eval_every: PositiveInt | None = None  # Ten times in a run, if unset.
    checkpoint_every: PositiveInt | None = None  # At each evaluation, if unset.
    log_every: PositiveInt = 10
    patience: PositiveInt | None = None
    zero_stage: Literal[1, 2, 3] = 1


class LaunchSettings(Settings):
    timeout: PositiveInt = 900  # Seconds. The ranks also wait this long for the first to evaluate.
    restarts: NonNegativeInt = 3  # In a row, with no new checkpoint in between.


class RegistrySettings(Settings):
    name: str | None = None  # The finished model is registered under it.
    alias: str | None = None
    force: bool = False

    @model_validator(mode="after")
    def _has_a_name(self) -> Self:
        if self.alias and not self.name:
            raise ValueError("an `alias` needs a `name`.")
        return self


class TrainingRecipe(Settings):
    seed: int = Field(default=0, ge=0, lt=2**32)
    precision: Literal["auto", "fp32", "bf16"] = "auto"
    device: Device = "auto"
    optimizer: OptimizerSettings = OptimizerSettings()
    train: TrainSettings = TrainSettings()
    launch: LaunchSettings = LaunchSettings()
    track: bool = True
    registry: RegistrySettings = RegistrySettings()

    def idle(self) -> dict[str, str]:
        """The settings that mean nothing beside the others' values, and why."""
        return {} if self.registry.alias else {"registry.force": "without registry.alias"}

    def outranked(self) -> dict[str, str]:
        """Those that another wins over. A recipe may hold them, so that it can be overridden."""
        return {"train.epochs": "unless train.steps=null"} if self.train.steps else {}
