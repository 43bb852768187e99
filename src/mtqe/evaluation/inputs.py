"""Reading gold labels and predictions, and matching them by row and by label."""

import json
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from mtqe import metrics
from mtqe.checks.rows import RowChecker
from mtqe.console import Progress, say
from mtqe.datasets import catalog, reader
from mtqe.errors import UserError
from mtqe.estimate import Estimate
from mtqe.files import fingerprint
from mtqe.formats import plain_suffix
from mtqe.formats.options import (
    LANG_PAIR,
    POST_EDIT,
    SEGMENT_ID,
    SPANS,
    SYSTEM,
    TAGS,
    Column,
    ReadOptions,
    label_column,
    plain_name,
)
from mtqe.formats.rows import Record, Row, parse_number, value_of
from mtqe.labels.labelled import (
    error_spans_of,
    has_spans,
    has_tags,
    major_errors_of,
    parse_label,
    refuse_totals,
    with_labels,
)
from mtqe.labels.scale import HIGHER_IS_BETTER, exceeds_scale
from mtqe.languages import plain_pair
from mtqe.metrics import Floats
from mtqe.opening import open_model
from mtqe.scoring.postprocess import uncalibrated
from mtqe.scoring.scorer import score_records
from mtqe.texts import spans
from mtqe.texts.normalization import nfc

_PREDICTION = Column("prediction", ("score", "prediction"))
_RISK = Column.named("risk")
_MOST_OUTSIDE = 0.25  # With more of the scores outside the labels' range, the scales differ.


def _known_label(name: str) -> str | None:
    """The standard spelling of a label that mtqe knows, such as `z_mean` for `Z Mean`."""
    return Column.named(name).among(HIGHER_IS_BETTER)


def _label_and_direction(row: Row, column: Column) -> tuple[str, bool | None]:
    """What a column measures. Predictions say so only in notes, or by a name like `scores.hter`."""
    if row.score_note and row.names[0] == "score":
        return row.score_note.label, row.score_note.higher_is_better
    name = plain_suffix(row.file)[1:] if column == _PREDICTION else row.names[0]
    if known := _known_label(name):
        return known, HIGHER_IS_BETTER[known]
    return "" if column == _PREDICTION else name, None


