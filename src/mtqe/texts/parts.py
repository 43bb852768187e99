"""How a model reads a pair: as parts, each a few sentences beside their translation."""

from itertools import pairwise

from mtqe.texts.excerpts import Excerpt, Part
from mtqe.texts.sentence_alignment import sure_cuts


def sentence_parts(source: str, translation: str) -> list[Part]:
    """Split a pair into parts that say the same on both sides. There is at least one."""
    whole = Part(Excerpt.whole(source), Excerpt.whole(translation))
    cuts = sure_cuts(source, translation)
    if not cuts:
        return [whole]
    return [
        Part(
            whole.source[start[0] : end[0]].stripped(),
            whole.translation[start[1] : end[1]].stripped(),
        )
        for start, end in pairwise([(0, 0), *cuts, (len(source), len(translation))])
    ]
