"""How often each flag fires on post-edits, which are good translations, in percent.

python score/flag_rates.py [--split dev] [--show FLAG]
"""

import argparse
from collections import Counter

from mtqe import Estimate
from mtqe.data import catalog, reader
from mtqe.data.columns import SOURCE, Column
from mtqe.scoring.flags import flagged

FLAGS = ["empty", "copied", "repeated", "numbers_differ", "placeholders_differ"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--split", default="dev")
    parser.add_argument("--show", choices=FLAGS, help="Print the pairs that raise this flag.")
    arguments = parser.parse_args()
    print("data", "rows", *FLAGS, sep="\t")
    for name in catalog.names():
        if name.endswith(arguments.split) and name.startswith(("wmt", "mlqe-pe")):
            pairs = [tuple(row.values) for row in reader.read(name, [SOURCE, Column.named("pe")])]
            counts = Counter()
            for pair in pairs:
                counts.update(raised := flagged(Estimate(0), pair).flags)
                if arguments.show in raised:
                    print(*pair, sep="\n", end="\n\n")
            rates = (f"{100 * counts[flag] / len(pairs):.1f}" for flag in FLAGS)
            print(name, len(pairs), *rates, sep="\t")


if __name__ == "__main__":
    main()
