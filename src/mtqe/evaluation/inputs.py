"""Reading gold labels and predictions, and checking that they are of the same rows and label."""

from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from mtqe import metrics
from mtqe.console import say
from mtqe.data import catalog, reader, spans
from mtqe.data.labels import HIGHER_IS_BETTER, has_tags, marked_in, refuse_totals
from mtqe.data.normalization import composed
from mtqe.errors import UserError
from mtqe.files import fingerprint
from mtqe.formats import plain_suffix
from mtqe.formats.options import (
    LANG_PAIR,
    SEGMENT_ID,
    SPANS,
    TAGS,
    Column,
    ReadOptions,
    label_column,
    plain_name,
)
from mtqe.formats.rows import NotedScore, Row, as_number, value_of
from mtqe.languages import plain_pair

PREDICTION = Column("prediction", ("score", "prediction"))


def known_label(name: str) -> str | None:
    """`z_mean` for `Z Mean`."""
    return Column.named(name).among(HIGHER_IS_BETTER)


def _meaning(row: Row, column: Column) -> tuple[str, bool | None]:
    """Predictions show it only in their notes, or by a name such as `scores.hter`."""
    if isinstance(cell := row.values[0], NotedScore):
        return cell.label, cell.higher_is_better
    name = plain_suffix(row.file)[1:] if column == PREDICTION else row.names[0]
    if known := known_label(name):
        return known, HIGHER_IS_BETTER[known]
    return "" if column == PREDICTION else name, None


@dataclass(frozen=True)
class Assessment:
    name: str
    rows: Sequence[Row]
    numbers: NDArray[np.float64] | None
    options: ReadOptions
    model: str = ""  # The hash and precision of the one that made these, if it is known.
    label: str = ""  # What the numbers measure, if it is known.
    higher_is_better: bool | None = None
    on_scale: bool = True  # Whether predictions are in the gold's units, as far as is known.

    @classmethod
    def read(cls, data: str, column: Column, options: ReadOptions) -> Self:
        rows = list(reader.read_column(data, column, options, also=[*options.pair, TAGS]))
        if rows and rows[0].names == TAGS.names[:1]:
            return cls(data, rows, None, options)
        if column == PREDICTION:  # `score` writes no tags in a table, so any are its input's.
            for row in rows:
                row.cells.pop(TAGS.among(row.cells) or "", None)
        numbers = np.array([as_number(row.values[0], row.place) for row in rows])
        label, higher_is_better = _meaning(rows[0], column) if rows else ("", None)
        return cls(data, rows, numbers, options, label=label, higher_is_better=higher_is_better)

    def texts(self, side: int) -> list[str] | None:
        """The sources or the translations, if it has them."""
        column = self.options.pair[side]
        name = column.among(self.rows[0].cells) if self.rows else None
        has = name and not isinstance(value_of(self.rows[0].cells[name]), dict)
        return [row.get(column) for row in self.rows] if has else None

    def in_order(self, order: Sequence[int]) -> Self:
        numbers = None if self.numbers is None else self.numbers[list(order)]
        return replace(self, rows=[self.rows[at] for at in order], numbers=numbers)

    @property
    def lang_pairs(self) -> list[str]:
        usual = catalog.lang_pair(self.name)
        return [plain_pair(row.get(LANG_PAIR) or usual) for row in self.rows]

    def marks(
        self, at: int, translation: str | None, split: Callable[[str], list[spans.Span]]
    ) -> list[bool] | None:
        """None where the row has none."""
        if translation is None:
            row = self.rows[at]
            return spans.parse_tags(row.get(TAGS), row.place) if has_tags(row) else None
        wrong = marked_in(self.rows[at], translation)
        return None if wrong is None else spans.to_marks(split(translation), wrong)

    @property
    def fingerprint(self) -> str:
        numbers = None if self.numbers is None else self.numbers.tolist()
        marks = [row.get(TAGS) or row.get(SPANS) for row in self.rows]
        return fingerprint([numbers, marks, self.texts(0), self.texts(1)])[:12]


def word_marks(ours: Assessment, gold: Assessment) -> list[NDArray[np.bool_]] | None:
    """For each row, of its words and gaps: our marks, the gold's, and which of those are words."""
    if not any(has_tags(row) or SPANS.among(row.cells) for row in ours.rows):
        return None
    # Spans count the characters of their own copy of the text, whose spaces may differ.
    own, golds, each = ours.texts(1) or gold.texts(1), gold.texts(1) or ours.texts(1), []
    for at, rows in enumerate(zip(ours.rows, gold.rows, strict=True)):
        split = spans.words if SPANS.among(rows[1].cells) else spans.at_spaces
        found = ours.marks(at, own[at] if own else None, split)
        true = gold.marks(at, golds[at] if golds else None, split)
        if true is None:
            continue
        if found is None:
            raise UserError(f"{rows[0].place} has no word tags, or no translation for its spans.")
        if len(found) != len(true) or len(true) % 2 == 0:
            raise UserError(
                f"{rows[0].place} has {len(found)} tags, and the gold has {len(true)}. "
                "Both need one for each word and each gap."
            )
        each.append(np.array([found, true, np.arange(len(true)) % 2 == 1]))
    return each or None


