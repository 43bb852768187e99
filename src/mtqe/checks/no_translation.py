"""Which rows are surely no translation: an empty one, a copied sentence, or the wrong language.

A flag asks a person to look, so it may be raised on a name or a command that rightly stays as it
is. These rows get the worst score without anyone looking, so more evidence is needed.
"""

from mtqe.checks import language_id
from mtqe.checks.flags import Reasons, is_blank, translatable, words_of
from mtqe.checks.sentences import is_sentence, word_counts
from mtqe.languages import language
from mtqe.texts.segment import Segment

# The target language's probability must be below these: for the whole translation, and for the
# words that it does not share with its source.
_WHOLE_RULED_OUT, _OWN_WORDS_UNLIKELY = 0.003, 0.01


def _is_copied_sentence(segment: Segment) -> bool:
    source, _ = translatable(segment)
    source_tag, target_tag = segment.languages
    if (
        source_tag
        and language(source_tag) == language(target_tag)
        and not segment.is_target_inferred
    ):
        return False  # Two scripts of one language may write a sentence alike.
    if language_id.in_other_language([source], [source_tag])[0]:
        return False  # It is a quotation in a third language, or is in the target language.
    return is_sentence(source)


def _is_in_wrong_language(segment: Segment) -> bool:
    source, translation = translatable(segment)
    source_tag, target_tag = segment.languages
    if segment.is_target_inferred and (
        not source_tag or language_id.in_other_language([source], [source_tag])[0]
    ):
        return False  # The file may hold several language pairs, of which one is the commonest.
    if language_id.likeliest(translation) in segment.common_targets - {language(source_tag)}:
        return False  # The file may hold translations into several languages.
    if not language_id.is_unlikely(translation, target_tag, _WHOLE_RULED_OUT):
        return False
    kept, words = set(words_of(source.casefold())), words_of(translation)
    own_words = [word for word in words if word.casefold() not in kept]
    if len(own_words) < 2:  # It is nearly a copy.
        return language_id.likeliest(translation) == language(source_tag) and is_sentence(
            translation
        )
    own_text = " ".join(own_words)
    if not language_id.is_unlikely(own_text, target_tag, _OWN_WORDS_UNLIKELY):
        return False  # What was translated is right, and the rest is a name or a command.
    if is_sentence(translation):
        return True
    # A phrase is enough if most of its words are new, and they do not spell a name.
    own = word_counts(own_text)
    is_phrase = own.caseless >= 3 or (own.cased >= 2 and 2 * own.lower >= own.cased)
    return is_phrase and 2 * len(own_words) > len(words)


def is_surely_no_translation(segment: Segment, found: Reasons) -> bool:
    """Whether the segment is no translation. `found` has the flags that `reasons` gave it."""
    if "empty" in found:
        return not all(map(is_blank, segment.texts))  # A blank line translates a blank line.
    if "copied" in found:
        return _is_copied_sentence(segment)
    return "wrong_language" in found and _is_in_wrong_language(segment)
