"""`mtqe score`: write the estimates as a table, notes, tags or a WMT submission, and a report."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

from mtqe import formats, pages
from mtqe.checks.glossary import Glossary
from mtqe.checks.rows import RowChecker
from mtqe.data import spans
from mtqe.data.job_input import Input
from mtqe.data.labels import Label
from mtqe.errors import UserError
from mtqe.formats import format_of
from mtqe.formats.options import LANG_PAIR, POST_EDIT, SEGMENT_ID, Column
from mtqe.formats.rows import MarkedCell, Row, TypedCell, number, with_added_cells
from mtqe.formats.text import require_outputs, write_lines, write_raw
from mtqe.languages import plain_pair
from mtqe.pages.review import ReviewPage
from mtqe.scoring import ranking
from mtqe.scoring.backend import Backend, ModelInfo
from mtqe.scoring.choices import Direction, Format, Marking
from mtqe.scoring.estimate import Estimate
from mtqe.scoring.files import scoring_run
from mtqe.scoring.postprocess import uncalibrated
from mtqe.scoring.reasons import assessed
from mtqe.scoring.scorer import Scored

# Input columns with these names are always renamed. Otherwise gold spans or an earlier model's
# decisions could be mistaken for this model's output.
_RESERVED_COLUMNS = ("spans", "severities", "risk", "decision")


def _by_row(scored: Iterable[Scored]) -> Iterator[tuple[Row, Estimate]]:
    return (row for record, estimates in scored for row in zip(record.rows, estimates, strict=True))


def _cells(row: Row, estimate: Estimate, heads: Sequence[str]) -> dict[str, str]:
    cells: dict[str, str] = {"score": number(estimate.score)}
    cells["flags"] = TypedCell.of(estimate.flags, " ".join(estimate.flags))
    if estimate.interval:
        low, high = map(number, estimate.interval)
        cells["interval"] = TypedCell.of([low.value, high.value], f"[{low}, {high}]")
    if estimate.decision:
        cells["decision"] = estimate.decision
    if estimate.spans is not None:
        text = row.values[1]
        objects = zip(estimate.spans, spans.as_objects(estimate.spans), strict=True)
        with_texts = [fields | {"text": text[slice(*span)]} for span, fields in objects]
        cells["spans"] = TypedCell.of(with_texts, spans.as_text(estimate.spans))
    if estimate.risk is not None:
        cells["risk"] = number(estimate.risk)
    if "severity" in heads:
        severities = spans.severities_as_text(estimate.spans or ())
        cells["severities"] = TypedCell.of(severities.split(), severities)
    return cells


def _int_cell(value: int) -> TypedCell:
    return TypedCell.of(value, str(value))


@dataclass
class _Group:
    total: float = 0
    rows: int = 0
    flagged: int = 0


def _means(scored: Iterable[Scored], by: Sequence[str], sign: int) -> Iterator[dict[str, str]]:
    """Each group's mean score, in order of first occurrence. A nonzero `sign` adds ranks."""
    groups: dict[tuple[str, ...], _Group] = defaultdict(_Group)
    for row, estimate in _by_row(scored):
        names = [Column.named(name).among(row.cells) or "" for name in by]
        if not all(names):
            raise UserError(
                f"{row.location} has no '{by[names.index('')]}' to take means by. "
                f"It has: {', '.join(row.cells)}."
            )
        group = groups[tuple(row.cells[name] for name in names)]
        group.total += estimate.score
        group.rows += 1
        group.flagged += bool(estimate.flags)
    means = [group.total / group.rows for group in groups.values()]
    ranks = ranking.ranks([ranking.signed_score(mean, sign) for mean in means])
    for (key, group), mean, rank in zip(groups.items(), means, ranks, strict=True):
        counts = {"rows": group.rows, "flagged": group.flagged} | ({"rank": rank} if sign else {})
        added: dict[str, str] = {name: _int_cell(count) for name, count in counts.items()}
        yield with_added_cells(
            dict(zip(by, key, strict=True)), {"score": number(mean), **added}, _RESERVED_COLUMNS
        )


