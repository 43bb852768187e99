"""The settings that a recipe leaves out, and takes from the model in its `init`.

A trained model always supplies its architecture, and an encoder a learning rate that suits it.
With `model.kind: auto`, the model also decides the kind, and which of its weights are trained.
"""

from typing import Any, ClassVar, NamedTuple, Self

from pydantic import ModelWrapValidatorHandler, ValidationInfo, field_validator, model_validator

from mtqe import opening
from mtqe.config import STORED, Settings, suggestion
from mtqe.files import user_path
from mtqe.models import hub
from mtqe.models.encoder import backbones
from mtqe.models.encoder.model import Adapter, Architecture
from mtqe.models.folder import reporting_damage
from mtqe.training.initial import trained_model
from mtqe.training.recipe import TrainingRecipe

Section = dict[str, Any]

AUTO = "auto"
_LORA_LR = 3e-4
# Adam's best rate falls with the width: the shipped recipes have 1e-4 at 384, and 4e-5 at 768.
_LR_TIMES_WIDTH = 0.035
_HEAD_LR_SCALE = 5
_LORA_FROZEN_SHARE = 2 / 3  # Adapters are for large encoders, whose backward pass is slow.
_NEW_REGRESSOR: Section = {"kind": "mono", "pooling": "mean", "standardize": True, "dropout": 0}
_BASE_WIDTH = 768  # Assumed of a model that does not exist yet.

# The settings that may come from the model, by section. All of `model` may.
_INHERITED: dict[str, tuple[str, ...]] = {
    "model": (),
    "encoder": ("frozen_embeddings", "frozen_layers", "head_lr_scale", "lora_rank", "compact"),
    "optimizer": ("lr",),
}


class _EncoderStart(NamedTuple):
    """The facts about an initial encoder, bare or trained, from which unset settings follow."""

    model: Section  # The `model` settings that it has been trained with. A bare encoder has none.
    width: int
    depth: int = 0
    adapter: Adapter | None = None
    is_bare_on_hub: bool = False

    def tuning(self, kind: str) -> Section:
        """The `encoder` settings that train it further, and keep its folder small if it can be."""
        adapter = self.adapter
        if adapter and adapter.rank:
            frozen = max(adapter.frozen_layers, int(_LORA_FROZEN_SHARE * self.depth))
            return {"lora_rank": adapter.rank, "frozen_layers": frozen}
        return {
            "frozen_embeddings": True,
            "frozen_layers": adapter.frozen_layers if adapter else 0,
            "head_lr_scale": _HEAD_LR_SCALE if kind == "mono" else 1,
            "compact": self.is_bare_on_hub,
        }

    def fill_in(self, values: dict[str, Section]) -> dict[str, Section]:
        """A recipe's `model`, `encoder` and `optimizer` sections, with what they leave out."""
        model, encoder = dict(values["model"]), values["encoder"]
        if model["kind"] == AUTO:
            del model["kind"]
            model = (self.model or _NEW_REGRESSOR) | model
            encoder = self.tuning(model["kind"]) | encoder
        elif model["kind"] == self.model.get("kind"):
            model = self.model | model
        lr = _LORA_LR if encoder.get("lora_rank") else float(f"{_LR_TIMES_WIDTH / self.width:.1e}")
        return {"model": model, "encoder": encoder, "optimizer": {"lr": lr} | values["optimizer"]}


def _with_source_model(own: Section, values: dict[str, Section]) -> dict[str, Section]:
    """Fill in `model` from `own`, the settings of a SOURCE model's predictor or estimator."""
    if own.get("encoder") == "lstm":
        own = {key: value for key, value in own.items() if key != "heads"}  # An LSTM has none.
    return values | {"model": own | values["model"] | {"kind": "source"}}


def _inherited(init: str, source_part: str, values: dict[str, Section]) -> dict[str, Section]:
    """These sections, filled in from `init`. A kind that does not suit it is refused on loading."""
    kind = values["model"]["kind"]
    if not init.startswith(opening.PREFIXES) and not user_path(init).exists():
        # A sweep checks its members' recipes before it has trained the models that they start from.
        return _EncoderStart({}, _BASE_WIDTH).fill_in(values) if kind == AUTO else values
    folder = opening.locate(init)
    stored = trained_model(init, folder)
    if stored and stored.description.kind.startswith("predictor"):
        own = stored.description.architecture.get(source_part) or {}
        return _with_source_model(own, values) if kind in (AUTO, "source") else values
    if kind == "source":
        return values
    if not stored:
        width = backbones.read_config(folder, None)["hidden_size"]
        return _EncoderStart({}, width, is_bare_on_hub=init.startswith(hub.HUB)).fill_in(values)
    with reporting_damage(stored.folder):
        architecture = Architecture.model_validate(stored.description.architecture)
    width, depth = (architecture.encoder[key] for key in ("hidden_size", "num_hidden_layers"))
    own = architecture.regressor.model_dump()
    return _EncoderStart(own, width, depth, architecture.adapter).fill_in(values)


def _needs_the_model(init: str, values: dict[str, Section]) -> bool:
    """Whether to open `init` now, before the run's data has been checked."""
    kind = values["model"]["kind"]
    if kind == AUTO or (kind != "source" and "lr" not in values["optimizer"]):
        return True
    # What is on the hub is mostly a bare encoder, which takes long to download and has no settings.
    return not init.startswith(hub.HUB)


class RecipeWithInit(TrainingRecipe):
    """A recipe whose unset `model`, `encoder` and `optimizer.lr` settings come from its `init`."""

    source_part: ClassVar[str]  # The part of a SOURCE model that the `model` settings describe.
    kinds: ClassVar[dict[str, type[Settings]]]  # The `model` settings of each kind that it trains.

    @field_validator("model", mode="before", check_fields=False)
    @classmethod
    def _by_kind(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        kind = str(values.get("kind", "source"))
        if kind not in cls.kinds:
            hint = suggestion(kind, [*cls.kinds, AUTO])
            raise ValueError(f"'{kind}' is not a kind of model that this stage trains. {hint}")
        if "kind" not in cls.kinds[kind].model_fields:
            values = {key: value for key, value in values.items() if key != "kind"}
        return cls.kinds[kind].model_validate(values)

    @model_validator(mode="wrap")
    @classmethod
    def _inherit(
        cls, values: Any, validate: ModelWrapValidatorHandler[Self], info: ValidationInfo
    ) -> Self:
        init = values.get("init") if isinstance(values, dict) else None
        if not isinstance(init, str) or info.context == STORED:
            return validate(values)
        given = {name: values.get(name, {}) for name in _INHERITED}
        if not all(isinstance(section, dict) for section in given.values()):
            return validate(values)
        given["model"] = {"kind": "source"} | given["model"]
        if not _needs_the_model(init, given):
            return validate(values)
        recipe = validate(values | _inherited(init, cls.source_part, given))
        for name, section in given.items():
            getattr(recipe, name).model_fields_set.intersection_update(section)
        return recipe

    def left_to_model(self) -> list[str]:
        unset = []
        for name, keys in _INHERITED.items():
            section = getattr(self, name)
            for key in keys or type(section).model_fields:
                if key not in section.model_fields_set:
                    unset.append(f"{name}.{key}")
        return unset