def read_gold(data: str, label: str | None, better: str | None, options: ReadOptions) -> Assessment:
    gold = Assessment.read(data, label_column(label), options)
    if len(gold.rows) < 2:
        raise UserError(f"A correlation needs at least two rows, and {data} has {len(gold.rows)}.")
    sides = [side for side in (gold.texts(0), gold.texts(1)) if side]
    refuse_totals(gold.rows, sides, gold.numbers)
    if better is None:
        return gold
    if gold.higher_is_better not in (None, higher := better == "higher"):
        raise UserError(f"A {better} {gold.label} is not a better one. Leave --better out.")
    return replace(gold, higher_is_better=higher)


def read_predictions(data: str, gold: Assessment) -> Assessment:
    """They are read as `score` writes them, which keeps the names of its input's columns."""
    ours = Assessment.read(data, PREDICTION, ReadOptions(lang_pair=gold.options.lang_pair))
    named = {
        key: name
        for key in ("source_column", "translation_column")
        if (name := getattr(gold.options, key)) is not None
        and ours.rows
        and Column.named(name).among(ours.rows[0].cells)
    }
    return replace(ours, options=ours.options.model_copy(update=named))


def _keys(graded: Assessment, sides: list[int]) -> list[tuple[str, ...]]:
    """Each row's text, less what saving it in another format may change."""
    columns = (
        [composed(" ".join(text.split())) for text in graded.texts(side) or ()] for side in sides
    )
    return list(zip(*columns, strict=True))


def _by_text(ours: Assessment, gold: Assessment, sides: list[int]) -> Assessment:
    """Rows with the same text are paired in the order in which they occur."""
    places: dict[tuple[str, ...], deque[int]] = defaultdict(deque)
    for at, key in enumerate(_keys(ours, sides)):
        places[key].append(at)
    order = []
    for row, key in zip(gold.rows, _keys(gold, sides), strict=True):
        if not places[key]:
            raise UserError(
                f"{ours.name} has no row for the text of {row.place}: {key[-1][:40]!r}."
            )
        order.append(places[key].popleft())
    if 1 not in sides and order != sorted(order):  # One source may have several translations.
        raise UserError(f"{ours.name} is not in the order of {gold.name}. Sort them alike.")
    return ours.in_order(order)


def _with_golds_rows(ours: Assessment, gold: Assessment) -> Assessment:
    if len(ours.rows) != len(gold.rows):
        raise UserError(
            f"{ours.name} has {len(ours.rows):,} scores, "
            f"but {gold.name} has {len(gold.rows):,} rows."
        )
    if sides := [side for side in (0, 1) if ours.texts(side) and gold.texts(side)]:
        return _by_text(ours, gold, sides)
    # A submission's ids may be mere positions, so they can only show that something is wrong.
    own, golds = ([row.get(SEGMENT_ID) for row in one.rows] for one in (ours, gold))
    if own != golds and sorted(own) == sorted(golds):
        raise UserError(
            f"{ours.name} has the ids of {gold.name} in another order. Sort them alike."
        )
    return ours


def require_label(name: str, label: str, gold: Assessment) -> None:
    """For gold whose column the user has not chosen. `label` is what `name` predicts, if known."""
    cells, chosen = gold.rows[0].cells, gold.rows[0].names[0]
    if gold.numbers is None:
        return
    if label and Column.named(label).among(cells) not in (None, chosen):
        raise UserError(
            f"{name} predicts {label}, but {gold.name} has several labels. Add --label."
        )
    if not label and all(Column.named(one).among(cells) for one in HIGHER_IS_BETTER):
        raise UserError(
            f"{gold.name} has both z_mean and hter, and {name} does not say which it predicts. "
            "Add --label."
        )


def _require_direction(ours: Assessment, gold: Assessment) -> None:
    """Scores that run against the gold are of another label, if chance or their range says so."""
    if ours.numbers is None or gold.numbers is None:
        return
    if metrics.sentence_metrics(ours.numbers, gold.numbers)["pearson"] < 0:
        _, highest = metrics.confidence_interval(
            metrics.bootstrap(ours.numbers, gold.numbers)["pearson"]
        )
        like_hter = ours.numbers.min() >= 0 and ours.numbers.max() <= 1
        if highest < 0 or like_hter != (plain_name(gold.label) == "hter"):
            raise UserError(
                f"The scores in {ours.name} fall as the {gold.label} of {gold.name} rises, so they "
                "seem to be of another label. A model that is given with -m is matched to the "
                f"gold's. To compare them as they are, add --label {gold.label}."
            )


def _with_golds_label(ours: Assessment, gold: Assessment) -> Assessment:
    if ours.numbers is None or gold.numbers is None:
        return ours
    opposite = {ours.higher_is_better, gold.higher_is_better} == {True, False}
    both_known = known_label(ours.label) and known_label(gold.label)
    if not (opposite or (both_known and plain_name(ours.label) != plain_name(gold.label))):
        return ours
    turned = ", with the scores negated to point the same way" if opposite else ""
    say(
        f"{ours.name} predicts {ours.label}, and the gold is {gold.label}. "
        f"Only correlations are given{turned}."
    )
    return replace(ours, numbers=-ours.numbers if opposite else ours.numbers, on_scale=False)


def matched(ours: Assessment, gold: Assessment, label_is_chosen: bool) -> Assessment:
    """The predictions in the gold's order, and pointing its way."""
    ours = _with_golds_rows(ours, gold)
    if not label_is_chosen and ours.numbers is not None:
        require_label(ours.name, ours.label, gold)
        if ours.higher_is_better is None and gold.higher_is_better is not None:
            _require_direction(ours, gold)
    return _with_golds_label(ours, gold)
