"""Converting other tools' model folders to ours: TransQuest's, whose pickles are never opened."""

import shutil
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock
from tokenizers import Tokenizer, normalizers, processors

from mtqe.data.labels import Label
from mtqe.errors import UserError
from mtqe.files import cache_home, fingerprint, folder_stamp, parse_json
from mtqe.models.encoder import backbones
from mtqe.models.encoder.model import EncoderModel
from mtqe.models.encoder.regressors import Mono, RegressorSettings
from mtqe.models.encoder.tokenizer import EncoderTokenizer
from mtqe.models.folder import DESCRIPTION_FILE, strictly
from mtqe.models.hub import transformers_reading

ARGUMENTS_FILE = "model_args.json"
POOLING_FILE = "pooling_config.json"

# TransQuest saves neither what its labels were nor how they were scaled.
TRANSQUEST_LABEL = Label(name="transquest", higher_is_better=None, offset=0, scale=1)
PROVENANCE = {"stage": "converted"}
_POOLINGS = {"cls_token": "cls", "mean_tokens": "mean", "max_tokens": "max"}


def is_bare_encoder(folder: Path) -> bool:
    """Whether it is a Hugging Face encoder with no head: one can fine-tune it, but not score."""
    trained = (folder / DESCRIPTION_FILE).is_file() or _is_transquest(folder)
    return (folder / "config.json").is_file() and not trained


def imported(folder: Path) -> Path:
    """A converted copy in the cache, if the folder is another tool's, and otherwise the folder."""
    if not _is_transquest(folder):
        return folder
    copies = cache_home() / "imported" / fingerprint(str(folder.resolve()))
    copy = copies / fingerprint([version("mtqe"), folder_stamp(folder)])
    copies.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(copies.with_suffix(".lock")), torch.random.fork_rng(devices=[]), strictly(folder):
        if not copy.exists():
            shutil.rmtree(copies, ignore_errors=True)  # They are of the folder's earlier states.
            _load_transquest(folder).save(copy, PROVENANCE)
    return copy


def _is_transquest(folder: Path) -> bool:
    return (folder / ARGUMENTS_FILE).is_file() or (folder / POOLING_FILE).is_file()


def _load_transquest(folder: Path) -> EncoderModel:
    siamese = (folder / POOLING_FILE).is_file()
    with transformers_reading(folder):
        arguments = _settings(folder / ARGUMENTS_FILE)
        model = _siamese(folder) if siamese else _mono(folder)
    tokenizer = model.tokenizer.serialized
    if not siamese:
        tokenizer = _mono_tokenizer(tokenizer, arguments)
    window = min(arguments.get("max_seq_length", 128), model.architecture.max_tokens)
    architecture = model.architecture.model_copy(update={"max_tokens": window})
    network = model.network.eval()
    return EncoderModel(
        EncoderTokenizer(tokenizer, window), architecture, network, TRANSQUEST_LABEL
    )


def _settings(path: Path) -> dict[str, Any]:
    return parse_json(path.read_bytes()) if path.is_file() else {}


def _mono_tokenizer(serialized: str, arguments: dict[str, Any]) -> str:
    tokenizer = Tokenizer.from_str(serialized)
    if arguments.get("do_lower_case"):
        steps = filter(None, [normalizers.Lowercase(), tokenizer.normalizer])
        tokenizer.normalizer = normalizers.Sequence(list(steps))
    if arguments.get("model_type") == "auto":  # It then puts one separator, and not two.
        marks = [(mark, tokenizer.token_to_id(mark)) for mark in ("<s>", "</s>")]
        tokenizer.post_processor = processors.TemplateProcessing(
            "<s> $A </s>", "<s> $A </s> $B </s>", marks
        )
    return tokenizer.to_str()


def _mono(folder: Path) -> EncoderModel:
    config = backbones.read_config(folder, None)
    if not backbones.is_xlmr(config) or len(config["id2label"]) != 1:
        raise UserError(f"{folder} is not a sentence-level TransQuest model on XLM-R or RoBERTa.")
    model = EncoderModel.on_pretrained(folder, RegressorSettings(kind="mono", pooling="cls"))
    with transformers_reading(folder) as transformers:
        whole, report = transformers.AutoModelForSequenceClassification.from_pretrained(
            folder, weights_only=True, trust_remote_code=False, output_loading_info=True
        )
    if report["missing_keys"]:
        raise UserError(f"{folder} has no weights for {min(report['missing_keys'])}.")
    head = whole.classifier
    assert isinstance(model.network, Mono)
    model.network.dense.load_state_dict(head.dense.state_dict())
    model.network.out.load_state_dict(head.out_proj.state_dict())
    return model


def _siamese(folder: Path) -> EncoderModel:
    modes = _settings(folder / POOLING_FILE)
    chosen = [name.removeprefix("pooling_mode_") for name, on in modes.items() if on is True]
    if len(chosen) != 1 or chosen[0] not in _POOLINGS:
        raise UserError(f"{folder} pools by {' and '.join(chosen)}; mtqe has cls, mean or max.")
    settings = RegressorSettings.model_validate(
        {"kind": "siamese", "pooling": _POOLINGS[chosen[0]]}
    )
    return EncoderModel.on_pretrained(folder, settings)
