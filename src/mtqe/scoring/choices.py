"""The option values of scoring, kept apart so that `--help` imports nothing slow."""

from typing import Literal

from mtqe.formats import TableName

Precision = Literal["auto", "fp32", "bf16", "fp16", "int8"]
OutputFormat = Literal["scores", TableName, "wmt", "wmt19", "tags", "notes"]  # type: ignore[valid-type]
FindingsFormat = Literal["text", "json", "github", "junit"]
Direction = Literal["higher", "lower"]
Marking = Literal["errors", "unaccepted", "all"]

DEFAULT_MODEL = "builtin:large-1"
AT_RISK = 0.5  # From this risk, a major error is likelier than not.


def device_for(device: str, precision: Precision) -> str:
    """The device to score on. Only a CPU has int8, so asking for that settles `auto`."""
    return "cpu" if device == "auto" and precision == "int8" else device
