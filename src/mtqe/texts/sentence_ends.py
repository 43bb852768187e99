"""The places where a sentence may end, in a text of any language.

No place is sure from one text alone: "3." ends an English sentence and is an ordinal in German.
So each place only gets a kind here, and `sentence_alignment` decides with both texts in view.
"""

import re
from typing import Literal, NamedTuple

from mtqe.texts.normalization import LAO, THAI, has_unspaced_script, nfc

Kind = Literal[
    "paragraph",  # A line break after a stop, at an empty line, or before an item of a list.
    "line",  # Any other line break.
    "stop",  # A stop that nothing casts doubt on.
    "short_word",  # A full stop after a word that is as short as an abbreviation.
    "number",  # A full stop after a number, which may be an ordinal.
    "ellipsis",
    "doubtful",  # A stop after an abbreviation, or where the sentence seems to go on.
    "space",  # A space between Thai or Lao letters. Those scripts have no stops.
    "inner_space",  # Such a space after a number, or beside a foreign word or a connective.
]


class SentenceEnd(NamedTuple):
    """A place where a sentence may end. `offset` is where the next one would begin."""

    offset: int
    kind: Kind


_UNSPACED_STOPS = "。｡！？"
# Also those of Arabic, Urdu, Armenian, Devanagari, Ethiopic, Burmese, Khmer and Tibetan.
_STOPS = f".!?…‼⁇⁈⁉．{_UNSPACED_STOPS}\u037e؟۔։।॥።፧။។៕།"
_GREEK, _SPACE_ENDED = r"\u0386-\u03ce", THAI + LAO
_SIGN_OF_AN_END = re.compile(rf"[{_STOPS}\n;:|{_SPACE_ENDED}]")
_CANDIDATE = re.compile(
    rf"""(?P<stop> [{_STOPS}]++ (?:\ [.!?])*+
        | (?<=[{_GREEK}]);         # The Greek question mark, as it is typed.
        | (?<=[\u0561-\u0587]):    # The Armenian full stop, as it is typed.
        | (?<=[\u0900-\u09ff])\ ?\|   # The danda, as it is typed.
    )
    (?P<closers> (?:
        ["'”“’‘»«›‹)\]）」』】》\u200e\u200f]
        | \s[»”)](?!\w)            # As in French, and in tokenised text.
        | \[\d{{1,3}}\]            # A footnote.
    )*+ ) \s*+
    | \n\s*+
    | (?<=[{_SPACE_ENDED}"”)])\ ++ | \ (?=[{_SPACE_ENDED}])""",
    re.VERBOSE,
)
_LETTER = re.compile(r"[^\W\d_]")
_SPACE_ENDED_LETTER = re.compile(f"[{_SPACE_ENDED}]")
_LAST_WORD = re.compile(r"""[^\s"'„“«(\[/-]*\Z""")
_LONGEST_ABBREVIATION = 12
_LIST_ITEM = re.compile(r"[-*•–·#]+\s|\w{1,2}[.)]\s")
_BREAK_IN_A_SENTENCE = re.compile(r"[\w,] ?\r?\n *(\w)\w")
# Abbreviations that often stand before a capital in the middle of a sentence.
_ABBREVIATION_LIST = """mr mrs ms dr prof st mt ft gov sen sens rep gen col lt sgt capt cpl maj rev
hon pres supt insp det vs fig figs vol approx dept inc corp ltd co jr hr fr nr bzw ca vgl ggf inkl
evtl sog mme mlle sr sra srta dra dott sig dhr mevr sv kl ds bw ул св проф др рис стр डॉ मि"""
_ABBREVIATIONS = frozenset(_ABBREVIATION_LIST.split())
# Thai words that carry a sentence on: "and", "which", "or", "that", "by", "of" and the like.
_CONNECTIVE_LIST = """และ ซึ่ง หรือ ที่ โดย ของ เพื่อ ว่า ได้ จะ ก็ กับ ๆ
เป็น กล่าว รวม คือ ให้ แล้ว จึง เพราะ พร้อม เช่น"""
_CONNECTIVES = tuple(_CONNECTIVE_LIST.split())
# What no Thai sentence ends with.
_BEFORE_MORE = ("ว่า", "คือ", "ของ", "และ", "เช่น", "ที่", "นาย", "อย่างไรก็ตาม", ",", ":", "-")


