import pytest

from mtqe.texts.excerpts import Excerpt, Replacement
from mtqe.texts.spans import Span

TEXT = "One. <b>Open</b> %s now</i>"
# "Open Anna now"
READ = Excerpt.whole(TEXT)[5:].replaced(
    [Replacement(0, 3, ""), Replacement(7, 11, ""), Replacement(12, 14, "Anna"), (18, 22, "")]
)


def test_a_whole_text_keeps_its_offsets():
    whole, span = Excerpt.whole("a text"), Span(2, 6, "major", "addition")
    assert whole.to_original(span) == whole.from_original(span) == span
    assert Excerpt.whole("").to_original(Span(0, 0)) == Span(0, 0)
    assert Excerpt.whole("").from_original(Span(0, 0)) == Span(0, 0)


@pytest.mark.parametrize(
    ("span", "original"), [((0, 4), "Open"), ((6, 8), "%s"), ((0, 13), "Open</b> %s now")]
)
def test_a_span_goes_back_to_the_original(span, original):
    assert READ.text == "Open Anna now"
    found = READ.to_original(Span(*span, "minor", "fluency"))
    assert (TEXT[found.start : found.end], found.severity) == (original, "minor")


@pytest.mark.parametrize(
    ("span", "expected"),
    [
        ((0, 10), (0, 2)),  # It is clipped.
        ((17, 18), (5, 9)),  # A part of a placeholder is all of what stands for it.
        ((0, 4), None),
        ((5, 8), None),  # A tag.
        ((4, 4), None),
        ((5, 5), (0, 0)),
        ((len(TEXT), len(TEXT)), (13, 13)),
    ],
)
def test_a_span_comes_from_the_original(span, expected):
    assert READ.from_original(Span(*span)) == expected


def test_an_excerpt_of_an_excerpt_knows_the_original():
    last = READ[9:].stripped()
    assert (last.text, last.to_original(Span(0, 3))) == ("now", (20, 23))
    assert last.to_original(Span(3, 3)) == (23, 23)
    assert Excerpt.whole("  ").stripped().text == ""
