"""Giving verdicts: `mtqe pass`, and those that `score --for-review` finds in a reviewed file."""

import re
import zipfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from mtqe.checks.flags import Reasons, reasons
from mtqe.checks.rows import RowChecker
from mtqe.console import counted, say
from mtqe.datasets.job_input import Input
from mtqe.datasets.reader import rows_of
from mtqe.errors import UserError
from mtqe.formats.columns import MissingColumns
from mtqe.formats.options import DRAFT, REVIEW, ReadOptions
from mtqe.formats.rows import Row, is_same_text
from mtqe.formats.rule_names import level_of
from mtqe.formats.text import is_replaceable
from mtqe.gate.projects import Projects
from mtqe.labels import review_tables
from mtqe.scoring.verdicts import VERDICTS_FILE, Verdicts
from mtqe.texts.segment import Segment


def _draft(row: Row) -> str | None:
    """The translation that was sent for review, if the row was ever sent."""
    return (row.get(DRAFT) or row.translation) if row.has(REVIEW) else row.draft


def is_confirmed(row: Row) -> bool:
    """Whether the row's own file says that a reviewer has passed it just as it was sent."""
    if not row.has(REVIEW):
        return row.is_passed
    draft = row.get(DRAFT) or row.translation
    reviewed = _correction(row, draft)
    return bool(reviewed) and is_same_text(reviewed, draft) and is_same_text(row.translation, draft)


def _correction(row: Row, draft: str) -> str:
    """The text that a reviewer has given for the row's `draft`, or an empty string."""
    if row.has(REVIEW):
        with suppress(UserError):  # A remark other than `ok` passes nothing.
            return review_tables.reviewed_text(row, row.translation, draft)
        return ""
    is_changed = not is_same_text(row.translation, draft)
    return row.translation if is_changed and not row.rules.is_unfinished else ""


def _needs_another_look(now: Reasons, before: Reasons) -> bool:
    """Whether a correction has an error, or a warning that the reviewer has not seen."""
    levels = {rule: level_of(rule, reason) for rule, reason in now.items()}
    return any(level == "error" or (level and rule not in before) for rule, level in levels.items())


class _Review:
    """What a reviewer has made of a file: the rows that they `confirmed`, and those `corrected`.

    A correction that needs another look is among the `faulty` ones instead.
    """

    def __init__(self, name: str, options: ReadOptions) -> None:
        reviewed = Input.open(name, None, None, options)
        checker = RowChecker(reviewed, announces=False)
        self.confirmed: list[Segment] = []
        corrections, drafts = [], []
        for row in rows_of(reviewed.records):
            if (draft := _draft(row)) is None:
                continue
            if is_confirmed(row):
                self.confirmed.append(checker.segment(row))
            elif correction := _correction(row, draft):
                segment = checker.segment(row)
                corrections.append(segment._replace(translation=correction))
                drafts.append(segment._replace(translation=draft))
        self.corrected: list[Segment] = []
        self.faulty: list[Segment] = []
        for segment, now, before in zip(
            corrections, reasons(corrections), reasons(drafts), strict=True
        ):
            (self.faulty if _needs_another_look(now, before) else self.corrected).append(segment)


def verdicts_for(job_input: Input) -> Verdicts:
    """The verdicts of the input's project. An input outside any project has them beside it."""
    path = job_input.paths[0]
    project = Projects().of(path)
    is_in_use = project.settings_file or project.verdicts_file.exists()
    if is_in_use or project.contains(path) or job_input.is_stream:
        return Verdicts(project.verdicts_file)
    return Verdicts(path.with_name(VERDICTS_FILE))


def _may_hold_verdicts(path: Path, error: UserError) -> bool:
    """Whether a file that gave this `error` on reading may have come back from review."""
    if zipfile.is_zipfile(path):  # A workbook.
        return not isinstance(error, MissingColumns)
    return bool(re.search(rb"mtqe[-_]draft", path.read_bytes().replace(b"\0", b"")))


def _review_of_input(job_input: Input) -> _Review | None:
    if job_input.format and not job_input.is_stream:
        with suppress(UserError):  # The job reports bad input, once it has got that far.
            return _Review(str(job_input.paths[0]), job_input.options)
    return None


