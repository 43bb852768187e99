"""Flags: signs of a broken translation that need no model."""

import re
from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from mtqe.checks import addresses, numbers, placeholders
from mtqe.checks.cut_off import is_cut_off
from mtqe.checks.language_id import in_other_language, is_in_other_script, likeliest
from mtqe.checks.sentences import is_sentence, word_counts
from mtqe.formats.rows import NO_RULES, Rules
from mtqe.formats.rule_names import EVERY_RULE, FLAGS
from mtqe.languages import UNSTATED, Languages, language, script_of
from mtqe.texts.normalization import nfc

if TYPE_CHECKING:
    from mtqe.checks.glossary import Glossary

_SIDES = "source", "translation"
_OF_THE_MODEL = {
    "unknown_script": "the model cannot read its letters",
    "too_long": "it was scored in parts",
}

_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|[^\s\u3040-\u30ff\u3400-\u9fff!-/:-@\[-`{-~]+")
_BLANK = re.compile(r"[\s\u00ad\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufeff]*")
_LEAST_REPETITION = 0.2


class Case(NamedTuple):
    """A pair to check, with what is known of it."""

    pair: tuple[str, str]
    languages: Languages = UNSTATED
    rules: Rules = NO_RULES
    lang_pair: str | None = None  # As it was named. That may be a group in a model's calibration.
    is_identified: bool = False  # Whether the target language is only that of most other rows.
    common_targets: frozenset[str] = frozenset()  # If so, the languages of many of those rows.


Reasons = dict[str, str]  # A pair's flags in the order of `FLAGS`, each with the reason for it.


@lru_cache(maxsize=2**14)  # A project has the same sources in every language.
def prose(text: str) -> str:
    """Text without what a translator leaves as it is: placeholders, markup and addresses."""
    text = addresses.without_addresses(placeholders.without_placeholders(text))
    return nfc(" ".join(text.split()))


def is_blank(text: str) -> bool:
    """Whether the text has only white space and invisible marks, such as a zero-width space."""
    return _BLANK.fullmatch(text) is not None


def words_of(text: str) -> list[str]:
    """The text's words without ASCII punctuation. Each Han or kana character counts as one."""
    return _WORD.findall(text)


def _repetition(words: list[str]) -> float:
    """The share of words that end a trigram which has occurred before."""
    if len(words) < 4:
        return 0
    trigrams = list(zip(words, words[1:], words[2:], strict=False))
    return (len(trigrams) - len(set(trigrams))) / len(words)


def is_within_one_language(case: Case, source: str) -> bool:
    """Whether the source is in the stated target language, as from `en` into `en_GB`."""
    source_tag, target_tag = case.languages
    if case.is_identified or not target_tag:  # A file of nothing but copies has one language too.
        return False
    if not source_tag:  # gettext's sources are English by convention.
        source_tag = "en" if case.rules.is_gettext and source.isascii() else likeliest(source)
        return language(source_tag) == language(target_tag)
    is_same_script = script_of(source_tag) == script_of(target_tag)
    return language(source_tag) == language(target_tag) and is_same_script


def _is_copy(source: str, translation: str, target_language: str) -> bool:
    """Whether texts with the same words are more than a term or a name, which languages share."""
    if translation.count("-") > source.count("-"):  # It makes a compound of borrowed words.
        return False
    words = [word for word in words_of(source.replace("-", "")) if any(map(str.isalpha, word))]
    plain = [word for word in words if word[1:] == word[1:].lower() and not word.isupper()]
    if len(plain) > 2 or any(word.islower() and len(word) > 1 for word in words[1:]):
        return True
    # Capitals hide which words are names, and so does a script without capitals, such as Thai.
    if source.isupper() or word_counts(source).caseless:
        return is_sentence(source)
    return len(plain) == len(words) > 1 and is_in_other_script(source, target_language)


def _too_wide(translation: str, rules: Rules) -> str:
    if rules.most_characters is not None and len(nfc(translation)) > rules.most_characters:
        return f"has {len(nfc(translation))} characters, and may have {rules.most_characters}"
    if rules.most_bytes is not None and len(translation.encode()) > rules.most_bytes:
        return f"has {len(translation.encode())} bytes, and may have {rules.most_bytes}"
    return ""


def translatable(case: Case) -> tuple[str, str]:
    """The prose of both sides, without the text that the row's file protects."""
    source, translation = map(prose, case.pair)
    for kept in map(prose, case.rules.protected):
        source, translation = source.replace(kept, " "), translation.replace(kept, " ")
    return source, translation


def _of_the_text(
    case: Case, texts: tuple[str, str], foreign: str, glossary: "Glossary | None"
) -> Reasons:
    """The reason for each flag of a pair with both sides. It is empty if that is not raised."""
    pair, languages, rules = case.pair, case.languages, case.rules
    source, translation = texts
    source_words = words_of(source.casefold())
    translation_words = words_of(translation.casefold())
    is_same = source_words == translation_words
    is_copy = (
        is_same
        and _is_copy(source, translation, languages.target)
        and not is_within_one_language(case, source)
    )
    repeats = _repetition(translation_words) - _repetition(source_words) >= _LEAST_REPETITION
    inline = "its inline codes differ" if rules.codes_differ else ""
    numbered = numbers.difference(source, translation, languages)
    # A plural form may write out the one number that it serves.
    if rules.plural and numbered:
        numbered = numbers.difference(prose(rules.plural), translation, languages)
    return {
        "copied": "it is the source" if is_copy else "",
        "wrong_language": "" if is_same else foreign,
        "cut_off": "it stops in mid-sentence" if is_cut_off(source, translation) else "",
        "repeated": "it repeats its words" if repeats else "",
        "numbers_differ": numbered,
        "placeholders_differ": inline or placeholders.difference(*pair, languages.target, rules),
        "addresses_differ": addresses.difference(*pair, languages),
        "term_missing": glossary.missing(source, translation, languages) if glossary else "",
        "too_wide": _too_wide(pair[1], rules),
        "protected_changed": next(
            (f"lacks {one}" for one in rules.protected if one not in pair[1]), ""
        ),
    }


def _in_order(found: Reasons, rules: Rules) -> Reasons:
    """The flags that were raised, less those that the row's file exempts it from."""
    wanted = () if EVERY_RULE in rules.exempt or not any(found.values()) else FLAGS
    return {flag: found[flag] for flag in wanted if found.get(flag) and flag not in rules.exempt}


def reasons(cases: Sequence[Case], glossary: "Glossary | None" = None) -> list[Reasons]:
    """Each pair's flags. Languages are identified much faster for many pairs at once."""
    texts = list(map(translatable, cases))
    sides = (
        in_other_language([t[side] for t in texts], [case.languages[side] for case in cases])
        for side in (0, 1)
    )
    checked = []
    for case, own, *is_foreign in zip(cases, texts, *sides, strict=True):
        foreign = ""
        if any(is_foreign):
            side = is_foreign.index(True)
            foreign = f"the {_SIDES[side]} is not in {case.languages[side]}"
        if not any(map(is_blank, case.pair)):
            found = _of_the_text(case, own, foreign, glossary)
        else:
            found = {"empty": f"the {_SIDES[not is_blank(case.pair[0])]} is blank"}
        checked.append(_in_order(found, case.rules))
    return checked


def with_model_flags(found: Reasons, model_flags: Collection[str], rules: Rules) -> Reasons:
    added = {flag: _OF_THE_MODEL[flag] for flag in model_flags if flag in _OF_THE_MODEL}
    return _in_order(found | added, rules) if added else found


def is_unusable(flags: Collection[str]) -> bool:
    """Whether the flags show that no corpus wants the pair, however it would score."""
    return any(flag in flags for flag in ("empty", "copied", "wrong_language", "cut_off"))
