"""Splitting segments that are longer than a model's window, and joining the parts' outputs.

Scoring, evaluation, stacking and fine-tuning all split segments here, so no text is ever cut off.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from mtqe.labels.labelled import LabelledPairs
from mtqe.labels.scale import Label
from mtqe.metrics import Floats, Predictions
from mtqe.models.heads import HEADS, error_spans
from mtqe.models.model import Encoded
from mtqe.texts import spans
from mtqe.texts.alignment import halves
from mtqe.texts.segment import Segment
from mtqe.texts.spans import Spans

Encode = Callable[[Sequence[str], Sequence[str]], Encoded]


def _encoded(encode: Encode, segments: Sequence[Segment]) -> Encoded:
    return encode([one.source for one in segments], [one.translation for one in segments])


def _fitting(encode: Encode, segment: Segment, too_long: bool) -> Iterator[Segment]:
    """Halve a segment until every part fits the model."""
    if too_long and max(map(len, segment.texts)) > 1:
        both = halves(segment)
        for half, still_too_long in zip(both, _encoded(encode, both).too_long, strict=True):
            yield from _fitting(encode, half, still_too_long)
    else:
        yield segment


class Parts:
    """Segments, split into parts that fit the model. Most segments have a single part.

    `segments` are the parts, `encoded` their tokens, and `owners` the index of each part's whole
    segment. `is_split` has an item for each whole segment.
    """

    def __init__(self, encode: Encode, wholes: Sequence[Segment]) -> None:
        self.encoded = _encoded(encode, wholes)
        self.is_split = self.encoded.too_long
        splits = [
            list(_fitting(encode, whole, too_long))
            for whole, too_long in zip(wholes, self.is_split, strict=True)
        ]
        self.segments = [part for parts in splits for part in parts]
        if any(self.is_split):
            self.encoded = _encoded(encode, self.segments)
        counts = [len(parts) for parts in splits]
        self.owners = np.repeat(np.arange(len(splits)), counts)
        self._firsts = np.cumsum(counts) - counts
        lengths = np.array([len(part.translation) for part in self.segments])
        before = np.cumsum(lengths) - lengths
        self._starts = (before - before[self._firsts][self.owners]).tolist()
        tokens = np.add(*self.encoded.lengths)
        self._shares = tokens / np.bincount(self.owners, tokens)[self.owners]

    def scores(self, of_parts: Floats) -> Floats:
        """Each segment's score: the mean of its parts', weighted by their tokens."""
        return np.add.reduceat((self._shares * of_parts.T).T, self._firsts)

    def probabilities(self, logits: Floats) -> Floats:
        """The chance that any part of each segment has what a head looks for, from its logits."""
        return -np.expm1(np.add.reduceat(-np.logaddexp(0, logits[:, 0]), self._firsts))

    def spans(
        self, outputs: Mapping[str, Any], thresholds: Sequence[float] = (0, 0)
    ) -> Sequence[Spans | None]:
        """Each segment's error spans, or None. `thresholds` are for words and for gaps."""
        if "words" not in outputs:
            return [None] * len(self._firsts)
        token_heads = [name for name, head in HEADS.items() if head.per_token and name in outputs]
        found: list[Spans] = [()] * len(self._firsts)
        cutoffs = np.array(thresholds, np.float32)
        for part, segment in enumerate(self.segments):
            logits = outputs["words"][part] - cutoffs
            if logits.max() > 0:  # Token offsets are needed only if a token is marked.
                of_tokens = {name: outputs[name][part] for name in token_heads} | {"words": logits}
                own = error_spans(segment.translation, self.encoded.offsets(part), of_tokens)
                start = self._starts[part]
                found[self.owners[part]] += spans.shifted(own, start) if start else own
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
        risks = self.probabilities(outputs["risk"]) if "risk" in outputs else None
        return Predictions(self.scores(label.to_score(outputs["score"])), risks, counts)

    def labelled(self, rows: LabelledPairs) -> LabelledPairs:
        """The parts of these labelled pairs, each with its own errors and its share of the weight.

        A sentence's label says nothing of where the errors are, so every part gets it.
        """
        parts = rows.take(self.owners)
        errors, majors = parts.spans, parts.major_errors
        for part in np.flatnonzero(np.take(self.is_split, self.owners)):
            whole, length = errors[part], len(self.segments[part].translation)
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
            sources=[part.source for part in self.segments],
            translations=[part.translation for part in self.segments],
            weights=parts.weights * self._shares,
        )
