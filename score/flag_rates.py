"""How often each flag fires on good translations, in percent.

python score/flag_rates.py [--split dev] [--show FLAG]
python score/flag_rates.py --ntrex FOLDER --po FOLDER [--show FLAG]

The first reads the catalogue's post-edits. The second reads NTREX-128's files, and PO files. Its
last line has each NTREX sentence under another language's name, where `wrong_language` is right.
"""

import argparse
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from random import Random

from mtqe.checks.flags import flags_of
from mtqe.data import catalog, reader
from mtqe.formats import text
from mtqe.formats.options import SOURCE, TRANSLATION, Column
from mtqe.languages import Languages, languages_of

FLAGS = ["empty", "copied", "wrong_language", "repeated", "numbers_differ", "placeholders_differ"]
MISNAMED_ROWS = 100  # Of each language.

Rows = list[tuple[tuple[str, ...], Languages]]


def post_edits(split: str) -> Iterator[tuple[str, Rows]]:
    for name in catalog.names():
        if name.endswith(split) and name.startswith(("wmt", "mlqe-pe")):
            rows = reader.read(name, [SOURCE, Column.named("pe")])
            yield name, [(tuple(row.values), languages_of(catalog.lang_pair(name))) for row in rows]


def messages(folder: Path) -> Iterator[tuple[str, Rows]]:
    for path in sorted(folder.glob("*.po*")):
        rows = (row for row in reader.read(str(path), [SOURCE, TRANSLATION]) if row.values[1])
        yield path.name, [(tuple(row.values), Languages("en", row.target_language)) for row in rows]


def news(folder: Path) -> Iterator[tuple[str, Rows]]:
    (sources,) = folder.glob("*-src.eng.*")
    paths = {path.name.split(".")[1]: path for path in sorted(folder.glob("*-ref.*"))}
    rng, misnamed = Random(0), []
    for tag, path in paths.items():
        pairs, others = list(text.aligned([sources, path])), [one for one in paths if one != tag]
        yield tag, [(pair, Languages("en", tag)) for pair in pairs]
        for pair in rng.sample(pairs, MISNAMED_ROWS):
            misnamed.append((pair, Languages("en", rng.choice(others))))
    yield "misnamed", misnamed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--split", default="dev")
    parser.add_argument("--ntrex", type=Path)
    parser.add_argument("--po", type=Path)
    parser.add_argument("--show", choices=FLAGS, help="Print the pairs that raise this flag.")
    arguments = parser.parse_args()
    sets = [*messages(arguments.po)] if arguments.po else []
    sets += news(arguments.ntrex) if arguments.ntrex else []
    print("data", "rows", *FLAGS, sep="\t")
    for name, rows in sets or post_edits(arguments.split):
        counts = Counter()
        for pair, languages in rows:
            counts.update(raised := flags_of(pair, languages))
            if arguments.show in raised:
                print(*pair, sep="\n", end="\n\n")
        rates = (f"{100 * counts[flag] / len(rows):.2f}" for flag in FLAGS)
        print(name, len(rows), *rates, sep="\t")


if __name__ == "__main__":
    main()
