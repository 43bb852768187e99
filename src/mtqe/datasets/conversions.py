"""Public data sets whose published files become tables in one layout, split by document.

A table of ratings has `lang_pair`, `src`, `mt` and `z_mean`, which is standardised for each rater.
Where the data allow, it has `major_error`, `spans`, `system`, `doc` and `domain` too.
"""

import csv
import html
import re
import tarfile
import zlib
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

import numpy as np
from rapidfuzz.distance import Levenshtein

from mtqe import caches
from mtqe.files import cache_home, parse_json
from mtqe.formats import delimited, po, text
from mtqe.formats.options import DEFAULT_OPTIONS, SOURCE, SPAN_LISTS, TRANSLATION
from mtqe.formats.rows import ColumnFinder, Row
from mtqe.languages import language
from mtqe.texts import span_parsing, spans
from mtqe.texts.spans import Span

Cells = dict[str, Any]


class Table(NamedTuple):
    """A data set that is made from published files."""

    files: Sequence[str]  # Patterns of their paths under MTQE_DATA.
    convert: Callable[[Sequence[Path]], list[Cells]]  # It is given the files in that order.


_POST_EDIT_COLUMNS = ("src", "mt", "pe", "hter", "tags", "source_tags")
_CALIBRATION_ROWS = 500  # Held out from each language pair's 7,000 direct assessments.
# By the raters' guidelines, only a direct assessment above this preserves the source's meaning.
_HIGHEST_WITH_MAJOR_ERROR = 69
# The talk that is held out of the TED ratings. Each file has its own number for it.
_TEST_TALK = {"en-de": ("talk.4", "tedtalk-4"), "en-ru": ("tedtalk-6",), "zh-en": ("talk.6",)}
_BIO_PENALTIES = {"Neutral": 0, "Minor": 1, "Major": 5, "Critical": 10}  # Zouhar et al. 2024


def _rows(path: Path) -> Iterator[Row]:
    finder = ColumnFinder(path, [SOURCE, TRANSLATION], DEFAULT_OPTIONS)
    records = delimited.parse(iter(text.RawLines(path)), finder)
    return (row for record in records for row in record.rows)


def _json(path: Path) -> Any:
    with text.opened(path) as file:
        return parse_json(file.read())


def _texts(pair: str, source: str, translation: str) -> Cells:
    return {"lang_pair": pair, "src": source, "mt": translation}


def _split_of(key: str, **percents: int) -> str:
    """Choose a split by the hash of `key`. `percents` are the sizes of all but `train`."""
    place = zlib.crc32(key.encode()) % 100
    ends = zip(percents, np.cumsum(list(percents.values())), strict=True)
    return next((split for split, end in ends if place < end), "train")


def _standardized(rows: list[Cells], column: str, split: str) -> list[Cells]:
    """The rows of one split, with the z-score of `column` among all of their rater's ratings."""
    by_rater = defaultdict(list)
    for row in rows:
        by_rater[row.pop("rater")].append(row)
    for rated in by_rater.values():
        values = np.array([row[column] for row in rated])
        for row, z_score in zip(rated, (values - values.mean()) / (values.std() or 1), strict=True):
            row["z_mean"] = round(float(z_score), 6)
    return [row for row in rows if row.pop("split") == split]


def unpacked(archive: Path, name: str) -> Path:
    """The table, or the prefix of the aligned files, in the archive of an MLQE-PE data set."""
    split = name.rpartition("/")[2]
    if name.startswith("mlqe-da/"):
        result = f"{split}.tsv"
        wanted = {".df.short.tsv": result}
    else:
        result = split
        wanted = {f".{column}": f"{split}.{column}" for column in _POST_EDIT_COLUMNS}

    def unpack(folder: Path) -> None:
        with tarfile.open(archive) as tar:
            for member in tar:
                for ending, file in wanted.items():
                    if member.name.endswith(ending) and (content := tar.extractfile(member)):
                        (folder / file).write_bytes(content.read())

    return caches.built(cache_home() / "data" / name, unpack) / result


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
            raw_spans.append(Span(raw_offsets[start], raw_offsets[end - 1] + 1))
        elif span.start == span.end:
            offset = raw_offsets[start] if start < len(raw_offsets) else len(raw)
            raw_spans.append(Span(offset, offset))
    return tuple(raw_spans)


def _direct_assessments(pair: str, path: Path) -> list[Cells]:
    """A table of direct assessments. `major_error` is the share of ratings that imply one."""
    rows = []
    for row in _rows(path):
        ratings = np.array(re.findall(r"[\d.]+", row.cells["scores"]), float)
        major = round(float(np.mean(ratings <= _HIGHEST_WITH_MAJOR_ERROR)), 3)
        labels = {"z_mean": row.cells["z_mean"], "major_error": major}
        rows.append(_texts(pair, *row.values) | labels)
    return rows


