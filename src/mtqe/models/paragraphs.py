"""Pairs that are longer than a model's window: their parts, and the joining of the parts' outputs.

Scoring, evaluation, stacking and fine-tuning all split pairs here, so no text is ever cut off.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from mtqe.labels.labelled import LabelledPairs
from mtqe.labels.scale import Label
from mtqe.metrics import Floats, Predictions
from mtqe.models import heads
from mtqe.models.model import Encoded
from mtqe.texts import spans
from mtqe.texts.alignment import Pair, halves
from mtqe.texts.spans import Spans

Encode = Callable[[Sequence[str], Sequence[str]], Encoded]


def _encoded(encode: Encode, pairs: Sequence[Pair]) -> Encoded:
    return encode([pair[0] for pair in pairs], [pair[1] for pair in pairs])


def _fitting(encode: Encode, pair: Pair, too_long: bool) -> Iterator[Pair]:
    """Halve a pair until every part fits the model."""
    if too_long and max(map(len, pair)) > 1:
        both = halves(pair)
        for half, still_too_long in zip(both, _encoded(encode, both).too_long, strict=True):
            yield from _fitting(encode, half, still_too_long)
    else:
        yield pair


class Parts:
    """Some pairs, split into parts that fit the model. Most pairs are their own only part."""

    def __init__(self, encode: Encode, pairs: Sequence[Pair]) -> None:
        self.encoded = _encoded(encode, pairs)
        self.is_split = self.encoded.too_long
        splits = [[*_fitting(encode, *one)] for one in zip(pairs, self.is_split, strict=True)]
        self.pairs = [part for parts in splits for part in parts]
        if any(self.is_split):
            self.encoded = _encoded(encode, self.pairs)
        counts = [len(parts) for parts in splits]
        self.owners = np.repeat(np.arange(len(splits)), counts)  # Each part's pair.
        self._firsts = np.cumsum(counts) - counts
        lengths = np.array([len(translation) for _, translation in self.pairs])
        before = np.cumsum(lengths) - lengths
        self._starts = (before - before[self._firsts][self.owners]).tolist()
        tokens = np.add(*self.encoded.lengths)
        self._shares = tokens / np.bincount(self.owners, tokens)[self.owners]

    def scores(self, of_parts: Floats) -> Floats:
        """Each pair's score: the mean of its parts', weighted by their tokens."""
        return np.add.reduceat((self._shares * of_parts.T).T, self._firsts)

    def risks(self, outputs: Mapping[str, Any]) -> Floats | None:
        """The chance that any part of each pair has a major error, if the model gives one."""
        if "risk" not in outputs:
            return None
        return -np.expm1(np.add.reduceat(-np.logaddexp(0, outputs["risk"][:, 0]), self._firsts))

    def spans(
        self, outputs: Mapping[str, Any], thresholds: Sequence[float] = (0, 0)
    ) -> Sequence[Spans | None]:
        """Each pair's error spans, if the model gives any. `thresholds` are for words and gaps."""
        if "words" not in outputs:
            return [None] * len(self._firsts)
        found: list[Spans] = [()] * len(self._firsts)
        for part, (_, text) in enumerate(self.pairs):
            logits = outputs["words"][part] - np.array(thresholds, np.float32)
            if logits.max() > 0:  # Token offsets are needed only if a token is marked.
                severities = outputs["severity"][part] if "severity" in outputs else None
                own = heads.error_spans(text, self.encoded.offsets(part), logits, severities)
                found[self.owners[part]] += spans.shifted(own, self._starts[part])
        return [spans.without_repeats(errors) for errors in found]

    def predictions(
        self,
        outputs: Mapping[str, Any],
        label: Label,
        gold: LabelledPairs,
        thresholds: Sequence[float] = (0, 0),
    ) -> Predictions:
        """All that the metrics need of these outputs, for pairs that are the `gold` rows."""
        counts, texts = None, gold.translations
        if "words" in outputs and gold.has_spans:
            counts = spans.overlap_table(self.spans(outputs, thresholds), gold.spans, texts, texts)
        return Predictions(
            self.scores(label.to_score(outputs["score"])), self.risks(outputs), counts
        )

    def labelled(self, rows: LabelledPairs) -> LabelledPairs:
        """The parts of these labelled pairs, each with its own errors and its share of the weight.

        A sentence's label says nothing of where the errors are, so every part gets it.
        """
        parts = rows.take(self.owners)
        errors, majors = parts.spans, parts.major_errors
        for part in np.flatnonzero(np.take(self.is_split, self.owners)):
            whole, length = errors[part], len(self.pairs[part][1])
            moved = spans.shifted(whole or (), -self._starts[part])
            own = tuple(
                replace(span, start=max(0, span.start), end=min(length, span.end))
                for span in moved
                if (span.end > 0 or span.start == 0) and (span.start < length or span.end == length)
            )
            errors[part] = None if whole is None else own
            if majors[part] > 0:
                majors[part] = spans.has_major(own) if spans.has_major(moved) else np.nan
        return replace(
            parts,
            sources=[source for source, _ in self.pairs],
            translations=[translation for _, translation in self.pairs],
            weights=parts.weights * self._shares,
        )
