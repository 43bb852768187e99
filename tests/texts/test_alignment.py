import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mtqe.datasets import reader
from mtqe.texts.alignment import halves, matching_ends
from mtqe.texts.segment import Segment

SOURCE = [
    "The council met on Monday, and talked for a very long time about the new bridge. ",
    "Nothing was decided. ",
    "It will meet again in 2031, when the report of the engineers has been written and read. ",
    "Why so late? ",
    "Nobody at the town hall would say, although we asked them several times.",
]
TRANSLATION = [
    "Der Rat tagte am Montag. Er sprach sehr lange über die neue Brücke, die gebaut wird. ",
    "Nichts wurde entschieden. ",
    "Er tagt wieder im Jahr 2031, wenn der Bericht der Ingenieure geschrieben und gelesen ist. ",
    "Warum so spät? ",
    "Niemand im Rathaus wollte es sagen, obwohl wir dort mehrere Male nachgefragt haben.",
]


def halved(texts):
    return [half.texts for half in halves(Segment(*texts))]


def ends(sentences):
    return np.cumsum(list(map(len, sentences)))[:-1].tolist()


def test_a_sentence_that_became_two_is_kept_together():
    pair = "".join(SOURCE), "".join(TRANSLATION)
    assert matching_ends(Segment(*pair)) == list(zip(ends(SOURCE), ends(TRANSLATION), strict=True))


def test_sentences_after_a_lost_one_still_match():
    pair = "".join(SOURCE), "".join(TRANSLATION[:1] + TRANSLATION[2:])
    first, second = halved(pair)
    assert ("2031" in first[0]) == ("2031" in first[1])
    assert ("?" in second[0]) and ("?" in second[1])


@given(
    st.lists(st.sampled_from(["a", "B", ". ", "。", "\n", " ", "7", '"']), max_size=300), st.data()
)
def test_halves_lose_no_text_and_are_both_shorter(pieces, data):
    pair = (
        "".join(pieces),
        "".join(data.draw(st.permutations(pieces))[: data.draw(st.integers(0, 300))]),
    )
    first, second = halved(pair)
    assert (first[0] + second[0], first[1] + second[1]) == pair
    assert max(map(len, pair)) < 2 or pair not in (first, second)


@pytest.mark.parametrize("counts", [(1, 3000), (3000, 1), (3000, 100), (700, 700)])
def test_any_numbers_of_sentences_can_be_aligned(counts):
    first, second = halved(("A. " * counts[0], "B. " * counts[1]))
    assert 0.3 < sum(map(len, first)) / (3 * sum(counts)) < 0.7 and all(second)


@pytest.mark.real_data
@pytest.mark.parametrize("pair", ["en-de", "en-zh", "en-hi"])
def test_real_documents_are_cut_where_their_lines_match(pair):
    lines = list(reader.Corpus(data=f"ntrex/{pair}/all").pairs())[:600]
    matching = []
    for start in range(0, len(lines), 15):
        sides = [[f"{line[side]} " for line in lines[start : start + 15]] for side in (0, 1)]
        first, _ = halved(("".join(sides[0]), "".join(sides[1])))
        lines_before = [
            np.searchsorted(ends(s), len(cut), "right") for s, cut in zip(sides, first, strict=True)
        ]
        matching.append(lines_before[0] == lines_before[1])
    assert np.mean(matching) >= 0.95
