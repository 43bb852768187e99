"""Public data sets whose published files become tables in one layout, split by document.

A table of ratings has `lang_pair`, `src`, `mt` and `z_mean`, which is standardised for each rater.
Where the data allow, it has `major_error`, `spans`, `source_spans`, `reference`, `system`, `doc`
and `domain` too.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from mtqe.datasets.conversions.bio import bio_mqm
from mtqe.datasets.conversions.chat import wmt22_chat, wmt24_chat
from mtqe.datasets.conversions.common import Cells
from mtqe.datasets.conversions.mlqe import critical_errors, mlqe_da, wmt23_da
from mtqe.datasets.conversions.mqm_archives import wmt20_mqm, wmt21_mqm
from mtqe.datasets.conversions.parallel import godot, ntrex, tatoeba, tico, whole_ntrex
from mtqe.datasets.conversions.wmt24 import wmt24_esa, wmt24_outputs
from mtqe.datasets.conversions.wmt_qe import wmt22_mqm, wmt23_mqm
from mtqe.languages import language


class Table(NamedTuple):
    """A data set that is made from published files."""

    files: Sequence[str]  # Patterns of their paths under MTQE_DATA.
    convert: Callable[[Sequence[Path]], list[Cells]]  # It is given the files in that order.


_ALL_SPLITS = "train calibration dev test"
_NTREX_CODES = """arb ben bul ces dan deu ell est fas fin fra heb hin hun ind ita jpn kor nep nld
pol por ron rus sin spa swa swe tha tur ukr vie zho-CN"""
_TATOEBA_CODES = """fin fra heb hin hun ind ita jpn kor nld pol por ron rus spa swe tha tur ukr vie
zho"""
_TICO_CODES = "ar bn es-LA fa fr hi id pt-BR ru sw ur zh"
_GODOT_CODES = "ar cs de es fr it ja ko nl pl pt_BR ru tr uk vi zh_Hans"
_BIO_PAIRS_WITH_TEST = "de-en en-de en-es en-fr en-ru en-zh es-en fr-en pt-en ru-en zh-en"

# A family's name and its conversion, with a language pair, some of its splits, and their files.
_Sets = Iterator[tuple[str, Callable[..., list[Cells]], str, str, list[str]]]


def _direct_assessment_sets() -> _Sets:
    for pair in ("en-de", "en-zh", "et-en", "ne-en", "ro-en", "ru-en", "si-en"):
        for part, splits in {"train": "train calibration", "dev": "dev", "test": "test"}.items():
            tasks = "direct-assessments", "post-editing"
            yield "mlqe", mlqe_da, pair, splits, [f"mlqe-pe/data/{t}/{part}/{pair}*" for t in tasks]
    for pair in ("en-cs", "en-de", "en-ja", "en-zh"):
        for split in ("train", "dev"):
            file = f"mlqe-pe/data/catastrophic_errors/{pair.replace('-', '')}_*_{split}.tsv"
            yield "wmt21-critical", critical_errors, pair, split, [file]
    for pair in ("en-hi", "en-ta", "en-gu", "en-te"):
        # A family never gains pairs, since stored recipes name all of its pairs with `*`.
        family = "wmt23-da" if pair in ("en-hi", "en-ta") else "wmt23-da-extra"
        for part, splits in {"train": "train calibration", "dev": "dev"}.items():
            yield family, wmt23_da, pair, splits, [f"wmt-qe-2023/task_1/{pair}/{part}.*"]


def _mqm_sets() -> _Sets:
    for pair in ("en-de", "zh-en"):
        archives = f"wmt-qe-2022/*/{pair}_mqm/{pair}-train"
        yield "wmt20-mqm", wmt20_mqm, pair, _ALL_SPLITS, [f"{archives}-2020*"]
        yield "wmt21-mqm", wmt21_mqm, pair, _ALL_SPLITS, [f"{archives}-2021*"]
    for pair in ("en-de", "en-ru", "zh-en"):
        for split in ("train", "dev"):
            yield "wmt22-mqm", wmt22_mqm, pair, split, [f"wmt-qe-2022/*/{split}/{pair}/*"]
        files = [f"wmt-qe-2023/task_2/train/*{pair}*"]
        yield "wmt23-mqm", wmt23_mqm, pair, "train calibration test", files
        if pair != "zh-en":
            yield "wmt23-mqm", wmt23_mqm, pair, "dev", [f"wmt-qe-2023/task_2/dev/*{pair}*"]
    for pair in (*_BIO_PAIRS_WITH_TEST.split(), "en-eu", "en-it", "en-pt", "it-en"):
        files = ["bio-mqm/data/doc_id_splits.json", f"bio-mqm/*/{pair.replace('-', '2')}/*"]
        splits = _ALL_SPLITS if pair in _BIO_PAIRS_WITH_TEST else "train calibration dev"
        yield "bio-mqm", bio_mqm, pair, splits, files


def _wmt24_sets() -> _Sets:
    for pair in ("en-cs", "en-de", "en-es", "en-hi", "en-ja", "en-ru", "en-zh"):
        parts = f"sources/{pair}.txt", f"references/{pair}.*", f"system-outputs/{pair}/*"
        texts = [f"wmt24/txt/{part}" for part in parts]
        files = [f"wmt24/txt/documents/{pair}.docs", *texts]
        yield "wmt24-outputs", wmt24_outputs, pair, _ALL_SPLITS, files
        if pair in ("en-cs", "en-hi", "en-ja", "en-zh"):
            yield "wmt24-esa", wmt24_esa, pair, _ALL_SPLITS, ["wmt24/humeval/*", *texts]


def _chat_sets() -> _Sets:
    for code in ("de", "fr", "pt"):
        for pair in (f"en-{code}", f"{code}-en"):
            yield "wmt22-chat", wmt22_chat, pair, "dev test", [f"wmt22-chat/*/en-{code}*"]
    for code in ("deu", "fra", "kor", "nld", "por"):
        other = language(code)
        files = [f"wmt24-chat/all_submissions/en-{other}.csv", f"wmt24-chat/*2{code}_ann.csv"]
        for pair in (f"en-{other}", f"{other}-en"):
            yield "wmt24-chat", wmt24_chat, pair, "dev test", files


def _parallel_sets() -> _Sets:
    for code in _NTREX_CODES.split():
        pair, sides = f"en-{language(code)}", ["ntrex/*-src.eng.txt", f"ntrex/*-ref.{code}.txt"]
        yield "ntrex", whole_ntrex, pair, "all", sides
        files = [*sides, "ntrex/DOCUMENT_IDS.tsv", "wmt-qe-2022/*/dev/en-*"]
        yield "ntrex", ntrex, pair, "train dev", files
    for code in _TATOEBA_CODES.split():
        files = [f"tatoeba/testsets/eng-{code}/*.{side}" for side in ("eng", code)]
        yield "tatoeba", tatoeba, f"en-{language(code)}", "train dev", files
    for code in _TICO_CODES.split():
        yield "tico-19", tico, f"en-{language(code)}", "train dev", [f"tico-19/*.en-{code}.tmx.zip"]
    for code in _GODOT_CODES.split():
        yield "godot", godot, f"en-{language(code)}", "train dev test", [f"godot/editor/{code}.po"]


@cache
def tables() -> dict[str, Table]:
    """Every converted data set, by its name: `FAMILY/PAIR/SPLIT`."""
    kinds = _direct_assessment_sets, _mqm_sets, _wmt24_sets, _chat_sets, _parallel_sets
    return {
        f"{family}/{pair}/{split}": Table(files, partial(convert, pair, split))
        for sets in kinds
        for family, convert, pair, splits, files in sets()
        for split in splits.split()
    }
