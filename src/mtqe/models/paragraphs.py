"""Reading a segment in parts, and combining the parts' outputs into the segment's.

A model that reads `by_sentence` gets aligned sentences, as a person would read them. Any model gets
halves of what is longer than its window. Scoring, evaluation, stacking and fine-tuning all split
segments here, so no text is ever cut off.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from operator import itemgetter
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from mtqe.labels.labelled import LabelledPairs
from mtqe.labels.scale import Label
from mtqe.metrics import Floats, Predictions
from mtqe.models.batches import Batch
from mtqe.models.heads import HEADS
from mtqe.models.model import Encoded, Reader
from mtqe.models.word_marks import NEAR_THE_PEAK, MarkedTexts, Words
from mtqe.texts import spans
from mtqe.texts.alignment import halves
from mtqe.texts.excerpts import Excerpt, Part
from mtqe.texts.parts import sentence_parts
from mtqe.texts.ragged import Ints, ranges
from mtqe.texts.segment import Segment
from mtqe.texts.spans import Span, Spans

# Only part of what a sentence scores below a good one counts as an error: sigmoid(_SHARPNESS * the
# logit of its risk). That is 3% at a risk of 0.15, and 94% at a risk of 0.8.
_SHARPNESS = 2
_TINY = 1e-30  # Keeps the gradient of a square root finite at 0.


@dataclass(frozen=True)
class Paragraphs(Batch):
    """Combines the outputs for sentences into those for paragraphs, in scoring and in training.

    One error costs the same as it would alone, and right sentences cost nothing. Errors add up as
    the root of the sum of their squares: each one more costs less, as in people's ratings, and the
    small doubts about many right sentences stay small.
    """

    owners: Tensor  # [sentences]: the number of each one's paragraph.
    shares: Tensor  # [sentences]: each one's share of its paragraph's tokens.
    count: int

    def _sum(self, values: Tensor) -> Tensor:
        return values.new_zeros(self.count).index_add(0, self.owners, values)

    def _root_sum_square(self, values: Tensor) -> Tensor:
        return (self._sum(values.square()) + _TINY).sqrt()

    def scores(self, scores: Tensor, risks: Tensor | None, label: Label) -> Tensor:
        """Each paragraph's score: the mean of its sentences' scores, made worse by their errors.

        The mean has only a sentence's share of its error, so the rest of the error is subtracted.
        Scores are in the label's units. `risks` are logits, and without them nothing is an error.
        """
        mean = self._sum(self.shares * scores)
        if risks is None or label.good is None:
            return mean
        shortfalls = (label.sign * (label.good - scores)).relu()
        errors = torch.sigmoid(_SHARPNESS * risks[:, 0].detach()) * shortfalls
        return mean - label.sign * self._root_sum_square((1 - self.shares) * errors)

    def logits(self, logits: Tensor) -> Tensor:
        """Each paragraph's logit for a head of whole pairs, such as the risk, from its sentences'.

        What adds up is each sentence's hazard, -log(1 - probability).
        """
        hazards = self._root_sum_square(F.softplus(logits[:, 0]))
        return (hazards + torch.log(-torch.expm1(-hazards)))[:, None]


def _encoded(model: Reader, parts: Sequence[Part]) -> Encoded:
    return model.encode([one.source.text for one in parts], [one.translation.text for one in parts])


def _fitting(model: Reader, part: Part, too_long: bool) -> Iterator[Part]:
    """Halve a part until every piece fits the model's window."""
    source, translation = part
    if not too_long or max(len(source.text), len(translation.text)) <= 1:
        yield part
        return
    first, _ = halves(Segment(source.text, translation.text))
    source_cut, translation_cut = map(len, first.texts)
    both = [
        Part(source[:source_cut], translation[:translation_cut]),
        Part(source[source_cut:], translation[translation_cut:]),
    ]
    for half, still_too_long in zip(both, _encoded(model, both).too_long, strict=True):
        yield from _fitting(model, half, still_too_long)


def _read(model: Reader, segment: Segment) -> list[Part]:
    if model.by_sentence:
        return sentence_parts(segment.source, segment.translation)
    return [Part(Excerpt.whole(segment.source), Excerpt.whole(segment.translation))]


def _within(excerpt: Excerpt, errors: Spans | None) -> Spans | None:
    """The errors of a text that lie in this excerpt of it, at the excerpt's offsets."""
    if errors is None:
        return None
    return tuple(span for span in map(excerpt.from_original, errors) if span is not None)


