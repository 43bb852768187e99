"""Named public data sets: where each comes from, and where it is on this machine.

`catalog.sha256` lists every published file by its path under MTQE_DATA, with its checksum.
"""

import hashlib
import html
import os
import shutil
import tarfile
from bisect import bisect_left
from dataclasses import dataclass
from functools import cache
from http.client import HTTPException
from pathlib import Path
from random import Random
from urllib.request import urlopen

from rapidfuzz.distance import Levenshtein

from mtqe import formats
from mtqe.config import suggestion
from mtqe.console import Progress
from mtqe.data import sample, spans
from mtqe.errors import UserError
from mtqe.files import atomically, cache_home, data_home, sha256, user_path
from mtqe.formats import delimited, text
from mtqe.formats.options import DEFAULT_OPTIONS, SOURCE, TRANSLATION
from mtqe.formats.rows import ColumnFinder

_GITHUB = "https://raw.githubusercontent.com"
_MLQE_PE = f"{_GITHUB}/sheffieldnlp/mlqe-pe/2a670a1140416cf80507b5a829659383c878feb8"
_TRANSQUEST = (
    f"{_GITHUB}/TharinduDR/TransQuest/cf2d73cdce60f31d15b07148785a7adaf662ef1c"
    "/examples/sentence_level"
)
_WMT_ORIGINS = {
    "wmt19/en-de": "wmt_2019/en_de/data/en-de/{split}/{split}.{column}",
    "wmt19/en-ru": "wmt_2019/en_ru/data/en-ru/{split}/{split}.{column}",
    "wmt18/en-de-smt": "wmt_2018/en_de/data/en_de/{split}.smt.{column}",
}
_MLQE_TASKS = {"direct-assessments": "mlqe-da", "post-editing": "mlqe-pe"}
_POST_EDIT_COLUMNS = ("src", "mt", "pe", "hter", "tags", "source_tags")
_CALIBRATION_ROWS = 500  # Held out from each language pair's 7,000 training rows.


@dataclass(frozen=True)
class Published:
    """One published file of a data set: its path under MTQE_DATA, its URL and its checksum."""

    path: str
    url: str
    sha256: str  # Computed on the file as published, even if a local copy is compressed.

    def find(self) -> Path | None:
        """The copy under MTQE_DATA, or else the downloaded one, after checking its checksum."""
        for root in filter(None, (os.environ.get("MTQE_DATA"), str(data_home() / "data"))):
            if copy := text.find(user_path(root) / self.path):
                if copy.name == Path(self.path).name:
                    checksum = sha256(copy)
                else:
                    with text.opened(copy) as file:
                        checksum = hashlib.sha256(file.read()).hexdigest()
                if checksum != self.sha256:
                    raise UserError(f"{copy} differs from the published file. Remove it.")
                return copy
        return None

    def download(self) -> None:
        with atomically(data_home() / "data" / self.path) as scratch:
            blocks = []
            try:
                with urlopen(self.url, timeout=30) as response:
                    total = response.length and response.length // 1000
                    with Progress(f"Downloading {self.path}", total, "kB") as progress:
                        while block := response.read(100_000):
                            blocks.append(block)
                            progress.advance(len(block) / 1000)
                    if response.length:
                        raise HTTPException("the connection was closed before the end")
            except (OSError, HTTPException) as error:
                raise UserError(
                    f"Cannot download {self.url}: {error}. "
                    f"Or put the file at {self.path} in a folder, and name that in MTQE_DATA."
                ) from None
            content = b"".join(blocks)
            if hashlib.sha256(content).hexdigest() != self.sha256:
                raise UserError(f"{self.url} does not have the expected checksum.")
            scratch.write_bytes(content)


@cache
def _published() -> dict[str, list[Published]]:
    sets: dict[str, list[Published]] = {}
    for line in Path(__file__).with_suffix(".sha256").read_text().splitlines():
        checksum, path = line.split()
        if path.startswith("mlqe-pe/"):
            *_, task, split, archive = path.split("/")
            name = f"{_MLQE_TASKS[task]}/{archive[:5]}/{split}"
            url = f"{_MLQE_PE}/{path.removeprefix('mlqe-pe/')}"
        else:
            name, column = path.split(".")
            folder, split = name.rsplit("/", 1)
            url = f"{_TRANSQUEST}/{_WMT_ORIGINS[folder].format(split=split, column=column)}"
        sets.setdefault(name, []).append(Published(path, url, checksum))
    return sets


@cache
def _joined() -> dict[str, list[str]]:
    """The `mlqe/` sets, each with the direct-assessment and post-editing sets that it joins."""
    ends = [name.removeprefix("mlqe-da/") for name in _published() if name.startswith("mlqe-da/")]
    sets = {f"mlqe/{end}": [f"mlqe-da/{end}", f"mlqe-pe/{end}"] for end in ends}
    return sets | {
        name.replace("train", "calibration"): parts
        for name, parts in sets.items()
        if "train" in name
    }


def names() -> list[str]:
    return [*(f"sample/{split}" for split in sample.SPLITS), *_published(), *_joined()]


def lang_pair(data: str) -> str | None:
    """The language pair of a published data set, or None for other data."""
    return data.split("/")[1][:5] if data in _published() or data in _joined() else None


