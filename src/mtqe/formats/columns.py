"""Finding the wanted columns among those that a file names, and making its rows of them."""

from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache
from pathlib import Path

from mtqe.errors import UserError
from mtqe.formats import exemptions
from mtqe.formats.options import (
    EXEMPT,
    SPANS,
    Column,
    LabelColumn,
    ReadOptions,
    describe_columns,
    plain_name,
)
from mtqe.formats.rows import NO_RULES, Record, Rejection, Row, Rules, ScoreNote, name_of, value_of
from mtqe.formats.text import display_name


def plain_language(language: str) -> str:
    return language.lower().replace("_", "-")


def matching(language: str, among: Collection[str]) -> list[str]:
    """The tags that match a language. `en` matches `en-US` and the like only if `en` is absent."""
    language = plain_language(language)
    exact = [tag for tag in among if plain_language(tag) == language]
    return exact or [tag for tag in among if plain_language(tag).startswith(f"{language}-")]


class MissingColumns(UserError):
    """A table lacks the wanted columns, so it may be a table of something else."""


class ColumnFinder:
    """Finds the wanted `columns` in the file at `path`, and builds its rows and its errors."""

    def __init__(self, path: Path, columns: Sequence[Column], options: ReadOptions) -> None:
        self.path, self.columns, self.options = path, columns, options
        self.by_position = all(column.role.isdigit() for column in columns)
        self.wants_labels = any(isinstance(column, LabelColumn) for column in columns)
        self._match = lru_cache(maxsize=64)(self._names)
        self._first_row_names: tuple[str, ...] = ()

    def _names(self, names: Sequence[str]) -> tuple[str, ...]:
        """Each wanted column's name among `names`, or an empty string if it is missing."""
        return tuple(column.among(names) or "" for column in self.columns)

    def error(self, line: int, problem: str) -> UserError:
        return UserError(f"{display_name(self.path)}, line {line} {problem}")

    def malformed(self, raw: str, line: int, error: UserError) -> Record:
        """The rejected record of a bad row. Unless the options are tolerant, `error` is raised."""
        if not self.options.is_tolerant or isinstance(error, MissingColumns):
            raise error from None
        return Record(raw, rejection=Rejection("malformed", line, str(error)))

    def is_header(self, names: Sequence[str]) -> bool:
        return all(self._names(names))

    def no_header(self, first_line: str) -> UserError:
        advice = self.options.advice(
            "Name the columns with --source-column and --translation-column, by their numbers if "
            "there is no header, or the kind of file with --input-format.",
            "Name the two with `columns`, by their numbers if there is no header.",
        )
        return MissingColumns(
            f"{display_name(self.path)} has no header with {describe_columns(self.columns)}. "
            f"It begins: {first_line[:80]!r}.{advice if len(self.columns) > 1 else ''}"
        )

    def header(self, line: int, cells: Sequence[str]) -> list[str]:
        """The column names of a header. An empty or repeated name gets its position appended."""
        stripped = [cell.strip() for cell in cells]
        while not stripped[-1]:
            stripped.pop()
        names, seen = [], set()
        for position, name in enumerate(stripped, 1):
            names.append(name if name and plain_name(name) not in seen else f"{name}#{position}")
            seen.add(plain_name(name))
        chosen = set(map(plain_name, self._names(names)))
        for name, written in zip(names, stripped, strict=True):
            if written and name != written and plain_name(written) in chosen:
                raise self.error(line, f"has two columns called '{written}'. Rename one.")
        return names

    def _missing_column(self, line: int, index: int) -> UserError:
        problem = f"has no column for {describe_columns([self.columns[index]])}."
        if len(self.columns) > 1 and index < 2:
            flag = "--source-column" if index == 0 else "--translation-column"
            problem += self.options.advice(f"Name it with {flag}.", "Name the two with `columns`.")
        error = self.error(line, problem)
        # If its first row lacks the column, the file may be a table of something else.
        return error if self._first_row_names else MissingColumns(*error.args)

    def rows(self, line: int, cells: dict[str, str]) -> list[Row]:
        """The rows that a line of a table holds."""
        return [self.row(line, cells)]

    def row(
        self,
        line: int,
        cells: dict[str, str],
        spare: Mapping[str, str] | None = None,
        rules: Rules = NO_RULES,
        score_note: ScoreNote | None = None,
    ) -> Row:
        """Build a row, checking that it has the wanted columns.

        A wanted column that `cells` lack is taken from `spare`, or for a score from `score_note`.
        """
        if score_note:
            spare = {**(spare or {}), "score": score_note.score}
        names = self._match(tuple(cells))
        if spare and not all(names):
            others = self._match(tuple(spare))
            names = tuple(own or other for own, other in zip(names, others, strict=True))
            cells = cells | {name: spare[name] for name in names if name and name not in cells}
        if not all(names):
            raise self._missing_column(line, names.index(""))
        self._first_row_names = self._first_row_names or names
        if names != self._first_row_names:
            for name, above in zip(names, self._first_row_names, strict=True):
                if plain_name(name) != plain_name(above):
                    raise self.error(line, f"has '{name}' where the rows above it have '{above}'.")
        for name in names:
            if isinstance(value_of(cells[name]), list | dict) and not SPANS.among([name]):
                raise self.error(line, f"has a list or an object as its '{name}'.")
        if (exempt := name_of(EXEMPT, tuple(cells))) and cells[exempt]:
            rules = rules._replace(exempt=exemptions.of_cell(cells[exempt], self.path))
        return Row(self.path, line, names, cells, rules, score_note=score_note)
