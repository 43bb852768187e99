"""Reading DATA: a file, the prefix of aligned files, a data set's name, or a parallel corpus."""

import glob
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, PositiveFloat, field_validator, model_validator

from mtqe import formats
from mtqe.config import OneOrMore, Settings
from mtqe.datasets import catalog, downloads
from mtqe.errors import UserError
from mtqe.files import user_path
from mtqe.formats import FORMATS, STANDARD_INPUT, Format, format_of, plain_suffix, tars, text
from mtqe.formats.columns import ColumnFinder
from mtqe.formats.language_columns import LanguageColumnFinder
from mtqe.formats.options import (
    DEFAULT_OPTIONS,
    GOOD_TRANSLATION,
    SOURCE,
    TRANSLATION,
    Column,
    CorpusOptions,
    Encoding,
    ReadOptions,
)
from mtqe.formats.resources import layout
from mtqe.formats.rows import Record, Row, in_own_encoding
from mtqe.languages import languages_of, plain_pair
from mtqe.texts import span_parsing

_JSON_LINES = re.compile(r"\s*\{.*\}\s*\n\s*\{")
# The root elements that tell these formats from other XML and from TypeScript.
_ROOTS = {"android": r"<resources[\s>/]", "qt": r"<!DOCTYPE TS>|<TS\s+\w+=|^\s*<TS>"}
_NUMBER = r"\s*[-+−]?[\d.,]+([eE][-+]?\d+)?\s*"
_RATING = Column("rating", ("z_mean", "hter", "label", "major_error", "critical", "spans"))
_WMT20_ROW = rf"[\w-]+\t[^\t]+\t[^\t]+\t{_NUMBER}"


def locate(data: str) -> Path:
    """The file or prefix that DATA stands for. The user's own files win over a data set's name."""
    path = user_path(data)
    if not path.is_file() and catalog.has(data) and not any(Path().glob(f"{data}.*")):
        return catalog.locate(data)
    return path


def _aligned_file(prefix: Path, column: Column) -> Path | None:
    """The file that holds a column under one of its names, such as `dev.src`, if there is one."""
    for name in column.names:
        if file := text.find(Path(f"{prefix}.{name}")):
            return file
    return None


def _is_one_file(path: Path) -> bool:
    return path == STANDARD_INPUT or (path.exists() and not path.is_dir())


def input_format(path: Path, options: ReadOptions) -> Format | None:
    """A file's format by the options, its extension and, where that is shared, its beginning."""
    resource = formats.RESOURCES_BY_EXTENSION.get(path.suffix.lower())
    if options.input_format or not resource or not path.is_file():
        return format_of(path, options.input_format)
    if resource.name == "json":
        is_resource = layout.placement_of(path, options) and not _JSON_LINES.match(text.head(path))
        return resource if is_resource else format_of(path)
    if resource.name in _ROOTS and not re.search(_ROOTS[resource.name], text.head(path)):
        return None
    return resource


def base_files(path: Path, options: ReadOptions = DEFAULT_OPTIONS) -> list[Path]:
    """The files from which a translation whose ids are keys would take its sources."""
    may_have_keys = path.suffix.lower() in formats.KEYED_EXTENSIONS and path.parent.is_dir()
    return layout.bases_of(path, options) if may_have_keys else []


def files(data: str, columns: Sequence[Column]) -> list[Path]:
    """The paths that DATA stands for: one file, or an aligned file for each column."""
    path = locate(data)
    if _is_one_file(path):
        return [path]
    aligned = [_aligned_file(path, column) for column in columns]
    if not any(aligned):
        raise UserError(
            f"'{data}' is not a file, a data set's name, or the prefix of a file such as "
            f"{data}.{columns[0].names[0]}."
        )
    for column, file in zip(columns, aligned, strict=True):
        if file is None:
            raise UserError(f"{path}.{column.names[0]} does not exist.")
    return [file for file in aligned if file]


def all_files(data: str) -> list[Path]:
    """The file that DATA names and its base, or else every aligned file with its prefix."""
    path = locate(data)
    if _is_one_file(path):
        return [path, *base_files(path)]
    beside = path.parent.glob(f"{glob.escape(path.name)}.*")
    return [file for file in beside if plain_suffix(file) not in (".html", ".htm")]


def _finder(
    form: Format, path: Path, columns: Sequence[Column], options: ReadOptions
) -> ColumnFinder:
    """A finder of the columns. For a pair, a table may instead have a column for each language."""
    is_pair = list(columns) in ([SOURCE, TRANSLATION], [SOURCE, GOOD_TRANSLATION])
    kind = LanguageColumnFinder if is_pair and form.has_header else ColumnFinder
    return kind(path, columns, options)