@dataclass(frozen=True)
class Annotations:
    """The gold labels, or one system's predictions: sentence scores, word tags or both."""

    name: str
    rows: Sequence[Row]
    numbers: NDArray[np.float64] | None
    options: ReadOptions
    model: str = ""  # The hash and precision of the model that made the predictions, if known.
    label: str = ""  # What the numbers measure, if it is known.
    higher_is_better: bool | None = None
    on_scale: bool = True  # Whether predictions are in the gold's units, as far as is known.

    @classmethod
    def read(cls, data: str, column: Column, options: ReadOptions) -> Self:
        read = reader.read_column(data, column, options, also=[*options.pair, TAGS])
        rows = list(with_labels(read, options.pair[1], column))
        if rows and rows[0].names == TAGS.names[:1]:
            return cls(data, rows, None, options)
        if column == _PREDICTION:  # `score` writes no tags in a table, so any are its input's.
            for row in rows:
                row.cells.pop(TAGS.among(row.cells) or "", None)
        numbers = np.array([parse_label(row.values[0], row.location) for row in rows])
        label, higher_is_better = _label_and_direction(rows[0], column) if rows else ("", None)
        return cls(data, rows, numbers, options, label=label, higher_is_better=higher_is_better)

    def texts(self, side: int) -> list[str] | None:
        """The sources (side 0) or the translations (side 1), or None if the rows lack them."""
        column = self.options.pair[side]
        name = column.among(self.rows[0].cells) if self.rows else None
        has_text = name and not isinstance(value_of(self.rows[0].cells[name]), dict)
        return [row.get(column) for row in self.rows] if has_text else None

    @property
    def default_lang_pair(self) -> str | None:
        return catalog.lang_pair(self.name) or self.options.lang_pair

    @property
    def lang_pairs(self) -> list[str]:
        default = self.default_lang_pair
        return [plain_pair(row.get(LANG_PAIR) or default) for row in self.rows]

    def error_spans(self, texts: Sequence[str] | None) -> list[spans.Spans | None]:
        """Each row's error spans in its translation, or in `texts` if it has none."""
        if not (texts := self.texts(1) or texts):
            return [None] * len(self.rows)
        return list(map(error_spans_of, self.rows, texts))

    def sources(self, system: "Annotations") -> list[str]:
        """Each row's source, as these labels or else the predictions give it, or empty strings."""
        return self.texts(0) or system.texts(0) or [""] * len(self.rows)

    def as_gold(self, system: "Annotations") -> metrics.Gold:
        """These labels for the metrics. Either side may give the sources and the systems."""
        assert self.numbers is not None
        systems = [
            one.get(SYSTEM) or other.get(SYSTEM)
            for one, other in zip(self.rows, system.rows, strict=True)
        ]
        majors = major_errors_of(self.rows, self.error_spans(system.texts(1)))
        return metrics.Gold.of(self.numbers, self.sources(system), systems, majors)

    def span_counts(self, gold: "Annotations") -> NDArray[np.float64] | None:
        """How far these spans overlap the gold's, if both have any."""
        ours, theirs = self.texts(1) or gold.texts(1), gold.texts(1) or self.texts(1)
        if not (ours and theirs and self.has_word_labels and gold.has_word_labels):
            return None
        return spans.overlap_table(self.error_spans(ours), gold.error_spans(theirs), ours, theirs)

    @property
    def has_word_labels(self) -> bool:
        return any(has_tags(row) or has_spans(row) for row in self.rows)

    @property
    def risks(self) -> NDArray[np.float64] | None:
        if not all(row.get(_RISK) for row in self.rows):
            return None
        return np.array([parse_number(row.get(_RISK), row.location) for row in self.rows])

    def marks(
        self, index: int, translation: str | None, split: Callable[[str], list[spans.Offsets]]
    ) -> list[bool] | None:
        """Whether each word and gap of a row is an error, or None if it has no tags or spans."""
        if translation is None:
            row = self.rows[index]
            return spans.parse_tags(row.get(TAGS), row.location) if has_tags(row) else None
        error_spans = error_spans_of(self.rows[index], translation)
        return None if error_spans is None else spans.to_marks(split(translation), error_spans)

    @property
    def fingerprint(self) -> str:
        numbers = None if self.numbers is None else self.numbers.tolist()
        marks = [row.get(TAGS) or row.get(SPANS) for row in self.rows]
        return fingerprint([numbers, marks, self.texts(0), self.texts(1)])[:12]


def word_marks(system: Annotations, gold: Annotations) -> dict[int, NDArray[np.bool_]] | None:
    """By tagged row's index, three masks over its words and gaps: predicted, gold and is-word."""
    if not system.has_word_labels:
        return None
    # Spans count the characters of their own copy of the text, whose spaces may differ.
    system_texts = system.texts(1) or gold.texts(1)
    gold_texts = gold.texts(1) or system.texts(1)
    masks = {}
    for index, rows in enumerate(zip(system.rows, gold.rows, strict=True)):
        split = spans.words if has_spans(rows[1]) else spans.whitespace_words
        predicted = system.marks(index, system_texts[index] if system_texts else None, split)
        expected = gold.marks(index, gold_texts[index] if gold_texts else None, split)
        if expected is None:
            continue
        if predicted is None:
            raise UserError(
                f"{rows[0].location} has no word tags, or no translation for its spans."
            )
        if len(predicted) != len(expected) or len(expected) % 2 == 0:
            raise UserError(
                f"{rows[0].location} has {len(predicted)} tags, and the gold has {len(expected)}. "
                "Both need one for each word and each gap."
            )
        masks[index] = np.array([predicted, expected, np.arange(len(expected)) % 2 == 1])
    return masks or None


def read_gold(
    data: str, label: str | None, better: str | None, options: ReadOptions
) -> Annotations:
    gold = Annotations.read(data, label_column(label), options)
    if len(gold.rows) < 2:
        raise UserError(f"A correlation needs at least two rows, and {data} has {len(gold.rows)}.")
    sides = [side for side in (gold.texts(0), gold.texts(1)) if side]
    refuse_totals(gold.rows, sides, gold.numbers)
    if better is None:
        return gold
    if gold.higher_is_better not in (None, higher := better == "higher"):
        raise UserError(f"A {better} {gold.label} is not a better one. Leave --better out.")
    return replace(gold, higher_is_better=higher)


