"""Flags: signs of a broken translation that need no model."""

import re
from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING

from mtqe.checks import addresses, numbers, placeholders
from mtqe.checks.cut_off import is_cut_off
from mtqe.checks.language_id import in_other_language, is_in_other_script, likeliest
from mtqe.checks.sentences import is_sentence, word_counts
from mtqe.formats.rows import Rules
from mtqe.formats.rule_names import EVERY_RULE, FLAGS, MODEL_FLAGS, Reason
from mtqe.languages import language, script_of
from mtqe.texts.normalization import nfc
from mtqe.texts.segment import Segment

if TYPE_CHECKING:
    from mtqe.checks.glossary import Glossary

_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|[^\s\u3040-\u30ff\u3400-\u9fff!-/:-@\[-`{-~]+")
_BLANK = re.compile(r"[\s\u00ad\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufeff]*")
_LEAST_REPETITION = 0.2


Reasons = dict[str, Reason]  # The name of each rule that a segment breaks, with the reason.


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


def is_within_one_language(segment: Segment, source: str) -> bool:
    """Whether the source is in the stated target language, as from `en` into `en_GB`.

    `source` is the prose of the segment's source. An inferred target language does not count,
    because a file of nothing but copies is in one language too.
    """
    source_tag, target_tag = segment.languages
    if segment.is_target_inferred or not target_tag:
        return False
    if not source_tag:  # gettext's sources are English by convention.
        source_tag = "en" if segment.rules.is_gettext and source.isascii() else likeliest(source)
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
    """How the translation exceeds the length that its file allows, or an empty string."""
    if rules.most_characters is not None and len(nfc(translation)) > rules.most_characters:
        return f"has {len(nfc(translation))} characters, and may have {rules.most_characters}"
    if rules.most_bytes is not None and len(translation.encode()) > rules.most_bytes:
        return f"has {len(translation.encode())} bytes, and may have {rules.most_bytes}"
    return ""


def translatable(segment: Segment) -> tuple[str, str]:
    """The prose of the source and of the translation, without the text that their file protects."""
    source, translation = prose(segment.source), prose(segment.translation)
    for protected in map(prose, segment.rules.protected):
        source, translation = source.replace(protected, " "), translation.replace(protected, " ")
    return source, translation


def _number_difference(segment: Segment, source: str, translation: str) -> str:
    difference = numbers.difference(source, translation, segment.languages)
    # A plural form may write out the one number that it serves.
    if difference and segment.rules.plural:
        return numbers.difference(prose(segment.rules.plural), translation, segment.languages)
    return difference


def _placeholder_difference(segment: Segment) -> str:
    if difference := segment.rules.codes.difference:
        return difference
    return placeholders.difference(*segment.texts, segment.languages.target, segment.rules)


def _lost_protected_text(segment: Segment) -> str:
    for protected in segment.rules.protected:
        if protected not in segment.translation:
            return f"lacks {protected}"
    return ""


def _check(
    segment: Segment,
    source: str,
    translation: str,
    wrong_language: str,
    glossary: "Glossary | None",
) -> dict[str, str]:
    """Run every check on a segment. The reason of a flag that is not raised is an empty string.

    `source` and `translation` are the segment's `translatable` texts, and `wrong_language` is the
    reason for that flag, which is found for many segments at once.
    """
    if is_blank(segment.source):
        return {"empty": "the source is blank"}
    if is_blank(segment.translation):
        return {"empty": "the translation is blank"}
    languages = segment.languages
    source_words = words_of(source.casefold())
    translation_words = words_of(translation.casefold())
    is_same = source_words == translation_words
    is_copy = (
        is_same
        and _is_copy(source, translation, languages.target)
        and not is_within_one_language(segment, source)
    )
    repeats = _repetition(translation_words) - _repetition(source_words) >= _LEAST_REPETITION
    return {
        "copied": "it is the source" if is_copy else "",
        "wrong_language": "" if is_same else wrong_language,
        "cut_off": "it stops in mid-sentence" if is_cut_off(source, translation) else "",
        "repeated": "it repeats its words" if repeats else "",
        "numbers_differ": _number_difference(segment, source, translation),
        "placeholders_differ": _placeholder_difference(segment),
        "addresses_differ": addresses.difference(*segment.texts, languages),
        "term_missing": glossary.missing(source, translation, languages) if glossary else "",
        "too_wide": _too_wide(segment.translation, segment.rules),
        "protected_changed": _lost_protected_text(segment),
    }


def _raised(found: Reasons, rules: Rules) -> Reasons:
    """The flags that have a reason, in the order of `FLAGS`, less any that `rules` exempt."""
    if EVERY_RULE in rules.exempt or not any(found.values()):
        return {}
    return {flag: found[flag] for flag in FLAGS if found.get(flag) and flag not in rules.exempt}


def reasons(segments: Sequence[Segment], glossary: "Glossary | None" = None) -> list[Reasons]:
    """Each segment's flags, with their reasons. Pass many at once, which is much faster."""
    texts = list(map(translatable, segments))
    foreign_sources = in_other_language(
        [source for source, _ in texts], [segment.languages.source for segment in segments]
    )
    foreign_translations = in_other_language(
        [translation for _, translation in texts],
        [segment.languages.target for segment in segments],
    )
    checked = []
    for index, segment in enumerate(segments):
        wrong_language = ""
        if foreign_sources[index]:
            wrong_language = f"the source is not in {segment.languages.source}"
        elif foreign_translations[index]:
            wrong_language = f"the translation is not in {segment.languages.target}"
        found = _check(segment, *texts[index], wrong_language, glossary)
        raised = {flag: Reason(text) for flag, text in found.items() if text}
        checked.append(_raised(raised, segment.rules))
    return checked


def with_model_flags(found: Reasons, model_flags: Collection[str], rules: Rules) -> Reasons:
    """A segment's flags from `reasons`, together with those that a back end has raised."""
    return _raised(found | {flag: Reason(MODEL_FLAGS[flag]) for flag in model_flags}, rules)


def is_unusable(flags: Collection[str]) -> bool:
    """Whether the flags show that no corpus wants the pair, however it would score."""
    return any(flag in flags for flag in ("empty", "copied", "wrong_language", "cut_off"))
