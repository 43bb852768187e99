"""Measure models against the targets of the default model, on the same rows for all.

python -m benchmarks.quality.default_model CACHE MODEL... [--split test | --quick] [--only SET ...]

Each model after the first has the 95% interval of its lead over the first, from paired resamples of
the sources. "length" is what the translations' length alone achieves. Metrics are means over
language pairs, and accuracy within a source is over all pairs of translations whose ratings differ
clearly. Large sets are sampled by source, and rows whose source any of the models was trained on
are left out. Sets that have no test split are measured only with dev.

`--quick` measures a sample of the dev sets, to compare short training runs. Estimates are kept in
the folder CACHE, so the script resumes.
"""

import argparse
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from benchmarks.common import print_table
from benchmarks.quality import figures, planted_errors, rated_sets
from benchmarks.quality.estimates import Remembering
from benchmarks.quality.figures import Figure
from benchmarks.quality.rated_sets import QUICK_SETS, SETS, Agreements, Rated
from mtqe.console import say
from mtqe.models.seen import SeenSources, hashes
from mtqe.scoring.scorer import Scorer

OTHER_SETS = "challenge", "interface", "traits", "godot"


def rated_figures(
    backends: Sequence[Remembering], arguments: argparse.Namespace
) -> Iterator[Figure]:
    models = list(map(Scorer, backends))
    trained_on = SeenSources.of_models(backend.stored for backend in backends).train
    agreements = []
    for name, one in (QUICK_SETS if arguments.quick else SETS).items():
        if name not in arguments.only or arguments.split not in one.splits:
            continue
        sample = Rated.read(one, arguments.split).sample(
            one._replace(tokens=arguments.tokens or one.tokens)
        )
        rated = sample.take(np.flatnonzero(~np.isin(hashes(sample.rows.sources), trained_on)))
        rows = rated.rows
        say(f"{name}: {len(rows):,} rows, without {len(sample.rows) - len(rows):,} trained on")
        if not len(rows):
            continue
        estimates = figures.estimates_of(models, rows.sources, rows.translations, rows.lang_pairs)
        yield from rated_sets.quality_figures(name, one, rated, estimates, arguments.detailed)
        if not arguments.quick:
            yield from rated_sets.acceptance_figures(name, rated, estimates, arguments.detailed)
        if one.difference:
            agreements.append(Agreements.of(rated, estimates, one.difference.least))
    if len(agreements) > 1:
        yield Agreements.pooled(agreements).figure("POOLED: within a source")


def calibration_figures(backends: Sequence[Remembering]) -> Iterator[Figure]:
    """How many language pairs each model accepts rows in, and whether en-es is among them."""
    accepting = []
    for backend in backends:
        fits = backend.info.calibration.by_lang_pair if backend.info.calibration else {}
        accepting.append([pair for pair, fit in fits.items() if fit.threshold is not None])
    yield Figure("language pairs with a guarantee", 0, list(map(len, accepting)), target="25")
    yield Figure("  en-es", 0, [pairs.count("en-es") for pairs in accepting], target="1")


def all_figures(backends: Sequence[Remembering], arguments: argparse.Namespace) -> Iterator[Figure]:
    models, only, split = list(map(Scorer, backends)), arguments.only, arguments.split
    yield from rated_figures(backends, arguments)
    if "challenge" in only:
        yield from planted_errors.challenge_figures(models, split)
    if "interface" in only and split == "dev":
        yield from planted_errors.interface_figures(models)
    if "traits" in only and split == "dev":
        yield from planted_errors.trait_figures(models)
    if "godot" in only:
        yield from planted_errors.godot_figures(models, split, 15 if arguments.quick else 100)
    if not arguments.quick:
        yield from calibration_figures(backends)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cache", type=Path)
    parser.add_argument("models", nargs="+", help="Models whose higher scores are better.")
    which = parser.add_mutually_exclusive_group()
    which.add_argument("--split", choices=["dev", "test"], default="dev")
    which.add_argument("--quick", action="store_true", help="About 350,000 tokens of dev.")
    names = [*SETS, *OTHER_SETS]
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    parser.add_argument("--tokens", type=int, help="Sample each rated set down to about so many.")
    parser.add_argument("--detailed", action="store_true", help="Also by language pair and domain.")
    parser.add_argument("--precision", default="auto")
    arguments = parser.parse_args()
    backends = [Remembering(m, arguments.cache, arguments.precision) for m in arguments.models]
    lines = (figure.cells() for figure in all_figures(backends, arguments))
    print_table(figures.header(arguments.models), lines)


if __name__ == "__main__":
    main()