def read_predictions(data: str, gold: Annotations) -> Annotations:
    """Read predictions as `score` writes them, with the text columns named as in the gold."""
    system = Annotations.read(data, _PREDICTION, ReadOptions(lang_pair=gold.options.lang_pair))
    text_columns = {
        key: name
        for key in ("source_column", "translation_column")
        if (name := getattr(gold.options, key)) is not None
        and system.rows
        and Column.named(name).among(system.rows[0].cells)
    }
    return replace(system, options=system.options.model_copy(update=text_columns))


def _text_keys(dataset: Annotations, sides: list[int]) -> list[tuple[str, ...]]:
    """Each row's text, normalized so that saving it in another format does not change it."""
    columns = (
        [nfc(" ".join(text.split())) for text in dataset.texts(side) or ()] for side in sides
    )
    return list(zip(*columns, strict=True))


def _align_by_text(system: Annotations, gold: Annotations, sides: list[int]) -> Annotations:
    """Put the predictions in the gold's order. Rows with equal text pair up as they occur."""
    indices: dict[tuple[str, ...], deque[int]] = defaultdict(deque)
    for index, key in enumerate(_text_keys(system, sides)):
        indices[key].append(index)
    order = []
    for row, key in zip(gold.rows, _text_keys(gold, sides), strict=True):
        if not indices[key]:
            raise UserError(
                f"{system.name} has no row for the text of {row.location}: {key[-1][:40]!r}."
            )
        order.append(indices[key].popleft())
    if 1 not in sides and order != sorted(order):  # One source may have several translations.
        raise UserError(f"{system.name} is not in the order of {gold.name}. Sort them alike.")
    numbers = None if system.numbers is None else system.numbers[order]
    return replace(system, rows=[system.rows[index] for index in order], numbers=numbers)


def _align_rows(system: Annotations, gold: Annotations) -> Annotations:
    sides = [side for side in (0, 1) if system.texts(side) and gold.texts(side)]
    # A file that is back from review has labels for only some of the rows that were scored.
    may_lack_rows = 1 in sides and gold.rows[0].has(POST_EDIT)
    if len(system.rows) != len(gold.rows) and not may_lack_rows:
        raise UserError(
            f"{system.name} has {len(system.rows):,} scores, "
            f"but {gold.name} has {len(gold.rows):,} rows."
        )
    if sides:
        return _align_by_text(system, gold, sides)
    # A submission's ids may be mere positions, so they can only show that something is wrong.
    system_ids, gold_ids = ([row.get(SEGMENT_ID) for row in one.rows] for one in (system, gold))
    if system_ids != gold_ids and sorted(system_ids) == sorted(gold_ids):
        raise UserError(
            f"{system.name} has the ids of {gold.name} in another order. Sort them alike."
        )
    return system


def _require_label(name: str, label: str, gold: Annotations) -> None:
    """Ask for --label if the gold column is ambiguous. `label` is what `name` predicts, or ''."""
    cells, chosen = gold.rows[0].cells, gold.rows[0].names[0]
    if gold.numbers is None:
        return
    if label and Column.named(label).among(cells) not in (None, chosen):
        raise UserError(
            f"{name} predicts {label}, but {gold.name} has several labels. Add --label."
        )
    if not label and all(Column.named(one).among(cells) for one in ("z_mean", "hter")):
        raise UserError(
            f"{gold.name} has both z_mean and hter, and {name} does not say which it predicts. "
            "Add --label."
        )


def _require_direction(system: Annotations, gold: Annotations) -> None:
    """Refuse scores that fall as the gold rises, if that is significant or their range is off."""
    if system.numbers is None or gold.numbers is None:
        return
    if metrics.sentence_metrics(system.numbers, gold.numbers)["pearson"] < 0:
        resampled = metrics.bootstrap(system.numbers, gold.numbers)["pearson"]
        _, highest = metrics.confidence_interval(resampled)
        like_hter = system.numbers.min() >= 0 and system.numbers.max() <= 1
        if highest < 0 or like_hter != (plain_name(gold.label) == "hter"):
            raise UserError(
                f"The scores in {system.name} fall as the {gold.label} of {gold.name} rises, so "
                "they seem to be of another label. A model that is given with -m is matched to "
                f"the gold's. To compare them as they are, add --label {gold.label}."
            )


