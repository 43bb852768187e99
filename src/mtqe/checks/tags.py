"""Comparing the HTML, XML and BBCode tags of two texts."""

from collections import Counter
from typing import NamedTuple

from mtqe.checks.differences import lacks_and_adds
from mtqe.formats.rule_names import Confidence, Reason
from mtqe.texts import markup

# These only change how text looks. Any other element is a link, or is filled in by the program.
_STYLES = {"b", "i", "u", "s", "em", "strong", "q", "code", "tt", "kbd", "small", "big", "sub"}
_STYLES |= {"sup", "span", "font", "color", "abbr", "bdi", "br", "p", "li"}
_NEED_NO_CLOSING = {"br", "p", "li"}


class _Tag(NamedTuple):
    name: str
    closes: bool
    spelling: str


def _tags(text: str, closed: set[str]) -> list[_Tag]:
    """The text's tags. `closed` has the names that either text of the pair closes."""
    return [
        _Tag(
            name=(match["name"] or match["bb_name"]).lower(),
            closes=bool(match["closing"] or match["bb_closing"]),
            spelling=match[0],
        )
        for match in markup.TAG.finditer(text)
        if markup.is_tag(match, closed)
    ]


def _unmatched(tags: list[_Tag], others: list[_Tag]) -> list[_Tag]:
    """The tags that `others` have fewer of, whatever their attributes."""
    available = Counter((tag.name, tag.closes) for tag in others)
    unmatched = []
    for tag in tags:
        available[tag.name, tag.closes] -= 1
        if available[tag.name, tag.closes] < 0:
            unmatched.append(tag)
    return unmatched


def _is_nested(tags: list[_Tag], paired: set[str]) -> bool:
    """Whether each element that is named in `paired` is closed, and in the right order."""
    opened = []
    for tag in tags:
        if tag.name not in paired:
            continue
        if not tag.closes:
            opened.append(tag.name)
        elif not opened or opened.pop() != tag.name:
            return False
    return not opened


def difference(source: str, translation: str) -> Reason | None:
    """How the translation's tags differ from the source's, if they do.

    Broken markup and a lost link are sure. A translator may drop a style, or add one.
    """
    if not (markup.TAG.search(source) or markup.TAG.search(translation)):
        return None
    closed = markup.closed_in(source, translation)
    source_tags, target_tags = _tags(source, closed), _tags(translation, closed)
    lost, added = _unmatched(source_tags, target_tags), _unmatched(target_tags, source_tags)
    paired = (closed | {tag.name for tag in added if tag.name in _STYLES}) - _NEED_NO_CLOSING
    is_broken = _is_nested(source_tags, paired) and not _is_nested(target_tags, paired)
    if not (lost or added):
        return Reason("its tags are not nested") if is_broken else None
    # A text needs no `</p>`, and may have fewer line breaks or paragraphs.
    optional = _NEED_NO_CLOSING.intersection(tag.name for tag in target_tags)
    confidence: Confidence = "medium"
    if is_broken or any(tag.name not in _STYLES for tag in lost):
        confidence = "high"
    elif all(tag.name in _STYLES for tag in added) and all(tag.name in optional for tag in lost):
        confidence = "low"
    text = lacks_and_adds((tag.spelling for tag in lost), (tag.spelling for tag in added))
    return Reason(text, confidence)