def _kind_of_full_stop(word: str, following: str) -> Kind:
    """The kind of a full stop, by the word before it and the character after its space."""
    if not word or has_unspaced_script(word[-1]) or "가" <= word[-1] <= "힣":
        return "stop"
    if word[-1].isdigit():
        return "number"
    last_piece = word.rpartition(".")[2]
    is_initials = len(word) == 1 or ("." in word and len(last_piece) <= 2)
    if is_initials or word.lower() in _ABBREVIATIONS:
        return "doubtful"
    if len(word) <= 2 or (len(word) <= 4 and word.istitle()):
        return "doubtful" if following.isdigit() else "short_word"
    return "stop"


def _kind_of_stop(match: re.Match[str], starts_small: bool) -> Kind | None:
    """The kind of a stop inside a line, or None if it is part of a number or a name.

    `starts_small` says that the text begins with a small letter, so that its sentences may too.
    """
    text, stop, following = match.string, match["stop"], match.string[match.end()]
    start = match.start()
    before = nfc(text[max(0, start - _LONGEST_ABBREVIATION) : start])
    word = _LAST_WORD.findall(before.removesuffix(" "))[0]
    if following in ",;:，、" or (match["closers"] and following in "とっ"):
        return None
    is_spaced = match[0][-1].isspace()
    if not is_spaced and stop[-1] not in _UNSPACED_STOPS and not has_unspaced_script(following):
        is_new_word = following.isalpha() and not following.islower()
        return "doubtful" if is_new_word and len(word) > 2 and not before.endswith(" ") else None
    if stop.endswith(("..", "…", ". .")):
        return "doubtful" if following.islower() else "ellipsis"
    is_tokenised = stop == "." and before.endswith(" ")
    if following.islower() and (match["closers"] or not (starts_small or is_tokenised)):
        return "doubtful"
    if stop == "." and _SPACE_ENDED_LETTER.match(word[-1:]):
        return "inner_space"
    return _kind_of_full_stop(word, following) if stop == "." and not match["closers"] else "stop"


def _kind_of_space(match: re.Match[str]) -> Kind | None:
    """The kind of a space, or None if it cannot end a Thai or Lao sentence."""
    text, (start, end) = match.string, match.span()
    before = _SPACE_ENDED_LETTER.search(text, max(0, start - 2), start)
    after = _SPACE_ENDED_LETTER.search(text, end, end + 2)
    if not (before or after) or text.endswith(_BEFORE_MORE, 0, start):
        return None
    if text[end].isdigit() or text[end] in "-(":
        return None
    goes_on = text.startswith(_CONNECTIVES, end)
    return "space" if before and after and not goes_on else "inner_space"


def _kind_of_line_break(match: re.Match[str], is_wrapped: bool) -> Kind:
    """The kind of a line break. In a wrapped text, one with no stop before it means little."""
    text = match.string
    if match[0].count("\n") > 1 or _LIST_ITEM.match(text, match.end()):
        return "paragraph"
    if not match["stop"]:
        return "doubtful" if is_wrapped else "line"
    return (_kind_of_stop(match, False) or "doubtful") if is_wrapped else "paragraph"


def _with_closing_quote(text: str, end: int) -> int:
    """Correct the offset of a sentence's end where a straight quote is beside it.

    Without spaces, or with one on both sides as in tokenised text, such a quote may close this
    sentence or open the next. It closes if an odd number of them come before it.
    """
    if text.startswith('" ', end) and text.count('"', 0, end) % 2 == 1:
        return end + 2
    if text[end - 1] == '"' and text.count('"', 0, end) % 2 == 1:
        return end - 1
    return end


def sentence_ends(text: str) -> list[SentenceEnd]:
    """The places inside a text where a sentence may end. There are letters between any two."""
    if not _SIGN_OF_AN_END.search(text, 0, len(text) - 1):
        return []
    first_letter = _LETTER.search(text)
    if not first_letter:
        return []
    starts_small = first_letter[0].islower()
    is_wrapped = "\n" in text and any(map(str.islower, _BREAK_IN_A_SENTENCE.findall(text)))
    ends: list[SentenceEnd] = []
    first_of_sentence = next_letter = first_letter.start()
    for match in _CANDIDATE.finditer(text):
        if match.start() <= first_of_sentence:
            continue
        if next_letter < match.end():
            if not (letter := _LETTER.search(text, match.end())):
                break
            next_letter = letter.start()
        kind: Kind | None
        if "\n" in match[0]:
            kind = _kind_of_line_break(match, is_wrapped)
        elif match["stop"]:
            kind = _kind_of_stop(match, starts_small)
        else:
            kind = _kind_of_space(match)
        if kind:
            ends.append(SentenceEnd(_with_closing_quote(text, match.end()), kind))
            first_of_sentence = next_letter
    return ends