def _train_or_calibration(rows: list[Cells], split: str) -> list[Cells]:
    """The part of a published training set that is in `split`. Other splits' rows are all kept."""
    if split not in ("train", "calibration"):
        return rows
    rng = Random(0)  # Only its `random` method is stable across Python versions.
    held_out = set(sorted(range(len(rows)), key=lambda _: rng.random())[:_CALIBRATION_ROWS])
    return [row for i, row in enumerate(rows) if (i in held_out) == (split == "calibration")]


def _mlqe(pair: str, split: str, files: Sequence[Path]) -> list[Cells]:
    """MLQE-PE's direct assessments, with the error spans of its post-edits."""
    name = f"{pair}/{split.replace('calibration', 'train')}"
    assessed, edited = unpacked(files[0], f"mlqe-da/{name}"), unpacked(files[1], f"mlqe-pe/{name}")
    rows = _direct_assessments(pair, assessed)
    tagged = text.aligned([edited.with_suffix(".mt"), edited.with_suffix(".tags")])
    for row, (escaped, tags) in zip(rows, tagged, strict=True):
        tokenised = html.unescape(escaped)
        if len(tokenised.split()) != len(escaped.split()):
            tokenised = escaped
        errors = span_parsing.from_tags(tokenised, tags, str(edited))
        row["spans"] = spans.as_text(map_spans_to_raw(errors, tokenised, row["mt"]))
    return _train_or_calibration(rows, split)


def _wmt23_da(pair: str, split: str, files: Sequence[Path]) -> list[Cells]:
    return _train_or_calibration(_direct_assessments(pair, files[0]), split)


def _critical_errors(pair: str, split: str, files: Sequence[Path]) -> list[Cells]:
    """WMT21's critical errors. `critical` is the verdict of most of the three raters.

    `major_error` is the share of them who found one.
    """
    rows = []
    for line in text.lines(files[0]):
        _, source, translation, marks, verdict = line.split("\t")
        labels = {"critical": int(verdict == "ERR"), "major_error": round(marks.count("1") / 3, 3)}
        rows.append(_texts(pair, source, translation) | labels)
    return rows


def _origin_in_2021(pair: str, system: str, doc: str) -> Cells:
    """Where an MQM rating of 2021 is from. Both tasks that reuse those ratings split them alike."""
    is_talk = bool(re.fullmatch(r"(ted)?talk[-.]\d+", doc))
    split = ("test" if doc in _TEST_TALK[pair] else "train") if is_talk else ""
    return {
        "system": system.removeprefix("hyp."),
        "doc": doc,
        "domain": "talks" if is_talk else "news",
        "split": split or _split_of(doc, calibration=20),
    }


def _wmt22_mqm(pair: str, split: str, files: Sequence[Path]) -> list[Cells]:
    rows = []
    for row in (row for path in files for row in _rows(path)):
        cells = row.cells
        origin: Cells = {"domain": "news", "split": "dev"}
        if "doc" in cells:
            origin = _origin_in_2021(pair, cells["system"], cells["doc"])
        if origin.pop("split") == split:
            z_score = float(cells.get("zscore") or cells["z_score"])
            rows.append(_texts(pair, *row.values) | {"z_mean": z_score} | origin)
    return rows


def _wmt23_mqm(pair: str, split: str, files: Sequence[Path]) -> list[Cells]:
    rows = []
    for row in (row for path in files for row in _rows(path)):
        cells, (source, translation) = row.cells, row.values
        starts, ends, severities = map(row.get, SPAN_LISTS)
        errors = span_parsing.from_lists(starts, ends, severities, row.location)
        # Many offsets in the Russian ratings of 2021 are shifted, or end before they start.
        has_offsets = (pair != "en-ru" or split == "dev") and span_parsing.fit(errors, translation)
        origin = _origin_in_2021(pair, cells["mt_system"], cells["doc_id"])
        labels = {
            "mqm": -spans.mqm_penalty(errors),
            "major_error": int(spans.has_major(errors)),
            "spans": spans.as_objects(errors) if has_offsets else None,
            "rater": cells["annotator_id"],
        }
        rows.append(_texts(pair, source, translation) | labels | origin)
        if split == "dev":
            rows[-1]["split"] = split
    return _standardized(rows, "mqm", split)