def _review_of_output(output: Path | None, job_input: Input) -> _Review | None:
    """The review in an earlier output that the job will replace, unless that is its input."""
    if not (output and output.exists() and is_replaceable(output)) or job_input.is_replaced_by(
        output
    ):
        return None
    columns = {"source_column", "translation_column", "lang_pair"}
    options = job_input.options.model_dump(include=columns, exclude_none=True)
    try:
        return _Review(str(output), ReadOptions(**options))
    except UserError as error:
        if not _may_hold_verdicts(output, error):
            return None
        raise UserError(
            f"{output} was sent for review, and writing it would lose its verdicts, which cannot "
            f"be read. Mend it, or delete it. {error}"
        ) from None


def _add_review(verdicts: Verdicts, review: _Review | None) -> int:
    """Add a review's verdicts, and return how many of them are new."""
    if not review:
        return 0
    # A row that was passed with another translation has changed since, and not in review.
    corrected = [segment for segment in review.corrected if not verdicts.on_source(segment)]
    return verdicts.add([*review.confirmed, *corrected])


def keep_verdicts(verdicts: Verdicts, job_input: Input, output: Path | None) -> None:
    """Add and save what reviewers have passed in a job's files, before the job changes those."""
    from_input = _add_review(verdicts, _review_of_input(job_input))
    from_output = _add_review(verdicts, _review_of_output(output, job_input))
    if not (count := from_input + from_output):
        return
    try:
        verdicts.save()
    except OSError as error:
        if from_output:  # The input keeps its own, but these would be lost.
            raise
        say(f"Warning: {verdicts.path} cannot be written: {error.strerror}.")
    else:
        say(f"Kept the verdicts on {counted(count, 'reviewed row')} in {verdicts.path}.")


def _split_place(place: str) -> tuple[str, str]:
    """Split FILE:LINE or FILE:KEY, of which each part may have colons of its own."""
    for index, character in enumerate(place):
        if character == ":" and Path(place[:index]).is_file():
            return place[:index], place[index + 1 :]
    raise UserError(f"'{place}' is not a file, nor FILE:LINE or FILE:KEY of one that exists.")


def _segments_at(name: str, wanted: str, options: ReadOptions) -> list[Segment]:
    """The segments of a file at the line, or else with the key, that is `wanted`."""
    job_input = Input.open(name, None, None, options)
    rows = list(rows_of(job_input.records))
    found = [row for row in rows if str(row.line) == wanted.rstrip(":")]
    found = found or [row for row in rows if row.unit_id == wanted]
    if not found:
        raise UserError(
            f"{name} has no row with the line or key '{wanted}'. Copy it from a finding."
        )
    if len(languages := sorted({row.languages.target for row in found})) > 1:
        raise UserError(
            f"{name}:{wanted} has translations into {', '.join(languages)}. "
            f"Choose one, as with --lang-pair {found[0].languages.source}-{languages[0]}."
        )
    if len({(row.line, row.rules.plural or row.unit_id) for row in found}) > 1:
        raise UserError(
            f"{name}:{wanted} stands for {len(found):,} rows. "
            "Name one by its key in place of its line, or by its line in place of its key."
        )
    return list(map(RowChecker(job_input, announces=False).segment, found))


def _reviewed_segments(name: str, options: ReadOptions) -> list[Segment]:
    """The segments that a reviewer has confirmed or corrected in a file."""
    review = _Review(name, options)
    for segment in review.faulty:
        say(f"Warning: {name}:{segment.place.line} is not passed, as its correction breaks a rule.")
    if not (review.confirmed or review.corrected or review.faulty):
        raise UserError(
            f"No reviewer has confirmed or corrected a row of {name}. To pass one finding, give "
            f"its FILE:LINE. To pass all, run `mtqe check {name} --pass-all`."
        )
    return [*review.confirmed, *review.corrected]


def pass_rows(places: Sequence[str], options: ReadOptions, settings_file: Path | None) -> None:
    """Pass the rows at each FILE:LINE or FILE:KEY, and those that each reviewed FILE has passed."""
    projects = Projects(settings_file)
    by_file: dict[Path, list[Segment]] = {}
    for place in places:
        name, wanted = (place, None) if Path(place).is_file() else _split_place(place)
        project = projects.of(Path(name))
        own_options = project.read_options(options)
        if wanted is None:
            segments = _reviewed_segments(name, own_options)
        else:
            segments = _segments_at(name, wanted, own_options)
        by_file.setdefault(project.verdicts_file, []).extend(segments)
    for file, segments in by_file.items():
        verdicts = Verdicts(file)
        count = verdicts.add(segments)
        verdicts.save()
        say(f"Passed {counted(len(segments), 'row')}, with {counted(count, 'new line')} in {file}.")
