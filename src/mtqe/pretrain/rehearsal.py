"""Find in memory what preparing would refuse, for a dry run.

All the text is read. Of a large corpus, only the start is filtered, and stands for the rest.
"""

import math
from collections import Counter
from itertools import chain

from mtqe.data.corpus import Corpus
from mtqe.errors import UserError
from mtqe.pretrain import making
from mtqe.pretrain.buckets import Pairs
from mtqe.pretrain.counts import Tallies, report_of
from mtqe.pretrain.filters import Filters
from mtqe.pretrain.recipe import CorpusSettings
from mtqe.pretrain.shards import BLOCK_PAIRS
from mtqe.pretrain.stream import Extent

MOST_KEPT = 100_000  # Of each corpus.


def _sample(corpora: list[Corpus], filters: Filters) -> tuple[Pairs, Tallies, int]:
    """Pairs that pass, in the order of the shards; the counts; and how many would pass in all."""
    kept, keys, tallies, total = [], set(), [], 0
    for corpus in corpora:
        tally, pairs = Counter[str](), corpus.pairs()
        for pair in pairs:
            reason, key = filters.judge(*pair)
            if not reason and filters.settings.drop_duplicates and key in keys:
                reason = "duplicate"
            tally.update(["read", reason or "kept"])
            if not reason:
                keys.add(key)
                kept.append((key, pair))
            if tally["kept"] == MOST_KEPT:
                break
        total += tally["kept"] + sum(1 for _ in pairs) * tally["kept"] // tally["read"]
        tallies.append(tally)
    return [pair for _, pair in sorted(kept)], tallies, total


def rehearse(settings: CorpusSettings) -> Extent:
    """Gives the size that the shards would have."""
    filters = Filters(settings.filters, making.guarded_sources(settings))
    pairs, tallies, kept = _sample(settings.corpora, filters)
    post_edits, edited_tallies, edited = _sample(settings.post_edits, filters)
    making.require_enough(settings, report_of(settings, tallies, edited_tallies))
    tokenizer = making.train_tokenizer(settings, pairs, post_edits)
    _, held_out = making.dev_pairs(settings, chain(pairs, post_edits), kept + edited)
    if not (left := [pair for pair in pairs + post_edits if pair[0] not in held_out]):
        raise UserError(making.NONE_LEFT)
    copies = making.copies_of_post_edits(settings, kept)
    total = (kept + copies * edited) * len(left) // len(pairs + post_edits)
    blocks = math.ceil(total / BLOCK_PAIRS)
    some = left[:: math.ceil(len(left) / BLOCK_PAIRS)]
    tokens = len(tokenizer.encode(list(chain.from_iterable(some))).values)
    return Extent(blocks, total // blocks, tokens / len(some))
