"""Measure how well `mtqe filter` finds the noise in a corpus, beside OpusFilter's rules.

python -m benchmarks.quality.noisy_corpus WMT24 MODEL --better-than X... [--split dev]
    [--opusfilter]

WMT24 is the `txt` folder of that task's repository. The corpus is its references in five pairs,
from documents that no built-in model was trained on. A third of the rows get noise. `--opusfilter`
needs that package, and gives it the best of several length ratios on the measured rows.
"""

import argparse
import json
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from random import Random
from typing import NamedTuple

import numpy as np

from benchmarks.common import MTQE, print_table
from mtqe.formats import text
from mtqe.formats.options import DEFAULT_OPTIONS
from mtqe.labels.leak_guards import read_sources

LANGUAGES = "cs", "de", "es", "ru", "zh"
NOISE = "neighbour", "cut", "language", "copied"
SPLITS = {"dev": ["dev", "calibration"], "test": ["test"]}


class Row(NamedTuple):
    src: str
    mt: str
    lang_pair: str
    noise: str


def corpus(folder: Path, split: str) -> Iterator[Row]:
    names = (f"wmt24-esa/*/{one}" for one in SPLITS[split])
    held_out = {source for name in names for source in read_sources(name, DEFAULT_OPTIONS)}
    files = [min(folder.glob(f"references/en-{language}.*")) for language in LANGUAGES]
    lines = [*text.aligned([*folder.glob("sources/en-de.*"), *files])]
    # Some references rightly keep a user's name or an address as it is.
    lines = [line for line in lines if line[0] in held_out and line[0] not in line[1:]]
    rng = Random(0)
    for column, language in enumerate(LANGUAGES, 1):
        for number, line in enumerate(lines):
            right, noise = line[column], rng.choice([*NOISE, *[""] * 2 * len(NOISE)])
            made = {
                "": right,
                "neighbour": lines[number - 1][column],
                "cut": right[: round(rng.uniform(0.3, 0.7) * len(right))],
                "language": rng.choice([*line[1:column], *line[column + 1 :]]),
                "copied": line[0],
            }
            yield Row(line[0], made[noise], f"en-{language}", noise)


def listed_scores(rows: list[Row], model: str) -> np.ndarray:
    """Each row's score, as `filter` lists it, or minus infinity if a flag rejected it."""
    with tempfile.TemporaryDirectory() as folder:
        job, rejected = Path(folder, "job.jsonl"), Path(folder, "rejected.jsonl")
        job.write_text("".join(f"{json.dumps(row._asdict())}\n" for row in rows))
        command = "filter", job, "-m", model, "--best-share", "0", "--rejected", rejected
        subprocess.run([*MTQE, *command], check=True)
        listed = list(map(json.loads, text.lines(rejected)))
    return np.array([row["score"] if row["reason"] == "score" else -np.inf for row in listed])


def opusfilter(rows: list[Row]) -> np.ndarray:
    from opusfilter import filters, lid

    def drops(rules: list, own: list[Row]) -> np.ndarray:
        return ~np.all([list(rule.decisions([row[:2] for row in own])) for rule in rules], 0)

    dropped = []
    for language in LANGUAGES:
        own = [row for row in rows if row.lang_pair == f"en-{language}"]
        fixed = [lid.LinguaFilter(["en", language]), filters.SimilarityFilter()]
        extras = [], [filters.TerminalPunctuationFilter()], [filters.NonZeroNumeralsFilter()]
        always, ratios = drops(fixed, own), (1.3, 1.4, 1.5, 1.7, 2, 3, 4, 5, 6)
        tried = (
            always | drops([filters.LengthRatioFilter(ratio, "char"), *extra], own)
            for ratio in ratios
            for extra in extras
        )
        dropped.append(max(tried, key=lambda found, own=own: f1(own, found)))
    return np.concatenate(dropped)


def f1(rows: list[Row], dropped: np.ndarray) -> float:
    is_noise = np.array([bool(row.noise) for row in rows])
    return 2 * (is_noise & dropped).sum() / (is_noise.sum() + dropped.sum())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wmt24", type=Path)
    parser.add_argument("model")
    parser.add_argument("--better-than", type=float, nargs="+", required=True)
    parser.add_argument("--split", choices=SPLITS, default="dev")
    parser.add_argument("--opusfilter", action="store_true")
    arguments = parser.parse_args()
    rows = list(corpus(arguments.wmt24, arguments.split))
    scores, kinds = listed_scores(rows, arguments.model), np.array([row.noise for row in rows])
    systems = {"mtqe's flags alone": np.isinf(scores)}
    systems |= {f"mtqe, --better-than {x}": scores <= x for x in arguments.better_than}
    systems |= {"OpusFilter": opusfilter(rows)} if arguments.opusfilter else {}
    table = (
        [name, f"{f1(rows, found):.3f}", *(f"{found[kinds == k].mean():.1%}" for k in ("", *NOISE))]
        for name, found in systems.items()
    )
    print_table([f"{len(rows):,} rows", "F1", "good rows dropped", *NOISE], table)


if __name__ == "__main__":
    main()