def _located(error: Cells, translation: str) -> Iterator[Span]:
    """A Bio-MQM error's span, found by the words that it quotes: a sixth of the offsets miss."""
    words = error["term"].strip()
    starts = [match.start() for match in re.finditer(re.escape(words), translation)]
    if words and starts and error["severity"] != "Neutral":
        start = min(starts, key=lambda start: abs(start - error["startIndex"]))
        yield from span_parsing.graded([Span(start, start + len(words))], [error["severity"]], "")


def _bio_mqm(pair: str, split: str, files: Sequence[Path]) -> list[Cells]:
    """Bio-MQM. `test` is the authors' test set, and the other splits divide the rest."""
    test_docs = _json(files[0]).get(pair.replace("pt", "br"), {}).get("test", [])
    ratings = [rating for path in files[1:] for rating in _json(path)]
    others = {rating["DOC_ID"] for rating in ratings}.difference(test_docs)
    # Most pairs have only a dozen such documents, so they are dealt out in turn.
    turns = "train", "calibration", "train", "dev", "train", "calibration", "train"
    splits = {doc: turns[number % len(turns)] for number, doc in enumerate(sorted(others))}
    rows = []
    for rating in ratings:
        translation, doc = rating["target"], rating["DOC_ID"]
        # The other errors in the source are the source's own, and not the translation's.
        lost = [e for e in rating["source_errors"] if e["error_category"] == "Accuracy"]
        penalties = [_BIO_PENALTIES[error["severity"]] for error in rating["target_errors"] + lost]
        errors = (span for e in rating["target_errors"] for span in _located(e, translation))
        labels = {
            "mqm": -sum(penalties),
            "major_error": int(max(penalties, default=0) >= _BIO_PENALTIES["Major"]),
            "spans": spans.as_objects(tuple(errors)),
            "rater": rating["Annotator_ID"],
        }
        origin = {"system": rating["MT_Engine"], "doc": doc, "domain": "biomedical"}
        origin["split"] = splits.get(doc, "test")
        rows.append(_texts(pair, rating["source"], translation) | labels | origin)
    return _standardized(rows, "mqm", split)


def _wmt24_split(doc: str) -> str:
    """All literary text is in `test`, as a domain that neither training nor calibration sees."""
    return "test" if "-literary_" in doc else _split_of(doc, test=20, dev=10, calibration=20)


def _wmt24_outputs(pair: str, split: str, files: Sequence[Path]) -> list[Cells]:
    systems = [re.sub(r"\.txt.*", "", path.name) for path in files[2:]]
    return [
        _texts(pair, source, translation) | {"system": system, "doc": doc, "domain": domain}
        for place, source, *translations in text.aligned(files)
        for domain, doc in [place.split("\t")]
        if domain != "canary" and _wmt24_split(doc) == split
        for system, translation in zip(systems, translations, strict=True)
    ]


def _wmt24_esa(pair: str, split: str, files: Sequence[Path]) -> list[Cells]:
    waves, sources = files[:2], list(text.lines(files[2]))
    outputs = {
        re.sub(rf"^{pair}\.|\.txt.*", "", path.name): list(text.lines(path)) for path in files[3:]
    }
    rows = []
    for rating in (rating for wave in waves for rating in csv.reader(text.lines(wave))):
        rater, system, line, kind, _, target, score, doc, _, marks, *_ = rating
        # The other rows are attention checks, tutorials, and repeated or unfinished documents.
        domain = re.fullmatch("test-en-([a-z]+)_[^#]+", doc)
        if not (domain and kind == "TGT" and language(target) == pair[3:]):
            continue
        translation = outputs[system][int(line)]
        errors = [error for error in parse_json(marks) if error["severity"] != "undecided"]
        # The last offset is inclusive, and an omission has none.
        located = tuple(
            Span(error["start_i"], min(error["end_i"] + 1, len(translation)), error["severity"])
            for error in errors
            if error["start_i"] != "missing"
        )
        labels = {
            "esa": int(score),
            "major_error": int(any(error["severity"] == "major" for error in errors)),
            "spans": spans.as_objects(located) if span_parsing.fit(located, translation) else None,
            "rater": rater,
        }
        origin = {"system": system, "doc": doc, "domain": domain[1], "split": _wmt24_split(doc)}
        rows.append(_texts(pair, sources[int(line)], translation) | labels | origin)
    return _standardized(rows, "esa", split)


def _ntrex(pair: str, split: str, files: Sequence[Path]) -> list[Cells]:
    lines = text.aligned(files)
    return [{"lang_pair": pair, "src": source, "target": target} for source, target in lines]


