"""Which words of a translation its post-edit changed, and where it added some."""

from rapidfuzz.distance import Levenshtein

from mtqe.data import spans
from mtqe.data.cells import check_length, number
from mtqe.data.formats.pieces import Row


def changed(translation: str, post_edit: str, *, tokenize: bool = False) -> spans.Spans:
    """As in the WMT tasks, words are aligned ignoring case, and a move counts as a change."""
    split = spans.words if tokenize else spans.at_spaces
    units = split(translation)
    ours = [translation[start:end] for start, end in units]
    theirs = [post_edit[start:end] for start, end in split(post_edit)]
    marks = [False] * (2 * len(units) + 1)
    folded = ([word.lower() for word in side] for side in (ours, theirs))
    for edit in Levenshtein.opcodes(*folded):
        marks[2 * edit.src_start] |= edit.tag == "insert"
        for at in range(edit.src_start, edit.src_end):
            kept = edit.tag == "equal" and ours[at] == theirs[at - edit.src_start + edit.dest_start]
            marks[2 * at + 1] = not kept
    return spans.from_marks(units, marks)


def labelled(row: Row, tokenize: bool) -> dict[str, str]:
    """A row with `mt` and `pe`, and its labels. Tags are too coarse for text with no spaces."""
    from mtqe.data.hter import hter  # sacrebleu is slow to import.

    check_length(*row.values, place=row.place)
    translation, post_edit = row.cells["mt"], row.cells["pe"]
    tokenize = tokenize or any(map(spans.is_unsegmented, (translation, post_edit)))
    wrong = changed(translation, post_edit, tokenize=tokenize)
    return row.cells | {
        "hter": number(hter(translation, post_edit, tokenize=tokenize)),
        "tags": spans.as_tags(translation, wrong),
        "spans": spans.as_text(wrong),
    }
