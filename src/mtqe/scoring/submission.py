"""A submission to WMT20: a line for each row, with its language pair, method, id and score."""

from collections.abc import Iterable, Iterator

from mtqe.console import say
from mtqe.errors import UserError
from mtqe.estimate import Estimate
from mtqe.formats.options import LANG_PAIR, SEGMENT_ID
from mtqe.formats.rows import Row, number
from mtqe.languages import plain_pair


def _field(text: str) -> str:
    """The text with underscores for its white space, which separates a line's fields."""
    return "_".join(text.split())


def lines(
    rows: Iterable[tuple[Row, Estimate]], lang_pair: str | None, method: str
) -> Iterator[str]:
    """The submission's lines. Rows keep their own ids unless those repeat in a language pair."""
    keys, scores = [], []
    for position, (row, estimate) in enumerate(rows):
        if not (languages := plain_pair(row.get(LANG_PAIR) or lang_pair)):
            raise UserError("A submission to WMT20 names its language pair. Add --lang-pair.")
        keys.append((_field(languages), _field(row.get(SEGMENT_ID)) or str(position)))
        scores.append(estimate.score)
    if len(set(keys)) < len(keys):
        say("The rows' ids repeat, as with several systems, so the rows are numbered from 0.")
        keys = [(languages, str(position)) for position, (languages, _) in enumerate(keys)]
    for (languages, segment), score in zip(keys, scores, strict=True):
        yield "\t".join([languages, _field(method), segment, number(score)])
