"""The settings of `mtqe check`, in `mtqe.toml` or under `[tool.mtqe]` in `pyproject.toml`."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, ValidationError, field_validator

from mtqe.config import OneOrMore, Settings, suggestion, validation_message
from mtqe.errors import UserError
from mtqe.formats.rule_names import LEVELS
from mtqe.languages import is_named_language
from mtqe.scoring.choices import AT_RISK

SETTINGS_FILES = "mtqe.toml", ".mtqe.toml", "pyproject.toml"  # In order of preference.
NO_MODEL, OFF = "none", "off"
_RULE_SETTINGS = "error", "warning", OFF


class CheckSettings(Settings):
    """What to check, and how. Paths start at the folder of the file that has these settings."""

    paths: Annotated[OneOrMore[str], Field(min_length=1)] = ["."]  # noqa: RUF012
    exclude: OneOrMore[str] = []  # noqa: RUF012
    source_language: str | None = None
    glossary: str | None = None
    model: str | None = None
    max_risk: Annotated[float, Field(gt=0, le=1)] = AT_RISK
    strict: bool = False
    unfinished: bool = False
    rules: Mapping[str, str] = {}  # The level of each rule that is not to have its default.

    @field_validator("source_language")
    @classmethod
    def _known_language(cls, tag: str | None) -> str | None:
        if tag is not None and not is_named_language(tag):
            raise ValueError(f"'{tag}' is not a language tag, such as en or pt-BR.")
        return tag

    @field_validator("model", mode="before")
    @classmethod
    def _named_model(cls, model: Any) -> Any:
        if not (isinstance(model, str) and model):
            raise ValueError(f'write a model\'s name, or "{NO_MODEL}" for the rules alone.')
        return NO_MODEL if model.lower() == NO_MODEL else model

    @field_validator("rules", mode="before")
    @classmethod
    def _known_rules(cls, rules: Any) -> Any:
        if not isinstance(rules, dict):
            raise ValueError('write a table of rules and their levels, such as copied = "off".')
        for rule, level in rules.items():
            if rule in cls.model_fields:
                raise ValueError(f"'{rule}' is not a rule. Move it above the table of rules.")
            if rule not in LEVELS:
                raise ValueError(f"'{rule}' is not a rule. {suggestion(rule, LEVELS)}")
            if level not in _RULE_SETTINGS:
                hint = suggestion(str(level).lower(), _RULE_SETTINGS)
                raise ValueError(f"'{level}' is not a level for {rule}. {hint}")
        return rules


def _with_underscores(table: dict[str, Any]) -> dict[str, Any]:
    """A table whose keys have `_` in place of `-`, since TOML files are written in both ways."""
    return {
        key.replace("-", "_"): _with_underscores(value) if isinstance(value, dict) else value
        for key, value in table.items()
    }


def read_settings(path: Path) -> CheckSettings | None:
    """The settings in a file, or None for a `pyproject.toml` that has no `[tool.mtqe]`."""
    raw, is_pyproject = path.read_bytes(), path.name == "pyproject.toml"
    if is_pyproject and b"mtqe" not in raw:  # Its mistakes are then none of mtqe's business.
        return None
    try:
        table = tomllib.loads(raw.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8. Save it as UTF-8.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise UserError(f"{path} is not valid TOML: {error}.") from None
    if is_pyproject:
        tools = table.get("tool")
        if not (isinstance(tools, dict) and isinstance(tools.get("mtqe"), dict)):
            return None
        table = tools["mtqe"]
    elif "tool" in table:
        raise UserError(f"{path} needs no [tool.mtqe], which is for pyproject.toml. Remove it.")
    try:
        return CheckSettings.model_validate(_with_underscores(table))
    except ValidationError as error:
        raise UserError(f"In {path}: {validation_message(error)}") from None
