"""Which rows are no translation: an empty one, a copy, or one in the wrong language.

A flag may be raised on a name or a command that rightly stays as it is. Where its confidence is
high, the row gets the worst score without anyone looking, so that needs more evidence.
The functions take a segment together with the prose of its `source` and its `translation`.
"""

import re
from collections.abc import Mapping

from mtqe.checks import language_id
from mtqe.checks.sentences import is_sentence, word_counts, words_of
from mtqe.formats.rule_names import Reason
from mtqe.languages import language, script_of
from mtqe.texts.segment import Segment

# The target language's probability must be below these: for the whole translation, and for the
# words that it does not share with its source.
_WHOLE_RULED_OUT, _OWN_WORDS_UNLIKELY = 0.003, 0.01
_USAGE_LINE = re.compile(r"[a-z][\w-]*(?: [\w-]+){0,3} (?:\[|<|--?\w)")  # git add [-n] <path>
_FLAGS = "empty", "copied", "wrong_language"


def is_within_one_language(segment: Segment, source: str) -> bool:
    """Whether the source is in the stated target language, as from `en` into `en_GB`.

    An inferred target language does not count, because a file of nothing but copies is in one
    language too.
    """
    source_tag, target_tag = segment.languages
    if segment.is_target_inferred or not target_tag:
        return False
    if not source_tag:  # gettext's sources are English by convention.
        is_english = segment.rules.is_gettext and source.isascii()
        return language(target_tag) == ("en" if is_english else language_id.likeliest(source))
    is_same_script = script_of(source_tag) == script_of(target_tag)
    return language(source_tag) == language(target_tag) and is_same_script


def _is_more_than_a_term(source: str, translation: str, target_language: str) -> bool:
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
    return len(plain) == len(words) > 1 and language_id.is_in_other_script(source, target_language)


def _is_copied_sentence(segment: Segment, source: str) -> bool:
    source_tag, target_tag = segment.languages
    is_one_language = source_tag and language(source_tag) == language(target_tag)
    if is_one_language and not segment.is_target_inferred:
        return False  # Two scripts of one language may write a sentence alike.
    if language_id.in_other_language([source], [source_tag])[0]:
        return False  # It is a quotation in a third language, or is in the target language.
    return is_sentence(source)


def copied(segment: Segment, source: str, translation: str) -> Reason | None:
    """The reason to flag a segment whose two sides have the same words, if there is one."""
    if not _is_more_than_a_term(source, translation, segment.languages.target):
        return None
    if is_within_one_language(segment, source):
        return None
    if _USAGE_LINE.match(source):
        return Reason("it is the source", "low")
    if _is_copied_sentence(segment, source):
        return Reason("it is the source")
    words = word_counts(" ".join(word for word in source.split() if len(word) > 1))
    is_phrase = words.lower >= 2 and words.cased >= 3 and 2 * words.lower > words.cased
    return Reason("it is the source", "medium" if is_phrase else "low")


def _is_surely_in_wrong_language(segment: Segment, source: str, translation: str) -> bool:
    source_tag, target_tag = segment.languages
    if segment.is_target_inferred and (
        not source_tag or language_id.in_other_language([source], [source_tag])[0]
    ):
        return False  # The file may hold several language pairs, of which one is the commonest.
    likeliest = language_id.likeliest(translation)
    if likeliest in segment.common_targets - {language(source_tag)}:
        return False  # The file may hold translations into several languages.
    if not language_id.is_unlikely(translation, target_tag, _WHOLE_RULED_OUT):
        return False
    kept, words = set(words_of(source.casefold())), words_of(translation)
    own_words = [word for word in words if word.casefold() not in kept]
    if len(own_words) < 2:  # It is nearly a copy.
        return likeliest == language(source_tag) and is_sentence(translation)
    own_text = " ".join(own_words)
    if not language_id.is_unlikely(own_text, target_tag, _OWN_WORDS_UNLIKELY):
        return False  # What was translated is right, and the rest is a name or a command.
    if is_sentence(translation):
        return True
    # A phrase is enough if most of its words are new, and they do not spell a name.
    own = word_counts(own_text)
    is_phrase = own.caseless >= 3 or (own.cased >= 2 and 2 * own.lower >= own.cased)
    return is_phrase and 2 * len(own_words) > len(words)


def wrong_language(segment: Segment, source: str, translation: str) -> Reason:
    """The reason to flag a translation that the identifier takes for another language."""
    text = f"the translation is not in {segment.languages.target}"
    if _is_surely_in_wrong_language(segment, source, translation):
        return Reason(text)
    return Reason(text, "medium" if is_sentence(translation) else "low")


def is_surely_no_translation(found: Mapping[str, Reason]) -> bool:
    """Whether a segment is no translation, by the flags that `flags.reasons` gave it."""
    return any(flag in found and found[flag].confidence == "high" for flag in _FLAGS)
