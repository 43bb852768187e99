"""Pretrained encoders: XLM-R on the fast path, and any other through transformers."""

import inspect
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from mtqe.data.batches import Sequences
from mtqe.errors import UserError
from mtqe.models import xlmr
from mtqe.models.hub import transformers_reading

Config = dict[str, Any]  # Hugging Face's.


class PaddedEncoder(nn.Module):
    """A Hugging Face encoder. A batch is padded to its longest row."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = _without_pooler(model)
        self._has_segments = "token_type_ids" in inspect.signature(model.forward).parameters

    @property
    def layers(self) -> list[nn.Module]:
        """None, where the layers share their weights."""
        depth = self.model.config.num_hidden_layers
        lists = (module for module in self.modules() if isinstance(module, nn.ModuleList))
        return next((list(layers) for layers in lists if len(layers) == depth), [])

    def recompute_activations(self) -> None:
        if not self.model.supports_gradient_checkpointing:
            raise UserError(f"A {self.model.config.model_type} has no encoder.checkpointing.")
        self.model.gradient_checkpointing_enable({"use_reentrant": False})

    def forward(self, text: Sequences, every: bool = True) -> list[Tensor]:
        layout = text.layout
        ids, segments = layout.pad(torch.stack([text.ids, text.segments], 1)).unbind(2)
        output = self.model(
            input_ids=ids,
            attention_mask=layout.real.long(),
            output_hidden_states=every,
            **({"token_type_ids": segments} if self._has_segments else {}),
        )
        lower = output.hidden_states[1:-1] if every else ()
        return [*map(layout.unpad, (*lower, output.last_hidden_state))]


Encoder = xlmr.XLMR | PaddedEncoder


def _without_pooler(model: Any) -> Any:
    if getattr(model, "pooler", None):
        model.pooler = None
    return model


def read_config(folder: Path, layers: int | None) -> Config:
    """The configuration of the encoder in a Hugging Face folder, cut to its lowest `layers`."""
    with transformers_reading(folder) as transformers:
        config = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)
    if config.is_encoder_decoder:
        raise UserError(f"{folder} holds a {config.model_type} model, which is not an encoder.")
    if layers:
        if layers > config.num_hidden_layers:
            raise UserError(
                f"model.layers is {layers}, but the encoder has {config.num_hidden_layers}."
            )
        config.num_hidden_layers = layers
        if getattr(config, "layer_types", None):
            config.layer_types = config.layer_types[:layers]
    values = json.loads(config.to_json_string(use_diff=False))
    values |= {"hidden_size": config.hidden_size, "num_hidden_layers": config.num_hidden_layers}
    return {key: value for key, value in values.items() if not key.startswith("_")}


def read_tokenizer(folder: Path, config: Mapping[str, Any]) -> tuple[str, int]:
    """The tokenizer as JSON, and the most tokens that the encoder takes."""
    with transformers_reading(folder) as transformers:
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
    # Where its files are missing, transformers makes one that has only the special tokens.
    if not tokenizer.is_fast or len(tokenizer) <= len(tokenizer.all_special_ids):
        raise UserError(f"{folder} has no tokenizer that the tokenizers library can run.")
    positions = config.get("max_position_embeddings", 512)
    if config["model_type"] in xlmr.FAMILY:
        positions -= config["pad_token_id"] + 1
    return tokenizer.backend_tokenizer.to_str(), min(positions, tokenizer.model_max_length)


def blank(config: Mapping[str, Any]) -> Encoder:
    """An encoder to assign weights to. The fast path needs no transformers for that."""
    if xlmr.covers(config):
        with torch.device("meta"):
            return xlmr.XLMR(config)
    with transformers_reading(Path(config["model_type"])) as transformers:
        built = transformers.AutoConfig.for_model(**config)
        return PaddedEncoder(transformers.AutoModel.from_config(built, dtype=torch.float32))


def pretrained(folder: Path, config: Mapping[str, Any]) -> Encoder:
    with transformers_reading(folder) as transformers:
        model, report = transformers.AutoModel.from_pretrained(
            folder,
            config=transformers.AutoConfig.for_model(**config),
            dtype=torch.float32,
            weights_only=True,
            trust_remote_code=False,
            output_loading_info=True,
        )
    if missing := [name for name in report["missing_keys"] if not name.startswith("pooler.")]:
        raise UserError(f"{folder} has no weights for {min(missing)}.")
    if not xlmr.covers(config):
        return PaddedEncoder(model)
    encoder = blank(config)
    encoder.load_state_dict(xlmr.renamed(_without_pooler(model).state_dict()), assign=True)
    return encoder
