"""The settings of `mtqe prepare` and `mtqe pretrain`."""

from importlib.util import find_spec
from typing import Self

import torch
from pydantic import Field, PositiveInt, model_validator

from mtqe.config import Settings
from mtqe.data.reader import Corpus
from mtqe.formats.options import DEFAULT_OPTIONS, ReadOptions
from mtqe.models.source.predictor import PredictorSettings
from mtqe.models.source.tokenizer import TokenizerSettings
from mtqe.pretrain.filters import FilterSettings
from mtqe.remote import is_url
from mtqe.training.recipe import TrainingRecipe, TrainSettings


class Guard(ReadOptions):
    """A data set whose sources must not be trained on, with the options for reading it."""

    data: str


class CorpusSettings(Settings):
    """A recipe's `data` section: the parallel text, and how it becomes shards."""

    corpora: list[Corpus] = Field(default_factory=list)
    post_edits: list[Corpus] = Field(default_factory=list)
    pairs_per_copy: PositiveInt = 1_000_000
    dev: Corpus | None = None
    leak_guard: list[str | Guard] = Field(default_factory=list)
    filters: FilterSettings = FilterSettings()
    tokenizer: TokenizerSettings = TokenizerSettings()
    shards: str | None = None

    @model_validator(mode="after")
    def _has_text(self) -> Self:
        if not (self.corpora or self.post_edits or self.shards):
            raise ValueError("name some `corpora`, or a folder of prepared `shards`.")
        return self

    @property
    def guards(self) -> list[tuple[str, ReadOptions]]:
        return [
            (guard, DEFAULT_OPTIONS) if isinstance(guard, str) else (guard.data, guard)
            for guard in self.leak_guard
        ]

    @property
    def prepared_already(self) -> bool:
        """Whether to use `shards` as they are. A URL is read-only, whatever the corpora."""
        return is_url(self.shards or "") or not (self.corpora or self.post_edits)


class PretrainSettings(TrainSettings):
    batch_tokens: PositiveInt = 8192
    lanes: PositiveInt = 4
    label_smoothing: float = Field(default=0.0, ge=0, lt=1)
    compile: bool | None = None

    @model_validator(mode="after")
    def _can_compile(self) -> Self:
        if self.compile and self.zero_stage == 3:
            raise ValueError("`compile` needs zero_stage 1 or 2.")
        return self

    def compiles_on(self, device: torch.device) -> bool:
        if self.compile is None:
            return device.type == "cuda" and self.zero_stage < 3 and bool(find_spec("triton"))
        return self.compile


class PretrainRecipe(TrainingRecipe):
    data: CorpusSettings
    model: PredictorSettings = PredictorSettings()
    train: PretrainSettings = PretrainSettings()

    def unused_settings(self) -> dict[str, str]:
        unused, data = super().unused_settings(), self.data
        if self.model.objective != "masked":
            unused["model.mask_every"] = "without model.objective=masked"
        if not data.prepared_already and not (data.corpora and data.post_edits):
            unused["data.pairs_per_copy"] = "without both data.corpora and data.post_edits"
        if not data.prepared_already and not data.corpora:
            unused["data.tokenizer.sample_pairs"] = "without data.corpora"
        return unused

    def overridden_settings(self) -> dict[str, str]:
        unread = CorpusSettings.model_fields.keys() - {"shards"}
        reason = f"on {self.data.shards}, which is prepared already"
        overridden = {f"data.{name}": reason for name in unread if self.data.prepared_already}
        return super().overridden_settings() | overridden