def _parse_lines(
    lines: Iterator[str], path: Path, columns: Sequence[Column], options: ReadOptions
) -> tuple[Format, Iterator[Record]]:
    """Parse a table's lines. The first decides the format if no option or extension does."""
    form = format_of(path, options.input_format)
    if form is None:
        first = next(lines, "")
        form = FORMATS["jsonl" if re.match(r'\s*\{\s*"', text.content(first)) else "tsv"]
        lines = chain(filter(None, [first]), lines)
    return form, form.parse(lines, _finder(form, path, columns, options))


def open_file(
    path: Path, columns: Sequence[Column], options: ReadOptions
) -> tuple[Format, Iterator[Record]]:
    """A file's format and its records. Columns that are named by numbers mean it has no header."""
    form = input_format(path, options)
    if form and not form.is_line_based:
        return form, form.read(_finder(form, path, columns, options))
    if not form and plain_suffix(path) in formats.UNSUPPORTED_ENDINGS:
        raise UserError(f"{path} is not in a format that mtqe reads. Save it as xlsx or CSV.")
    lines = text.RawLines(path, options)
    form, records = _parse_lines(iter(lines), path, columns, options)
    return form, in_own_encoding(records, lines)


def rows_of(records: Iterable[Record]) -> Iterator[Row]:
    return (row for record in records for row in record.rows)


def endings(data: str, paths: Sequence[Path]) -> list[str]:
    """The column names of aligned files: what follows the prefix in their file names."""
    return [formats.uncompressed(path).name.removeprefix(f"{locate(data).name}.") for path in paths]


def read_aligned(
    paths: Sequence[Path], names: Sequence[str], options: ReadOptions = DEFAULT_OPTIONS
) -> Iterator[Row]:
    """Read files that have a cell on each line, as the columns called `names`."""
    names = tuple(names)
    return (
        Row(paths[-1], number, names, dict(zip(names, cells, strict=True)))
        for number, cells in enumerate(text.aligned(paths, options), 1)
    )


def read(
    data: str,
    columns: Sequence[Column],
    options: ReadOptions = DEFAULT_OPTIONS,
    also: Sequence[Column] = (),
) -> Iterator[Row]:
    """Read DATA's rows. Where aligned files exist for the columns in `also`, they are read too."""
    paths, named = files(data, columns), locate(data)
    if paths == [named]:
        return rows_of(open_file(named, columns, options)[1])
    others = list(filter(None, (_aligned_file(named, column) for column in also)))
    rows = read_aligned(others + paths, endings(data, others + paths), options)
    return (row._replace(names=row.names[len(others) :]) for row in rows) if others else rows


def _headerless_rows(path: Path, lines: Iterable[str], names: list[str]) -> Iterator[Row]:
    """Read tab-separated lines under `names`, of which the last is the wanted column."""
    for number, line in enumerate(map(text.content, lines), 1):
        cells = line.split("\t", len(names) - 1)
        missing = [""] * (len(names) - len(cells))
        yield Row(path, number, (names[-1],), dict(zip(names, missing + cells, strict=True)))


def _without_trailing_blanks(rows: Iterable[Row]) -> Iterator[Row]:
    blank: list[Row] = []
    for row in rows:
        blank.append(row)
        if "".join(row.cells.values()).strip():
            yield from blank
            blank.clear()


def read_column(
    data: str, column: Column, options: ReadOptions = DEFAULT_OPTIONS, also: Sequence[Column] = ()
) -> Iterator[Row]:
    """Read one column from DATA, a WMT20 submission, or a file with a number or tags a line."""
    (path,) = files(data, [column])
    form = input_format(path, options)
    if path != locate(data) or (form and not form.is_line_based):
        return _without_trailing_blanks(read(data, [column], options, also))
    lines = iter(text.RawLines(path, options))
    first = next(lines, "")
    lines, first = chain([first], lines), text.content(first)
    if re.fullmatch(_WMT20_ROW, first) and not column.role.isdigit():
        names = ["lang_pair", "method", "segid", "score"]
    elif span_parsing.is_tags(first):
        names = ["tags"]
    elif re.fullmatch(_NUMBER, first):
        # The extension of `dev.hter` says what its numbers are.
        names = [column.among([plain_suffix(path)[1:]]) or "score"]
    else:
        return rows_of(_parse_lines(lines, path, [column], options)[1])
    return _without_trailing_blanks(_headerless_rows(path, lines, names))