def _godot(pair: str, split: str, files: Sequence[Path]) -> list[Cells]:
    """Godot's finished strings. A source is in the same split in every language."""
    records = po.read(ColumnFinder(files[0], [SOURCE, TRANSLATION], DEFAULT_OPTIONS))
    pairs = (row.values for record in records for row in record.rows if not row.doubtful)
    return [
        {"lang_pair": pair, "src": source, "target": target}
        for source, target in pairs
        if target and _split_of(re.sub(r"\W", "", source.lower()), test=10, dev=5) == split
    ]


_NTREX_CODES = """arb ben bul ces dan deu ell est fas fin fra heb hin hun ind ita jpn kor nep nld
pol por ron rus sin spa swa swe tha tur ukr vie zho-CN"""
_GODOT_CODES = "ar cs de es fr it ja ko nl pl pt_BR ru tr uk vi zh_Hans"
_BIO_PAIRS_WITH_TEST = "de-en en-de en-es en-fr en-ru en-zh es-en fr-en pt-en ru-en zh-en"


def _sets() -> Iterator[tuple[str, Callable[..., list[Cells]], str, str, list[str]]]:
    """Each family's name and conversion, with a pair, some of its splits, and their files."""
    for pair in ("en-de", "en-zh", "et-en", "ne-en", "ro-en", "ru-en", "si-en"):
        for part, splits in {"train": "train calibration", "dev": "dev", "test": "test"}.items():
            tasks = "direct-assessments", "post-editing"
            yield "mlqe", _mlqe, pair, splits, [f"mlqe-pe/data/{t}/{part}/{pair}*" for t in tasks]
    for pair in ("en-cs", "en-de", "en-ja", "en-zh"):
        for split in ("train", "dev"):
            file = f"mlqe-pe/data/catastrophic_errors/{pair.replace('-', '')}_*_{split}.tsv"
            yield "wmt21-critical", _critical_errors, pair, split, [file]
    for pair in ("en-de", "en-ru", "zh-en"):
        for split in ("train", "dev"):
            yield "wmt22-mqm", _wmt22_mqm, pair, split, [f"wmt-qe-2022/*/{split}/{pair}/*"]
    for pair in ("en-de", "en-ru", "zh-en"):
        files = [f"wmt-qe-2023/task_2/train/*{pair}*"]
        yield "wmt23-mqm", _wmt23_mqm, pair, "train calibration test", files
        if pair != "zh-en":
            yield "wmt23-mqm", _wmt23_mqm, pair, "dev", [f"wmt-qe-2023/task_2/dev/*{pair}*"]
    for pair in ("en-hi", "en-ta"):
        for part, splits in {"train": "train calibration", "dev": "dev"}.items():
            yield "wmt23-da", _wmt23_da, pair, splits, [f"wmt-qe-2023/task_1/{pair}/{part}.*"]
    for pair in (*_BIO_PAIRS_WITH_TEST.split(), "en-eu", "en-it", "en-pt", "it-en"):
        files = ["bio-mqm/data/doc_id_splits.json", f"bio-mqm/*/{pair.replace('-', '2')}/*"]
        splits = "train calibration dev"
        if pair in _BIO_PAIRS_WITH_TEST:
            splits += " test"
        yield "bio-mqm", _bio_mqm, pair, splits, files
    for pair in ("en-cs", "en-hi", "en-ja", "en-zh"):
        parts = f"sources/{pair}.txt", f"references/{pair}.*", f"system-outputs/{pair}/*"
        files = ["wmt24/humeval/*", *(f"wmt24/txt/{part}" for part in parts)]
        yield "wmt24-esa", _wmt24_esa, pair, "train calibration dev test", files
    for pair in ("en-cs", "en-de", "en-es", "en-hi", "en-ja", "en-ru", "en-zh"):
        parts = f"documents/{pair}.docs", f"sources/{pair}.txt", f"system-outputs/{pair}/*"
        yield "wmt24-outputs", _wmt24_outputs, pair, "train", [f"wmt24/txt/{p}" for p in parts]
    for code in _NTREX_CODES.split():
        files = ["ntrex/*-src.eng.txt", f"ntrex/*-ref.{code}.txt"]
        yield "ntrex", _ntrex, f"en-{language(code)}", "all", files
    for code in _GODOT_CODES.split():
        yield "godot", _godot, f"en-{language(code)}", "train dev test", [f"godot/editor/{code}.po"]


@cache
def tables() -> dict[str, Table]:
    """Every converted data set, by its name: `FAMILY/PAIR/SPLIT`."""
    return {
        f"{family}/{pair}/{split}": Table(files, partial(convert, pair, split))
        for family, convert, pair, splits, files in _sets()
        for split in splits.split()
    }
