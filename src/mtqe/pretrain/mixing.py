"""Several corpora in one run: their names, their shares of the stream, and dev pairs from each."""

import zlib
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from mtqe.datasets.downloads import shown
from mtqe.pretrain.recipe import CorpusSettings
from mtqe.shards import TextPair
from mtqe.texts.ragged import Ints

MOST_HELD_OUT_SHARE = 0.05
_LEAST_SAMPLED = 1 / 16  # The least share of the tokens that a pass uses.
_LEAST_HELD_OUT = 20  # Pairs of a corpus, below which its dev figure says little.


def short_names(settings: CorpusSettings) -> list[str]:
    """A name for each corpus's dev figure. Models store these, so they have no folders in them."""
    names = []
    for corpus in settings.all_corpora:
        file = Path(shown(corpus.data or corpus.target or "")).name
        described = " ".join(filter(None, [file, corpus.stated_pair]))
        names.append(getattr(corpus, "name", None) or described)
    return [f"{name} {n}" if names.count(name) > 1 else name for n, name in enumerate(names, 1)]


def sampling_rates(settings: CorpusSettings, pairs: Ints, tokens: Ints) -> list[float]:
    """How often one pass over the shards takes a pair of each corpus, given the corpora's sizes.

    A corpus's share of the stream is its weight times its size to the power of 1/temperature. The
    highest rate is 1, so that no pair comes twice in a pass, and each pass draws the others anew.
    Only where a pass would then use very little of what it reads are the rates higher.
    """
    weights = np.ones(len(pairs))
    weights[: len(settings.corpora)] = [corpus.weight for corpus in settings.corpora]
    rates = weights * np.maximum(pairs, 1) ** (1 / settings.temperature - 1)
    rates /= min(rates[pairs > 0].max(), np.average(rates, weights=tokens) / _LEAST_SAMPLED)
    return [float(f"{rate:.9g}") for rate in rates]


def held_out_of_each(pairs: Iterable[TextPair], count: int) -> list[TextPair]:
    """About `count` dev pairs, equally many from each corpus that is large enough.

    They are chosen by their sources' hashes. Corpora that translate one text into many languages
    then give up the same sources, each of which is lost to all of them.
    """
    by_corpus = defaultdict(list)
    for pair in pairs:
        by_corpus[pair.corpus].append(pair)
    dev = []
    for _, rows in sorted(by_corpus.items()):
        wanted = max(_LEAST_HELD_OUT, count // len(by_corpus))
        rows.sort(key=lambda pair: zlib.crc32(pair.source.encode()))
        dev += rows[: min(wanted, max(1, int(len(rows) * MOST_HELD_OUT_SHARE)))]
    return dev