def _with_gap_beside(translation: Excerpt, errors: Spans, has_omission: bool) -> Spans:
    """The errors for a part, with a gap between two parts given to the one that `has_omission`.

    A dropped sentence joins one neighbour, while its gap may be marked at the edge of the other.
    """
    start, end = translation.bounds

    def placed(span: Span) -> Span | None:
        if span.start < span.end or start < span.start < end:
            return span
        if not has_omission or not start - 1 <= span.start <= end + 1:
            return None
        edge = min(max(span.start, start), end)
        return replace(span, start=edge, end=edge)

    return tuple(span for span in map(placed, errors) if span is not None)


def _in_order(errors: Iterable[Span]) -> Spans:
    """The errors sorted and without repeats, which the overlapping forms of a plural can give."""
    return tuple(sorted(spans.without_repeats(errors), key=lambda span: span.start))


class Parts:
    """Segments, split into the parts that a model reads. Most segments have a single part.

    `encoded` has the parts' tokens, `owners` the index of each part's segment, and `shares` its
    share of that segment's tokens. `is_halved` says which segments did not fit the window.
    """

    def __init__(self, model: Reader, segments: Sequence[Segment]) -> None:
        self._by_sentence = model.by_sentence
        read = [_read(model, segment) for segment in segments]
        self._parts = [part for parts in read for part in parts]
        self.owners = np.repeat(np.arange(len(read)), [len(parts) for parts in read])
        self.encoded = _encoded(model, self._parts)
        too_long = self.encoded.too_long
        self.is_halved: list[bool] = (np.bincount(self.owners, too_long) > 0).tolist()
        if any(too_long):
            pieces = [
                list(_fitting(model, part, is_long))
                for part, is_long in zip(self._parts, too_long, strict=True)
            ]
            self._parts = [piece for own in pieces for piece in own]
            self.owners = np.repeat(self.owners, [len(own) for own in pieces])
            self.encoded = _encoded(model, self._parts)
        self.counts = np.bincount(self.owners)
        self._firsts = np.cumsum(self.counts) - self.counts
        lengths = self.encoded.lengths
        self._first_tokens, tokens = np.cumsum(lengths[1]) - lengths[1], np.add(*lengths)
        self.shares = tokens / np.bincount(self.owners, tokens)[self.owners]
        self._paragraphs = Paragraphs(
            torch.from_numpy(self.owners), torch.from_numpy(self.shares), len(segments)
        )

    def __len__(self) -> int:
        return len(self._parts)

    def sums(self, of_parts: Any) -> Any:
        """For each segment, the sum of an array's rows for its parts."""
        return np.add.reduceat(of_parts, self._firsts)

    def maxima(self, of_parts: Any) -> Any:
        """For each segment, the largest of its parts' values."""
        return np.maximum.reduceat(of_parts, self._firsts)

    def means(self, of_parts: Floats) -> Floats:
        """For each segment, the mean of its parts' values, weighted by their tokens."""
        return self.sums((self.shares * of_parts.T).T)

    def scores(self, of_parts: Floats, risks: Floats | None, label: Label) -> Floats:
        """Each segment's score, from its parts' scores and the logits of any `risks`."""
        if not self._by_sentence or risks is None:
            return self.means(of_parts)
        scores = self._paragraphs.scores(torch.from_numpy(of_parts), torch.from_numpy(risks), label)
        return label.clipped(scores).numpy()

    def probabilities(self, logits: Floats) -> Floats:
        """Each segment's probability for a head such as the risk: that it holds for any part."""
        if self._by_sentence:
            return self._paragraphs.logits(torch.from_numpy(logits))[:, 0].sigmoid().numpy()
        return -np.expm1(self.sums(-np.logaddexp(0, logits[:, 0])))

    def _at_risk(self, outputs: Mapping[str, Floats]) -> NDArray[np.bool_]:
        """Which parts must get a span. A model without the category head forces none.

        They are the parts with a risk of 0.5 or more, and the riskiest part of each such segment.
        """
        if "risk" not in outputs or "category" not in outputs:
            return np.zeros(len(self), bool)
        logits = outputs["risk"][:, 0]
        is_riskiest = logits == self.maxima(logits)[self.owners]
        is_likely = self.probabilities(outputs["risk"])[self.owners] >= 0.5
        return (logits >= 0) | (is_riskiest & is_likely)

    def words(self, numbers: Ints, of_source: bool = False) -> tuple[Words, Ints]:
        """The words of these parts' translations or sources, and the indices of their tokens.

        The words count those tokens from 0.
        """
        parts = [self._parts[number] for number in numbers.tolist()]
        if of_source:
            words = Words([one.source.text for one in parts], self.encoded.source_offsets(numbers))
        else:
            words = Words([one.translation.text for one in parts], self.encoded.offsets(numbers))
        return words, ranges(self._first_tokens[numbers], self.encoded.lengths[1][numbers])

    def _marked_side(
        self, outputs: Mapping[str, Floats], at_risk: NDArray[np.bool_], is_source: bool
    ) -> tuple[Ints, MarkedTexts] | None:
        """The parts that may have spans on one side, with their words, or None if none may.

        Finding a text's words takes time, so that is done only if it has a marked token.
        """
        logits = outputs.get("source_words" if is_source else "words")
        if logits is None:
            return None
        has_marks = np.logical_or.reduceat(logits > 0, self._first_tokens).any(1)
        numbers = np.flatnonzero(has_marks | at_risk)
        if not len(numbers):
            return None
        words, tokens = self.words(numbers, is_source)
        names = [name for name, head in HEADS.items() if head.per_token and name in outputs]
        own = {name: outputs[name].take(tokens, axis=0) for name in names}
        return numbers, MarkedTexts(words, own, is_source)

    def _by_segment(
        self, side: tuple[Ints, MarkedTexts] | None, cuts: Floats, is_source: bool
    ) -> list[Spans]:
        """Each segment's spans on one side, at its own offsets. `cuts` has one for each part."""
        by_segment: list[Spans] = [()] * len(self.counts)
        if side:
            numbers, marked = side
            owners, part_numbers = self.owners[numbers].tolist(), numbers.tolist()
            for text, errors in groupby(marked.errors(cuts[numbers]), key=itemgetter(0)):
                part, owner = self._parts[part_numbers[text]], owners[text]
                excerpt = part.source if is_source else part.translation
                own = tuple(excerpt.to_original(span) for _, span in errors)
                is_in_order = excerpt.is_whole and not by_segment[owner]
                by_segment[owner] = own if is_in_order else _in_order(by_segment[owner] + own)
        return by_segment

    def spans(
        self, outputs: Mapping[str, Floats], thresholds: Sequence[float] = (0, 0)
    ) -> tuple[Sequence[Spans | None], Sequence[Spans | None]]:
        """Each segment's source spans, and its translation's. They are None without their head.

        `thresholds` are the logits above which words and gaps are marked. A part that is at risk
        always gets a span: if no word reaches its threshold, the likeliest ones are marked.
        """
        unknown = [None] * len(self.counts)
        if "words" not in outputs:
            return unknown, unknown
        outputs = {**outputs, "words": outputs["words"] - np.array(thresholds, np.float32)}
        at_risk = self._at_risk(outputs)
        source = self._marked_side(outputs, at_risk, is_source=True)
        translation = self._marked_side(outputs, at_risk, is_source=False)
        peaks = np.full(len(self), -np.inf)
        for numbers, marked in filter(None, [source, translation]):
            peaks[numbers] = np.maximum(peaks[numbers], marked.peaks)
        cuts = np.where(at_risk & (peaks <= 0), peaks - NEAR_THE_PEAK, 0)
        wrong = self._by_segment(translation, cuts, is_source=False)
        if "source_words" not in outputs:
            return unknown, wrong
        return self._by_segment(source, cuts, is_source=True), wrong

    def predictions(
        self,
        scores: Floats,
        outputs: Mapping[str, Floats],
        gold: LabelledPairs,
        thresholds: Sequence[float] = (0, 0),
    ) -> Predictions:
        """All that the metrics need, of the `gold` rows' scores and their parts' outputs."""
        counts, texts = None, gold.translations
        if "words" in outputs and gold.has_spans:
            _, found = self.spans(outputs, thresholds)
            counts = spans.overlap_table(found, gold.spans, texts, texts)
        risks = self.probabilities(outputs["risk"]) if "risk" in outputs else None
        return Predictions(scores, risks, counts)

    def labelled(self, rows: LabelledPairs) -> LabelledPairs:
        """The parts of these labelled pairs, each with its own errors and its share of the weight.

        Every part gets its pair's score. A major error stays only with the part that has its span,
        and is unknown for all parts if no span locates it.
        """
        parts = rows.take(self.owners)
        errors, omitted, majors = parts.spans, parts.source_spans, parts.major_errors
        for number, (source, translation) in enumerate(self._parts):
            is_whole = translation.text == parts.translations[number]
            if is_whole and source.text == parts.sources[number]:
                continue
            is_located = spans.has_major(errors[number] or ())
            whole, is_omission_located = errors[number], bool(omitted[number])
            omitted[number] = _within(source, omitted[number])
            if whole and is_omission_located:
                whole = _with_gap_beside(translation, whole, bool(omitted[number]))
            errors[number] = _within(translation, whole)
            if majors[number] > 0:
                majors[number] = spans.has_major(errors[number] or ()) if is_located else np.nan
        return replace(
            parts,
            sources=[part.source.text for part in self._parts],
            translations=[part.translation.text for part in self._parts],
            weights=parts.weights * self.shares,
        )