def _submission(scored: Iterable[Scored], lang_pair: str | None, method: str) -> Iterator[str]:
    """Lines in WMT20's format: the language pair, the method, the segment's id and its score."""
    for position, (row, estimate) in enumerate(_by_row(scored)):
        if not (languages := plain_pair(row.get(LANG_PAIR) or lang_pair)):
            raise UserError("A submission to WMT20 names its language pair. Add --lang-pair.")
        fields = languages, method, row.get(SEGMENT_ID) or str(position)
        yield "\t".join([*("_".join(field.split()) for field in fields), number(estimate.score)])


def _note(row: Row, estimate: Estimate, label: Label) -> str:
    text = row.values[1]
    error_texts = [
        " ".join(text[slice(*span)].split()) + (f" ({span.severity})" if span.severity else "")
        for span in estimate.spans or ()
        if span.start < span.end
    ]
    to_check = f"check: {' | '.join(error_texts)}" if error_texts else ""
    risk = "" if estimate.risk is None else f"risk {number(estimate.risk)}"
    parts = f"score {number(estimate.score)} ({label.meaning})", risk, ", ".join(estimate.flags)
    return "; ".join(filter(None, [*parts, estimate.decision, to_check]))


@dataclass(frozen=True)
class ScoreJob:
    """The arguments of `mtqe score`, which are checked before the model is loaded."""

    input: Input
    output: Path | None
    requested_format: Format | None
    rank: bool
    mean_by: Sequence[str]
    better: Direction | None
    method: str
    report: Path | None
    glossary: Glossary | None = None
    for_review: bool = False
    mark: Marking | None = None

    def __post_init__(self) -> None:
        in_place = self.input.is_replaced_by(self.output) and self._loses_nothing()
        require_outputs([self.output], [] if in_place else self.input.paths)
        require_outputs([self.report], [*self.input.paths, *filter(None, [self.output])])
        if self.form == "notes" and (
            self.input.form not in formats.BILINGUAL_FORMATS
            or format_of(self.output) not in (None, self.input.form)
        ):
            raise UserError(
                "Notes go into a copy of an XLIFF, TMX or PO input, so the output must be of the "
                "input's kind. Otherwise write a table, such as scores.tsv."
            )
        if (self.rank or self.mean_by) and self.form not in formats.TABLE_FORMATS:
            raise UserError("Ranks and means are written as a table, such as with --format tsv.")
        can_mark = self.form in formats.TABLE_FORMATS or (
            self.form == "notes" and self.input.form != "tmx"
        )
        if self.for_review and (self.mean_by or not can_mark):
            raise UserError(
                "--for-review needs an output of rows: XLIFF, PO or a table, such as xlsx."
            )
        if self.glossary and not self._uses_flags:
            raise UserError("--glossary raises a flag, which that output lacks. Add --format tsv.")
        if self.form in formats.BINARY_TABLES and not self.output:
            raise UserError(f"That format needs a file. Add -o scores.{self.form}.")

    def _loses_nothing(self) -> bool:
        """Whether overwriting the input keeps its title, separator, encoding and line ends."""
        if self.mean_by or self.form not in ("notes", self.input.form):
            return False
        return self.form == "notes" or self.input.is_as_written()

    @property
    def form(self) -> str:
        implied = format_of(self.output)
        if self.requested_format:
            return self.requested_format
        if implied:
            return "notes" if implied in formats.BILINGUAL_FORMATS else str(implied)
        if self.input.form in ("csv", "jsonl"):
            return self.input.form
        return "tsv" if self.input.form or self.rank or self.mean_by else "scores"

    @property
    def _uses_flags(self) -> bool:
        return bool(self.report) or self.form in ("notes", *formats.TABLE_FORMATS)

    @cached_property
    def _checker(self) -> RowChecker:
        return RowChecker(self.input, self.glossary, self._uses_flags)

    def run(self, backend: Backend) -> None:
        info = backend.info
        sign = ranking.sign(info.label, self.better) if self.rank or self.report else 0
        if self.form == "tags" and "words" not in info.heads:
            raise UserError("This model marks no words. Fine-tune one on data with word tags.")
        if not self._uses_flags or (self.mean_by and not self.report):
            backend = uncalibrated(backend)
        page = ReviewPage(info.label.name, sign)

        def reported(scored: Scored) -> Scored:
            for row, estimate in zip(scored[0].rows, scored[1], strict=True):
                page.add(row, assessed(row, estimate, self._checker))
            return scored

        with scoring_run(self.input, backend, [self.output], self._checker) as (scored, (file,)):
            self._write(map(reported, scored) if self.report else scored, file, info, sign)
        if self.report:
            page.write(self.report, ", ".join(path.name for path in self.input.paths))

    def _is_sent(self, row: Row, estimate: Estimate) -> bool:
        """Whether to mark the row for review. A model that cannot decide sends every row."""
        if not self.for_review or not row.values[0].strip():
            return False
        is_judged = estimate.decision or estimate.risk is not None or row.rules.exempt
        return not is_judged or bool(assessed(row, estimate, self._checker).reasons)

    def _with_notes(self, scored: Iterable[Scored], label: Label) -> Iterator[str | bytes]:
        for record, estimates in scored:
            rows = list(zip(record.rows, estimates, strict=True))
            notes, sent = (
                [_note(*row, label) for row in rows],
                [self._is_sent(*row) for row in rows],
            )
            yield record.with_notes(notes, sent) if record.with_notes else record.raw

    def _table_row(
        self, row: Row, estimate: Estimate, heads: Sequence[str], rank: int | None = None
    ) -> dict[str, str]:
        cells, added, text = row.cells, _cells(row, estimate, heads), row.values[1]
        if self.form == "xlsx" and estimate.spans:
            runs = [
                (run, span and (span.severity or "error"))
                for run, span in pages.marked(text, estimate.spans)
            ]
            cells = cells | {row.names[1]: MarkedCell.of(runs)}
        if rank is not None:
            added["rank"] = _int_cell(rank)
        if self.for_review:  # A post-edit from an earlier round stays.
            name = POST_EDIT.among(cells) or POST_EDIT.names[0]
            edit = cells.get(name) or text * self._is_sent(row, estimate)
            up_to_text = list(cells.items())[: list(cells).index(row.names[1]) + 1]
            cells = dict(up_to_text) | {name: edit} | cells | {name: edit}
        return with_added_cells(cells, added, _RESERVED_COLUMNS)

    def _write(self, scored: Iterable[Scored], file: BinaryIO, info: ModelInfo, sign: int) -> None:
        if self.form == "notes":
            write_raw(self._with_notes(scored, info.label), file, self.input.options.encoding)
        elif self.form == "wmt":
            write_lines(_submission(scored, self.input.lang_pair, self.method), file)
        elif self.form in ("scores", "wmt19"):
            write_lines((number(one.score) for _, one in _by_row(scored)), file)
        elif self.form == "tags":
            tags = (spans.as_tags(row.values[1], one.spans or ()) for row, one in _by_row(scored))
            write_lines(tags, file)
        elif self.mean_by:
            means = _means(scored, self.mean_by, sign if self.rank else 0)
            formats.write_table(means, file, self.form)
        elif self.rank:
            ranked = (
                self._table_row(row, estimate, info.heads, rank)
                for (record, estimates), ranks in ranking.ranked(scored, sign)
                for row, estimate, rank in zip(record.rows, estimates, ranks, strict=True)
            )
            formats.write_table(ranked, file, self.form)
        else:
            rows = (self._table_row(row, one, info.heads) for row, one in _by_row(scored))
            formats.write_table(rows, file, self.form)
