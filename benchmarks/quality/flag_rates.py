"""Measure each flag's false-positive rate on correct translations, in percent.

python -m benchmarks.quality.flag_rates [--split dev] [--show FLAG]
python -m benchmarks.quality.flag_rates --ntrex FOLDER [--show FLAG]

The first reads the catalogue's post-edits, and the second NTREX-128. The row `mislabelled`
gives NTREX sentences the wrong language tag, so it is `wrong_language`'s recall.
"""

import argparse
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from random import Random

from benchmarks.common import print_table
from mtqe.checks.flags import reasons
from mtqe.datasets import catalog, reader
from mtqe.formats import text
from mtqe.formats.options import SOURCE, Column
from mtqe.languages import Languages, languages_of
from mtqe.texts.segment import Segment

FLAGS = ["empty", "copied", "wrong_language", "cut_off", "repeated", "numbers_differ"]
FLAGS += ["placeholders_differ", "addresses_differ"]
MISLABELLED_ROWS = 100  # Of each language.


def post_edits(split: str) -> Iterator[tuple[str, list[Segment]]]:
    for name in catalog.names():
        if name.endswith(split) and name.startswith(("wmt18", "wmt19", "mlqe-pe")):
            rows = reader.read(name, [SOURCE, Column.named("pe")])
            yield (
                name,
                [Segment(*row.values, languages_of(catalog.lang_pair(name))) for row in rows],
            )


def ntrex(folder: Path) -> Iterator[tuple[str, list[Segment]]]:
    (sources,) = folder.glob("*-src.eng.*")
    paths = {path.name.split(".")[1]: path for path in sorted(folder.glob("*-ref.*"))}
    rng, mislabelled = Random(0), []
    for tag, path in paths.items():
        pairs, others = list(text.aligned([sources, path])), [one for one in paths if one != tag]
        yield tag, [Segment(*pair, Languages("en", tag)) for pair in pairs]
        for pair in rng.sample(pairs, MISLABELLED_ROWS):
            mislabelled.append(Segment(*pair, Languages("en", rng.choice(others))))
    yield "mislabelled", mislabelled


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--split", default="dev")
    parser.add_argument("--ntrex", type=Path)
    parser.add_argument("--show", choices=FLAGS, help="Print the pairs that raise this flag.")
    arguments = parser.parse_args()
    sets = ntrex(arguments.ntrex) if arguments.ntrex else post_edits(arguments.split)
    table = []
    for name, rows in sets:
        counts: Counter[str] = Counter()
        for segment, raised in zip(rows, reasons(rows), strict=True):
            counts.update(raised.keys())
            if arguments.show in raised:
                print(
                    f"{name}: {raised[arguments.show].text}", *segment.texts, sep="\n", end="\n\n"
                )
        rates = (f"{100 * counts[flag] / len(rows):.2f}" for flag in FLAGS)
        table.append([name, len(rows), *rates])
    print_table(["data", "rows", *FLAGS], table)


if __name__ == "__main__":
    main()
