"""From the logits of a pair's tokens to those of its words, and to its error spans."""

from collections.abc import Mapping
from itertools import compress
from typing import NamedTuple, Self

import numpy as np

from mtqe.models.heads import GAP, UNLABELLED, WORD, Floats
from mtqe.texts import spans
from mtqe.texts.ragged import Ints
from mtqe.texts.spans import Span, Spans

# Where no word reaches its threshold, those whose logit is this close to the highest are marked.
_NEAR_THE_PEAK = 0.5


class Words(NamedTuple):
    """The words of a text, and the tokens that stand for them and for the gaps between them."""

    offsets: list[spans.Offsets]
    tokens: list[list[int]]
    gaps: list[int]  # The token after each gap, or `UNLABELLED` for a gap inside a token.

    @classmethod
    def of(cls, text: str, offsets: Ints, first: int = 0, last: int | None = None) -> Self:
        """The words of `text[first:last]`. `offsets` has each token's start and end in the text."""
        last = len(text) if last is None else last
        token_at = [UNLABELLED] * len(text)
        inside = np.flatnonzero((offsets[:, 1] > first) & (offsets[:, 0] < last))
        for token, (start, end) in zip(inside.tolist(), offsets[inside].tolist(), strict=True):
            token_at[start:end] = [token] * (end - start)
        words = spans.words(text, first, last)
        tokens = [sorted(set(token_at[start:end]) - {UNLABELLED}) for start, end in words]
        gaps = [
            own[0] if own and own[0] not in before else UNLABELLED
            for before, own in zip([[], *tokens], tokens, strict=False)
        ]
        return cls(words, tokens, [*gaps, len(offsets) - 1])

    def logits(self, of_tokens: Floats) -> list[float]:
        """Logits in the order gap, word, gap and so on. A word has the mean of its tokens'.

        `of_tokens` has a column for words and one for gaps, or a single one for both.
        """
        word_column, gap_column = of_tokens[:, 0].tolist(), of_tokens[:, -1].tolist()
        values = [-np.inf] * (2 * len(self.tokens) + 1)
        values[::2] = [-np.inf if token == UNLABELLED else gap_column[token] for token in self.gaps]
        values[1::2] = [
            sum(word_column[token] for token in own) / len(own) if own else -np.inf
            for own in self.tokens
        ]
        return values


class MarkedText(NamedTuple):
    """One side of a pair with its tokens' offsets, and their logits for words and for gaps."""

    text: str
    offsets: Ints
    logits: Floats

    @classmethod
    def of_source(cls, text: str, offsets: Ints, source_words: Floats) -> Self:
        """A source, whose gaps are never marked, from the output of the source word head."""
        return cls(text, offsets, np.pad(source_words, ((0, 0), (0, 1)), constant_values=-np.inf))

    @property
    def peak(self) -> float:
        """The highest logit of a word or a gap."""
        return max(Words.of(self.text, self.offsets).logits(self.logits))

    def _marked_stretch(self, logits: Floats) -> tuple[int, int]:
        """The offsets of the stretch with all logits above 0, widened to spaces.

        Finding words is slow, so it is done only there.
        """
        text, is_marked = self.text, (logits[:, WORD] > 0) | (logits[:, GAP] > 0)
        marked = [(start, end) for start, end in self.offsets[is_marked].tolist() if end]
        if logits[-1, GAP] > 0:
            marked.append((max(0, len(text.rstrip()) - 1), len(text)))
        if not marked:
            return 0, 0
        end = text.find(" ", marked[-1][1] + 1)
        return text.rfind(" ", 0, marked[0][0]) + 1, len(text) if end < 0 else end

    def errors(self, outputs: Mapping[str, Floats], cut: float = 0) -> Spans:
        """The spans of the words and gaps whose logits are above `cut`.

        A span's severity and category go by its words' logits from those heads, in `outputs`.
        """
        logits = self.logits - np.float32(cut)
        words = Words.of(self.text, self.offsets, *self._marked_stretch(logits))
        found = spans.from_marks(words.offsets, [value > 0 for value in words.logits(logits)])

        def total(span: Span, of_tokens: Floats) -> float:
            return sum(compress(words.logits(of_tokens), spans.to_marks(words.offsets, [span])))

        def described(span: Span) -> Span:
            severity: spans.Severity | None = None
            category: spans.Category | None = None
            if "severity" in outputs:
                severity = "major" if total(span, outputs["severity"]) > 0 else "minor"
            if "category" in outputs and span.start == span.end:
                category = "omission"
            elif "category" in outputs:
                totals = [total(span, column[:, None]) for column in outputs["category"].T]
                category = spans.CATEGORIES[int(np.argmax(totals))]
            return Span(span.start, span.end, severity, category)

        return tuple(map(described, found))


def error_spans(
    source: MarkedText | None,
    translation: MarkedText,
    outputs: Mapping[str, Floats],
    is_at_risk: bool,
) -> tuple[Spans, Spans]:
    """The spans of the `source` that are left out, and those of the `translation` that are wrong.

    `outputs` has each per-token head's logits. A pair that `is_at_risk` always gets a span: if no
    word reaches its threshold, the likeliest ones are marked as a major error.
    """

    def spans_above(cut: float) -> tuple[Spans, Spans]:
        omitted = source.errors(outputs, cut) if source else ()
        omitted = tuple(Span(one.start, one.end, one.severity, "omission") for one in omitted)
        return omitted, translation.errors(outputs, cut)

    omitted, wrong = spans_above(0)
    if is_at_risk and not (omitted or wrong):
        peak = max(side.peak for side in (source, translation) if side)
        omitted, wrong = (
            tuple(span.with_severity("major") for span in side)
            for side in spans_above(peak - _NEAR_THE_PEAK)
        )
    return omitted, wrong