def _unpacked(archive: Path, name: str) -> Path:
    prefix = cache_home() / "data" / name
    if name.startswith("mlqe-da/"):
        result = prefix.with_suffix(".tsv")
        wanted = {".df.short.tsv": result}
    else:
        result = prefix
        wanted = {f".{column}": prefix.with_suffix(f".{column}") for column in _POST_EDIT_COLUMNS}
    if not all(path.exists() for path in wanted.values()):
        with tarfile.open(archive) as tar:
            for member in tar:
                for ending, path in wanted.items():
                    if member.name.endswith(ending) and (content := tar.extractfile(member)):
                        with atomically(path) as scratch:
                            scratch.write_bytes(content.read())
    return result


def map_spans_to_raw(error_spans: spans.Spans, tokenised: str, raw: str) -> spans.Spans:
    """Map error spans from tokenised text to raw text, by aligning their non-space characters."""
    tokenised_offsets, raw_offsets = (
        [i for i, c in enumerate(side) if not c.isspace()] for side in (tokenised, raw)
    )
    alignment = [len(raw_offsets)] * (len(tokenised_offsets) + 1)
    for edit in Levenshtein.opcodes("".join(tokenised.split()), "".join(raw.split())):
        for index in range(edit.src_start, edit.src_end):
            alignment[index] = min(edit.dest_start + index - edit.src_start, edit.dest_end)
    raw_spans = []
    for span in error_spans:
        start, end = (alignment[bisect_left(tokenised_offsets, offset)] for offset in span)
        if start < end:
            raw_spans.append(spans.Span(raw_offsets[start], raw_offsets[end - 1] + 1))
        elif span.start == span.end:
            offset = raw_offsets[start] if start < len(raw_offsets) else len(raw)
            raw_spans.append(spans.Span(offset, offset))
    return tuple(raw_spans)


def _join_mlqe(assessed: Path, edited: Path, pair: str, split: str, table: Path) -> None:
    """Write one split as a table with direct-assessment scores and the post-edits' error spans."""
    finder = ColumnFinder(assessed, [SOURCE, TRANSLATION], DEFAULT_OPTIONS)
    scored = (row for record in delimited.read(finder) for row in record.rows)
    tagged = text.aligned([edited.with_suffix(".mt"), edited.with_suffix(".tags")])
    rows = []
    for row, (escaped, tags) in zip(scored, tagged, strict=True):
        (source, translation), tokenised = row.values, html.unescape(escaped)
        if len(tokenised.split()) != len(escaped.split()):
            tokenised = escaped
        tokenised_errors = spans.from_tags(tokenised, tags, row.location)
        errors = map_spans_to_raw(tokenised_errors, tokenised, translation)
        cells = {"lang_pair": pair, "src": source, "mt": translation, "z_mean": row.cells["z_mean"]}
        rows.append(cells | {"spans": spans.as_text(errors)})
    if split in ("train", "calibration"):
        rng = Random(0)  # Only its `random` method is stable across Python versions.
        held_out = set(sorted(range(len(rows)), key=lambda _: rng.random())[:_CALIBRATION_ROWS])
        rows = [row for i, row in enumerate(rows) if (i in held_out) == (split == "calibration")]
    with text.open_output(table) as file:
        formats.write_table(rows, file, "jsonl")


def locate(name: str) -> Path:
    """The path of a data set's table, or the prefix of its aligned files. It never downloads."""
    family, *_, split = name.split("/")
    if family == "sample":
        return sample.prefix(split)
    if family == "mlqe":
        assessed, edited = map(locate, _joined()[name])
        table = cache_home() / "data" / f"{name}.jsonl"
        if not table.exists():
            _join_mlqe(assessed, edited, name.split("/")[1], split, table)
        return table
    copies = [file.find() for file in _published()[name]]
    if not all(copies):
        raise UserError(
            f"The data set {name} is not on this machine. Run `mtqe data get "
            f"{name.rpartition('/')[0]}`, or set MTQE_DATA to a folder that holds it."
        )
    present = [copy for copy in copies if copy]
    if family in _MLQE_TASKS.values():
        return _unpacked(present[0], name)
    if len({copy.parent for copy in present}) == 1:
        return present[0].parent / split
    # The set is partly under MTQE_DATA and partly downloaded, so copy it to one prefix.
    prefix = cache_home() / "data" / name
    for copy in present:
        with atomically(prefix.with_name(copy.name)) as scratch:
            shutil.copyfile(copy, scratch)
    return prefix


def get(wanted: str) -> dict[str, Path]:
    """Download what is missing of one data set, or of all under a name such as `wmt19/en-de`."""
    chosen = [name for name in names() if f"{name}/".startswith(f"{wanted.rstrip('/')}/")]
    if not chosen:
        groups = dict.fromkeys(name.rpartition("/")[0] for name in names())
        raise UserError(f"There is no data set called '{wanted}'. {suggestion(wanted, groups)}")
    for part in (part for name in chosen for part in _joined().get(name, [name])):
        for file in _published().get(part, ()):
            if not file.find():
                file.download()
    return {name: locate(name) for name in chosen}
