"""What the YAML files beside this module say about each language."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import yaml

ENGLISH = "en"
DETERMINERS = frozenset(["the", "a", "my", "your", "his", "our", "their"])  # They precede nouns.
Rule = tuple[re.Pattern[str], str]  # A pattern and its replacement.


@cache
def _file(name: str) -> dict[str, Any]:
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    return yaml.load(Path(__file__).with_name(f"{name}.yaml").read_bytes(), loader)


def _rules(entries: Sequence[Sequence[str]], flags: int = 0) -> list[Rule]:
    return [(re.compile(pattern, flags), replacement) for pattern, replacement in entries]


@dataclass(frozen=True)
class WordClasses:
    """A language's entry in `word_classes.yaml`. It is empty for a language that has none."""

    replacements: Mapping[str, Mapping[str, Sequence[str]]]  # By kind of error, and then by word.
    drop_negation: Sequence[Rule]
    add_negation: Sequence[Rule]
    conjunctions: frozenset[str]
    synonyms: Mapping[str, Sequence[str]]
    ambiguous: frozenset[str]
    adjectives: Sequence[str]
    adverbials: Sequence[str]


def _replacements(groups: str) -> dict[str, list[str]]:
    """For each word of groups such as "up down, left right", the others of its groups."""
    replacements: dict[str, list[str]] = defaultdict(list)
    for group in map(str.split, groups.split(",")):
        capitalised = [word.capitalize() for word in group if word.islower() and len(word) > 2]
        for words in (group, capitalised):
            for word in words:
                replacements[word] += [other for other in words if other != word]
    return {word: others for word, others in replacements.items() if others}


@cache
def word_classes(code: str) -> WordClasses:
    entry = dict(_file("word_classes").get(code, {}))
    negation = entry.pop("negation", {})
    return WordClasses(
        drop_negation=_rules(negation.get("drop", [])),
        add_negation=_rules(negation.get("add", [])),
        conjunctions=frozenset(entry.pop("conjunction", "").split()),
        synonyms=_replacements(entry.pop("synonyms", "")),
        ambiguous=frozenset(entry.pop("ambiguous", "").split()),
        adjectives=entry.pop("adjectives", "").split(),
        adverbials=entry.pop("adverbials").split(", ") if "adverbials" in entry else [],
        replacements={kind: _replacements(groups) for kind, groups in entry.items()},
    )


@dataclass(frozen=True)
class Grammar:
    """A language's entry in `grammar.yaml`, which explains the fields."""

    marks: frozenset[str]
    pronouns: Sequence[re.Pattern[str]]  # Those of "he" and those of "she", or none.
    subjects: Sequence[str]
    negations: Sequence[Rule]
    rules: Mapping[str, Sequence[Rule]]


@cache
def grammar(code: str) -> Grammar:
    entry = _file("grammar").get(code, {})
    rules = dict(entry.get("rules", {}))
    negations = _rules(rules.pop("lost_negation", []), re.IGNORECASE)
    return Grammar(
        marks=frozenset(entry.get("marks", "").split()),
        pronouns=[re.compile(entry[key], re.IGNORECASE) for key in ("he", "she") if key in entry],
        subjects=entry.get("subjects", []),
        negations=[*negations, *word_classes(code).drop_negation],
        rules={kind: _rules(entries) for kind, entries in rules.items()},
    )


@cache
def chat_phrases(code: str) -> dict[str, list[str]]:
    """A language's entry in `chat_phrases.yaml`: its phrases by their role, if it has any."""
    entry = _file("chat_phrases").get(code, {})
    return {role: phrases.split(" | ") for role, phrases in entry.items()}


def chat_templates(role: str) -> list[str]:
    """The templates of further English phrases with this role."""
    return _file("chat_phrases")["templates"].get(role, [])