def _seem_on_one_scale(scores: Floats, labels: Floats, predicted_label: str) -> bool:
    """Whether the labels have the scores' sign and size, and most scores lie in their range."""
    if exceeds_scale(labels, scores, predicted_label):
        return False
    if not np.ptp(labels):
        return True
    # A few labels show only a part of their scale's range.
    slack = np.ptp(labels) * max(0.1, 8 / len(labels))
    scores = np.unique(scores)  # All the rows that are no translation have the one worst score.
    is_outside = (scores < labels.min() - slack) | (scores > labels.max() + slack)
    return bool(is_outside.mean() <= _MOST_OUTSIDE)


def _name_of_scale(label: str) -> str:
    """A label's name for comparison, or an empty string if any label might be called that."""
    return "" if plain_name(label) in ("score", "label") else plain_name(label)


def matched(system: Annotations, gold: Annotations, label_is_chosen: bool) -> Annotations:
    """The predictions in the gold's row order and direction."""
    system = _align_rows(system, gold)
    if system.numbers is None or gold.numbers is None:
        return system
    if not label_is_chosen:
        _require_label(system.name, system.label, gold)
        if system.higher_is_better is None and gold.higher_is_better is not None:
            _require_direction(system, gold)

    # Predictions of another label are off the gold's scale, and are negated if it is opposite.
    opposite = {system.higher_is_better, gold.higher_is_better} == {True, False}
    ours, theirs = _name_of_scale(system.label), _name_of_scale(gold.label)
    if opposite or (ours and theirs and ours != theirs):
        negated = ", with the scores negated to point the same way" if opposite else ""
        say(
            f"{system.name} predicts {system.label}, and the gold is {gold.label}. "
            f"Only correlations are given{negated}."
        )
        scores = -system.numbers if opposite else system.numbers
        return replace(system, numbers=scores, on_scale=False)
    if not _seem_on_one_scale(system.numbers, gold.numbers, system.label):
        say(
            f"The scores of {system.name} are from {system.numbers.min():.3g} to "
            f"{system.numbers.max():.3g}, and the gold is from {gold.numbers.min():.3g} to "
            f"{gold.numbers.max():.3g}. Those are different scales, so only correlations are given."
        )
        return replace(system, on_scale=False)
    return system


def _cells(estimate: Estimate) -> dict[str, str]:
    cells = {} if estimate.risk is None else {"risk": str(estimate.risk)}
    if estimate.spans is not None:
        cells["spans"] = json.dumps(spans.as_objects(estimate.spans))
    return cells


class _GoldTexts:
    """The gold's sources and translations, as the rows that `mtqe score` would read."""

    is_stream = False

    def __init__(self, gold: Annotations, sources: list[str], translations: list[str]) -> None:
        self.lang_pair = gold.default_lang_pair
        self._rows = [
            row._replace(
                names=("src", "mt"),
                cells={"src": source, "mt": translation, "lang_pair": row.get(LANG_PAIR)},
            )
            for row, source, translation in zip(gold.rows, sources, translations, strict=True)
        ]

    def read_again(self) -> Iterator[Record]:
        return (Record("", [row]) for row in self._rows)


def scored_by(model: str, gold: Annotations, label: str | None) -> Annotations:
    """Score the gold's text with a model, and return that as a system's predictions."""
    from mtqe.scoring.torch_backend import TorchBackend  # Files alone are compared without torch.

    sources, translations = gold.texts(0), gold.texts(1)
    if not (sources and translations):
        raise UserError(f"{gold.name} has no sources and translations for {model} to score.")
    folder = open_model(model)
    backend = TorchBackend(model, folder, "auto", "auto")
    higher_is_better = backend.info.label.higher_is_better
    model_label = "" if higher_is_better is None else backend.info.label.name
    if not label:
        _require_label(model, model_label, gold)  # Fail before the slow scoring.
    texts = _GoldTexts(gold, sources, translations)
    with Progress(f"Scoring with {model}", len(sources)) as progress:
        scored = score_records(
            texts.read_again(), uncalibrated(backend), RowChecker(texts), False, progress.update
        )
        estimates = [estimate for _, (estimate,) in scored]
    rows = [row._replace(cells=_cells(one)) for row, one in zip(gold.rows, estimates, strict=True)]
    scores = np.array([one.score for one in estimates])
    model_id = f"{folder.content_hash[:12]}/{backend.info.precision}"
    return Annotations(model, rows, scores, gold.options, model_id, model_label, higher_is_better)