class Corpus(Settings):
    """A parallel corpus: DATA or tar files, with optional `columns`, or two aligned files.

    Each may be a URL, or the name of a file in the `archive`.
    """

    archive: str | None = None  # A zip or a tar, here or at a URL.
    data: str | None = None
    columns: tuple[str | int, str | int] | None = None
    source: str | None = None
    target: str | None = None
    lang_pair: str | None = None  # It also chooses the pair from a file that has several.
    encoding: Encoding | None = None  # By default, what the file declares, or else UTF-8.
    sheet: str | int | None = None

    @field_validator("lang_pair")
    @classmethod
    def _two_languages(cls, pair: str | None) -> str | None:
        if pair is not None and not languages_of(pair):
            raise ValueError(f"'{pair}' is not a language pair, such as en-de or en_US-fr.")
        return pair and pair.strip()

    @model_validator(mode="before")
    @classmethod
    def _bare_data(cls, value: Any) -> Any:
        return {"data": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        as_data = self.data and not (self.source or self.target)
        as_files = self.source and self.target and not (self.data or self.columns)
        if not (as_data or as_files):
            raise ValueError("give `data`, with or without `columns`, or `source` and `target`.")
        return self

    def __str__(self) -> str:
        columns = f" ({self.columns[0]}, {self.columns[1]})" if self.columns else ""
        name = " and ".join(map(downloads.shown, self._names)) + columns
        choices = (f" ({choice})" for choice in (self.sheet, self.lang_pair) if choice is not None)
        return name + "".join(choices)

    @property
    def stated_pair(self) -> str | None:
        """Its `lang_pair`, or else that of the public data set that it is."""
        return self.lang_pair or catalog.lang_pair(self.data or "")

    @property
    def options(self) -> ReadOptions:
        # What is not given stays unset, so that a PO file's own charset still counts.
        given = self.model_dump(include={"lang_pair", "encoding", "sheet"}, exclude_none=True)
        return CorpusOptions(**given)

    def _wanted_columns(self) -> list[Column]:
        if self.columns:
            return [Column.named(name) for name in self.columns]
        return [SOURCE, GOOD_TRANSLATION]

    @property
    def _names(self) -> list[str]:
        return list(filter(None, [self.data, self.source, self.target]))

    @property
    def _urls(self) -> list[str]:
        return list(filter(downloads.is_download, [self.archive] if self.archive else self._names))

    @property
    def missing_downloads(self) -> list[str]:
        return [url for url in self._urls if not downloads.destination(url).exists()]

    def _local_names(self) -> list[str]:
        if self.archive:
            return list(map(str, downloads.members(self.archive, self._names)))
        return list(map(downloads.local, self._names))

    def files(self) -> list[Path]:
        with downloads.discarding_if_unreadable(self._urls):
            names = self._local_names()
        if not self.data:
            return [text.existing(Path(name)) for name in names]
        if tars.is_tar(names[0]):
            return tars.files(names[0])
        paths = files(names[0], self._wanted_columns())
        form = input_format(paths[0], self.options)
        return paths + base_files(paths[0], self.options) if form and form.is_resource else paths

    def _of_its_pair(self, rows: Iterable[Row]) -> Iterator[Row]:
        """Leave out rows that state another pair, as one XLIFF document may hold several."""
        wanted, seen = {"", plain_pair(self.lang_pair)}, set()
        for row in rows:
            seen.add(row.languages.pair)
            if row.languages.pair in wanted:
                yield row
        if seen and not seen & wanted:
            raise UserError(
                f"{self.data} has no {self.lang_pair}, only {', '.join(sorted(seen))}. "
                "Correct its `lang_pair`."
            )

    def pairs(self) -> Iterator[list[str]]:
        """Each source and its translation, except those that the file marks as doubtful."""
        with downloads.discarding_if_unreadable(self._urls):
            data = self._local_names()[0] if self.data else None
            if data and tars.is_tar(data):
                yield from tars.pairs(self.files(), self._wanted_columns())
                return
            if data:
                rows = read(data, self._wanted_columns(), self.options)
            else:
                rows = read_aligned(self.files(), ["source", "target"], self.options)
            if self.lang_pair:
                rows = self._of_its_pair(rows)
            yield from (self._good_pair(row) for row in rows if not row.doubtful)

    def _good_pair(self, row: Row) -> list[str]:
        """A row's source and translation, unless that is a rated machine translation.

        An `mt` column without a rating is accepted, since `filter` may have chosen its rows.
        """
        if not self.columns and row.names[1].lower() == "mt" and row.get(_RATING):
            raise UserError(
                f"{self.data} has rated machine translations, and no good ones such as a "
                "`post_edit` or a `target`. To use them anyway, set `columns: [src, mt]`."
            )
        return row.values


class WeightedCorpus(Corpus):
    """A corpus in a mix."""

    weight: PositiveFloat = 1
    name: str | None = None  # For its dev figure. By default it goes by its file's name.


def _one_for_each_pair(corpora: list[WeightedCorpus]) -> list[WeightedCorpus]:
    """Expand a name such as `ntrex/*/all` into one corpus for each language pair."""
    expanded = []
    for corpus in corpora:
        names = catalog.matching_tables(corpus.data or "")
        expanded += [corpus.model_copy(update={"data": name}) for name in names] or [corpus]
    return expanded


Corpora = Annotated[OneOrMore[WeightedCorpus], AfterValidator(_one_for_each_pair)]
