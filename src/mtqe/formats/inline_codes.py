"""The text of an XLIFF or TMX segment, and the inline codes that stand for markup within it."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

from mtqe.formats.rows import NO_CODES, InlineCode, InlineCodes
from mtqe.formats.xml_units import Element, character, is_deleted, within

_CODES = frozenset({"ph", "bpt", "ept", "it", "ut", "x", "bx", "ex", "sc", "ec"})
_PAIRED_CODES = frozenset({"g", "pc", "hi"})  # These enclose text that is to be translated.
_NAMING_ATTRIBUTES = "id", "startRef", "x", "i", "type"  # A code is shown with the first it has.
_LONGEST_MARKUP = 30  # characters
_WHITE_SPACE = re.compile(r"[ \t\r\n]+")
_LOCKED_ID = re.compile(r"^locked\d+$")  # Trados gives locked text a new id wherever it occurs.
# Phrase writes its codes as text, such as `{1>bold<1}` and `{2}`.
_PHRASE_CODE = re.compile(r"(\{(?:\d+|[biu_^]+)>|<(?:\d+|[biu_^]+)\}|\{(?:\d+|j)\})")

_Identity = tuple[str, str]  # What makes two codes the same: the element's name and its id.


class _Code(NamedTuple):
    """A code among the pieces of a segment. The other pieces are strings of text."""

    spelling: str


_Piece = str | _Code


def _identity(code: Element) -> _Identity:
    return code.name, code.attributes.get("id", "")


def _spelling(code: Element) -> str:
    """A code as its file writes it, with one attribute and the start of the markup that it holds.

    For a code that encloses text, it is the start tag.
    """
    start = f"<{code.name}"
    for name in _NAMING_ATTRIBUTES:
        if name in code.attributes:
            start += f' {name}="{code.attributes[name]}"'
            break
    if code.name in _PAIRED_CODES:
        return f"{start}>"
    markup = " ".join(code.text.split())
    if len(markup) > _LONGEST_MARKUP:
        markup = f"{markup[: _LONGEST_MARKUP - 1]}…"
    return f"{start}>{markup}</{code.name}>" if markup else f"{start}/>"


def _equivalent(code: Element, name: str, source_codes: Mapping[_Identity, Element]) -> str:
    """The text that a code stands for, by its attribute `name` or that of the source's code."""
    in_source = source_codes.get(_identity(code), code)
    text = code.attributes.get(name, in_source.attributes.get(name, ""))
    # Some tools put the markup there, or a template's expression.
    return "" if not text or re.match(r"\s*(<[^\s<]|\$?\{.)", text) else text


def _pieces(node: str | Element, source_codes: Mapping[_Identity, Element]) -> Iterator[_Piece]:
    """Yield a node's text and codes in order. A code is followed by any text that it stands for."""
    if isinstance(node, str):
        yield node
    elif is_deleted(node):
        return
    elif node.name == "cp":
        yield character(node) or ""
    elif node.name in _CODES:
        yield _Code(_spelling(node))
        kinds = (node.attributes.get(name) for name in ("ctype", "type", "subType"))
        if {"lb", "xlf:lb"}.intersection(kinds):
            yield "\n"
        else:
            equivalent = _equivalent(node, "equiv-text", source_codes)
            yield equivalent or _equivalent(node, "equiv", source_codes)
    else:
        if node.name in _PAIRED_CODES:
            yield _Code(_spelling(node))
            yield _equivalent(node, "equivStart", source_codes)
        for child in node.content:
            yield from _pieces(child, source_codes)
        if node.name in _PAIRED_CODES:
            yield _equivalent(node, "equivEnd", source_codes)
            yield _Code(f"</{node.name}>")


def _merged(pieces: Iterable[_Piece]) -> Iterator[_Piece]:
    """The pieces, with adjacent strings joined."""
    for is_text, group in groupby(pieces, lambda piece: isinstance(piece, str)):
        if is_text:
            yield "".join(map(str, group))
        else:
            yield from group


def _collapsed(pieces: Iterable[_Piece]) -> list[_Piece]:
    """The pieces with each run of white space as one space, and none at the ends of the text."""
    collapsed: list[_Piece] = []
    last_text: int | None = None  # The index of the last string that is not empty.
    for piece in pieces:
        if isinstance(piece, str):
            piece = _WHITE_SPACE.sub(" ", piece)
            if last_text is None or str(collapsed[last_text]).endswith(" "):
                piece = piece.lstrip(" ")
            if piece:
                last_text = len(collapsed)
        collapsed.append(piece)
    if last_text is not None:
        collapsed[last_text] = str(collapsed[last_text]).rstrip(" ")
    return collapsed


def _with_phrase_codes(pieces: Iterable[_Piece]) -> Iterator[_Piece]:
    for piece in pieces:
        if isinstance(piece, _Code):
            yield piece
            continue
        for index, part in enumerate(_PHRASE_CODE.split(piece)):
            yield _Code(part) if index % 2 else part


class Side(NamedTuple):
    """A segment's source or target: its text without codes, and the codes with their offsets."""

    text: str
    codes: tuple[InlineCode, ...] = ()


def side_of(
    element: Element | None,
    source: Element | None = None,
    collapses_spaces: bool = False,
    is_from_phrase: bool = False,
) -> Side:
    """Read a source or a target. Often only a target's `source` says what a code stands for."""
    if element is None:
        return Side("")
    pieces: Iterable[_Piece]
    pieces = _merged(_pieces(element, {_identity(code): code for code in within(source)}))
    if collapses_spaces:
        pieces = _collapsed(pieces)
    if is_from_phrase:
        pieces = _with_phrase_codes(pieces)
    texts, codes, length = [], [], 0
    for piece in pieces:
        if isinstance(piece, str):
            texts.append(piece)
            length += len(piece)
        else:
            codes.append(InlineCode(length, piece.spelling))
    return Side("".join(texts), tuple(codes))


_Listed = Sequence[tuple[_Identity, str]]  # Each code's identity and spelling.


def _listed(element: Element | None, side: Side) -> _Listed:
    listed = []
    for node in within(element):
        if node.name in _CODES or node.name in _PAIRED_CODES:
            name, code_id = _identity(node)
            listed.append(((name, _LOCKED_ID.sub("locked", code_id)), _spelling(node)))
    for code in side.codes:
        if _PHRASE_CODE.fullmatch(code.spelling):
            listed.append((("", code.spelling), code.spelling))
    return listed


def _surplus(ours: _Listed, theirs: _Listed) -> tuple[str, ...]:
    """The spellings of the codes that `ours` has more often than `theirs`."""
    if ours == theirs:  # As in most rows.
        return ()
    excess = Counter(identity for identity, _ in ours) - Counter(identity for identity, _ in theirs)
    surplus = []
    # TMX's codes have no ids, so those that the other side spells alike are named last.
    alike = set(theirs)
    for identity, spelling in sorted(ours, key=alike.__contains__):
        if excess[identity] > 0:
            excess[identity] -= 1
            surplus.append(spelling)
    return tuple(surplus)


def compared(
    source: Element | None, target: Element | None, source_side: Side, target_side: Side
) -> InlineCodes:
    """The codes of a segment's two sides, and those that only one has, in whatever order."""
    if not (source_side.codes or target_side.codes):
        return NO_CODES
    ours, theirs = _listed(source, source_side), _listed(target, target_side)
    lost, added = _surplus(ours, theirs), _surplus(theirs, ours)
    return InlineCodes(source_side.codes, target_side.codes, lost, added)
