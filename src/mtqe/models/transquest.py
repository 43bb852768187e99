"""Folders that the TransQuest package saved. Their pickled arguments are never opened."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from tokenizers import Tokenizer, normalizers, processors

from mtqe.data.encoder_text import EncoderTokenizer
from mtqe.data.labels import Label
from mtqe.errors import UserError
from mtqe.models import encoders, xlmr
from mtqe.models.encoder_model import EncoderModel
from mtqe.models.hub import transformers_reading
from mtqe.models.regressors import Mono, RegressorSettings

MONO_FILE = "model_args.json"
SIAMESE_FILE = "pooling_config.json"

# TransQuest saves neither what its labels were nor how they were scaled.
_LABEL = Label(name="transquest", higher_is_better=None, offset=0, scale=1)
_POOLINGS = {"cls_token": "cls", "mean_tokens": "mean", "max_tokens": "max"}


def holds(folder: Path) -> bool:
    return (folder / MONO_FILE).is_file() or (folder / SIAMESE_FILE).is_file()


def load(folder: Path) -> EncoderModel:
    with transformers_reading(folder):
        model = _siamese(folder) if (folder / SIAMESE_FILE).is_file() else _mono(folder)
    model.network.eval()
    return replace(model, label=_LABEL)


def _settings(path: Path) -> dict[str, Any]:
    return json.loads(path.read_bytes()) if path.is_file() else {}


def _reading_as_trained(
    model: EncoderModel, tokenizer: Tokenizer, max_tokens: int, lowercase: bool
) -> EncoderModel:
    if lowercase:
        steps = filter(None, [normalizers.Lowercase(), tokenizer.normalizer])
        tokenizer.normalizer = normalizers.Sequence(list(steps))
    window = min(max_tokens, model.architecture.max_tokens)
    return replace(
        model,
        tokenizer=EncoderTokenizer(tokenizer.to_str(), window),
        architecture=model.architecture.model_copy(update={"max_tokens": window}),
    )


def _mono(folder: Path) -> EncoderModel:
    config = encoders.read_config(folder, None)
    if not xlmr.covers(config) or len(config["id2label"]) != 1:
        raise UserError(f"{folder} is not a sentence-level TransQuest model on XLM-R or RoBERTa.")
    model = EncoderModel.on_pretrained(folder, RegressorSettings(kind="mono", pooling="cls"))
    with transformers_reading(folder) as transformers:
        head = transformers.AutoModelForSequenceClassification.from_pretrained(
            folder, dtype=torch.float32, weights_only=True, trust_remote_code=False
        ).classifier
    assert isinstance(model.network, Mono)
    model.network.dense.load_state_dict(head.dense.state_dict())
    model.network.out.load_state_dict(head.out_proj.state_dict())
    arguments = _settings(folder / MONO_FILE)
    tokenizer = Tokenizer.from_str(model.tokenizer.serialized)
    if arguments.get("model_type") == "auto":
        marks = [(mark, tokenizer.token_to_id(mark)) for mark in ("<s>", "</s>")]
        tokenizer.post_processor = processors.TemplateProcessing(
            "<s> $A </s>", "<s> $A </s> $B </s>", marks
        )
    return _reading_as_trained(
        model,
        tokenizer,
        arguments.get("max_seq_length", 128),
        arguments.get("do_lower_case", False),
    )


def _siamese(folder: Path) -> EncoderModel:
    modes = _settings(folder / SIAMESE_FILE)
    chosen = [name.removeprefix("pooling_mode_") for name, on in modes.items() if on is True]
    if len(chosen) != 1 or chosen[0] not in _POOLINGS:
        raise UserError(f"{folder} pools by {' and '.join(chosen)}; mtqe has cls, mean or max.")
    settings = RegressorSettings.model_validate(
        {"kind": "siamese", "pooling": _POOLINGS[chosen[0]]}
    )
    model = EncoderModel.on_pretrained(folder, settings)
    arguments = _settings(folder / "sentence_bert_config.json")
    return _reading_as_trained(
        model,
        Tokenizer.from_str(model.tokenizer.serialized),
        arguments.get("max_seq_length") or 512,
        arguments.get("do_lower_case", False),
    )
