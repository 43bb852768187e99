"""Public data sets whose published files become tables in one layout, split by document.

A table of ratings has `lang_pair`, `src`, `mt` and `z_mean`, which is standardised for each rater.
Where the data allow, it has `major_error`, `spans`, `system`, `doc` and `domain` too.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from mtqe.datasets.conversions.bio import bio_mqm
from mtqe.datasets.conversions.common import Cells
from mtqe.datasets.conversions.mlqe import critical_errors, mlqe_da, wmt23_da
from mtqe.datasets.conversions.parallel import godot, ntrex
from mtqe.datasets.conversions.wmt24 import wmt24_esa, wmt24_outputs
from mtqe.datasets.conversions.wmt_qe import wmt22_mqm, wmt23_mqm
from mtqe.languages import language


class Table(NamedTuple):
    """A data set that is made from published files."""

    files: Sequence[str]  # Patterns of their paths under MTQE_DATA.
    convert: Callable[[Sequence[Path]], list[Cells]]  # It is given the files in that order.


_NTREX_CODES = """arb ben bul ces dan deu ell est fas fin fra heb hin hun ind ita jpn kor nep nld
pol por ron rus sin spa swa swe tha tur ukr vie zho-CN"""
_GODOT_CODES = "ar cs de es fr it ja ko nl pl pt_BR ru tr uk vi zh_Hans"
_BIO_PAIRS_WITH_TEST = "de-en en-de en-es en-fr en-ru en-zh es-en fr-en pt-en ru-en zh-en"


def _sets() -> Iterator[tuple[str, Callable[..., list[Cells]], str, str, list[str]]]:
    """Each family's name and conversion, with a pair, some of its splits, and their files."""
    for pair in ("en-de", "en-zh", "et-en", "ne-en", "ro-en", "ru-en", "si-en"):
        for part, splits in {"train": "train calibration", "dev": "dev", "test": "test"}.items():
            tasks = "direct-assessments", "post-editing"
            yield "mlqe", mlqe_da, pair, splits, [f"mlqe-pe/data/{t}/{part}/{pair}*" for t in tasks]
    for pair in ("en-cs", "en-de", "en-ja", "en-zh"):
        for split in ("train", "dev"):
            file = f"mlqe-pe/data/catastrophic_errors/{pair.replace('-', '')}_*_{split}.tsv"
            yield "wmt21-critical", critical_errors, pair, split, [file]
    for pair in ("en-de", "en-ru", "zh-en"):
        for split in ("train", "dev"):
            yield "wmt22-mqm", wmt22_mqm, pair, split, [f"wmt-qe-2022/*/{split}/{pair}/*"]
    for pair in ("en-de", "en-ru", "zh-en"):
        files = [f"wmt-qe-2023/task_2/train/*{pair}*"]
        yield "wmt23-mqm", wmt23_mqm, pair, "train calibration test", files
        if pair != "zh-en":
            yield "wmt23-mqm", wmt23_mqm, pair, "dev", [f"wmt-qe-2023/task_2/dev/*{pair}*"]
    for pair in ("en-hi", "en-ta"):
        for part, splits in {"train": "train calibration", "dev": "dev"}.items():
            yield "wmt23-da", wmt23_da, pair, splits, [f"wmt-qe-2023/task_1/{pair}/{part}.*"]
    for pair in (*_BIO_PAIRS_WITH_TEST.split(), "en-eu", "en-it", "en-pt", "it-en"):
        files = ["bio-mqm/data/doc_id_splits.json", f"bio-mqm/*/{pair.replace('-', '2')}/*"]
        splits = "train calibration dev"
        if pair in _BIO_PAIRS_WITH_TEST:
            splits += " test"
        yield "bio-mqm", bio_mqm, pair, splits, files
    for pair in ("en-cs", "en-hi", "en-ja", "en-zh"):
        parts = f"sources/{pair}.txt", f"references/{pair}.*", f"system-outputs/{pair}/*"
        files = ["wmt24/humeval/*", *(f"wmt24/txt/{part}" for part in parts)]
        yield "wmt24-esa", wmt24_esa, pair, "train calibration dev test", files
    for pair in ("en-cs", "en-de", "en-es", "en-hi", "en-ja", "en-ru", "en-zh"):
        parts = f"documents/{pair}.docs", f"sources/{pair}.txt", f"system-outputs/{pair}/*"
        yield "wmt24-outputs", wmt24_outputs, pair, "train", [f"wmt24/txt/{p}" for p in parts]
    for code in _NTREX_CODES.split():
        files = ["ntrex/*-src.eng.txt", f"ntrex/*-ref.{code}.txt"]
        yield "ntrex", ntrex, f"en-{language(code)}", "all", files
    for code in _GODOT_CODES.split():
        yield "godot", godot, f"en-{language(code)}", "train dev test", [f"godot/editor/{code}.po"]


@cache
def tables() -> dict[str, Table]:
    """Every converted data set, by its name: `FAMILY/PAIR/SPLIT`."""
    return {
        f"{family}/{pair}/{split}": Table(files, partial(convert, pair, split))
        for family, convert, pair, splits, files in _sets()
        for split in splits.split()
    }
