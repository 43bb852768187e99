"""The back end that runs a model with torch, in this process."""

import re
from collections.abc import Iterator, Sequence
from functools import cache, partial
from itertools import count
from typing import get_args

import numpy as np
from numpy.typing import NDArray

from mtqe.data import spans
from mtqe.data.normalization import composed
from mtqe.data.spans import Span, Spans
from mtqe.devices import choose_device
from mtqe.errors import UserError
from mtqe.files import folder_stamp
from mtqe.models import heads, loading
from mtqe.models.folder import ModelFolder
from mtqe.models.inference import InferenceNetwork, default_batch_tokens, default_precision
from mtqe.models.model import Encoded, predict
from mtqe.scoring.backend import ModelInfo, Pending
from mtqe.scoring.choices import Precision
from mtqe.scoring.estimate import Estimate, Pair

_SENTENCE_END = re.compile(r"""(?:[.!?…।؟]["'”’»)]*\s|[。！？\n])\s*(?=\S)""")
_WORD_END = re.compile(r"\s+(?=\S)")


def _ends(pattern: re.Pattern[str], text: str) -> list[int]:
    return [match.end() for match in pattern.finditer(text)]


def _cut(text: str, share: float, within: float) -> int:
    """The end of a sentence near that share of the text, or else of a word or a character."""
    wanted = share * len(text)
    for pattern in (_SENTENCE_END, _WORD_END):
        nearest = min(_ends(pattern, text), key=lambda at: abs(at - wanted), default=0)
        if nearest and abs(nearest - wanted) <= within * len(text):
            return nearest
    return round(wanted)


def halves(pair: Pair) -> list[Pair]:
    source, translation = pair
    first = _cut(source, 0.5, within=0.25)
    share = first / len(source) if len(source) > 20 else 0.5
    second = _cut(translation, share, within=0.1)
    ours, theirs = _ends(_SENTENCE_END, source), _ends(_SENTENCE_END, translation)
    if first in ours and len(ours) == len(theirs):
        second = theirs[ours.index(first)]
    return [(source[:first], translation[:second]), (source[first:], translation[second:])]


MOST_UNKNOWN_LETTERS = 1 / 3  # Of a side. A few rare characters do not hide its meaning.


class TorchBackend:
    ahead = 1

    def __init__(self, name: str, stored: ModelFolder, device: str, precision: Precision) -> None:
        if precision not in get_args(Precision):
            choices = ", ".join(get_args(Precision))
            raise UserError(f"'{precision}' is not a precision. The choices are {choices}.")
        self._device = choose_device(device)
        model = loading.load(stored)
        if model.label is None:
            raise UserError(
                f"{name} is a predictor with no estimator, so it cannot score yet. "
                f"Train one with `mtqe finetune RECIPE --init {name} --out DIR`."
            )
        chosen = (
            default_precision(model.network, self._device) if precision == "auto" else precision
        )
        self._encode, self._covers = model.encode, cache(model.tokenizer.covers)
        self._batch_tokens = default_batch_tokens(model.network, self._device)
        self._network = InferenceNetwork(model, self._device, chosen)
        calibration, stamp = stored.description.calibration, folder_stamp(stored.folder)
        self.info = ModelInfo(model.label, model.heads, calibration, chosen, stamp)

    def _encoded(self, pairs: Sequence[Pair]) -> Encoded:
        return self._encode([pair[0] for pair in pairs], [pair[1] for pair in pairs])

    def _parts(self, pair: Pair, too_long: bool) -> Iterator[Pair]:
        if too_long and max(map(len, pair)) > 1:
            both = halves(pair)
            for half, still in zip(both, self._encoded(both).too_long, strict=True):
                yield from self._parts(half, still)
        else:
            yield pair

    def start(self, pairs: Sequence[Pair]) -> Pending:
        encoded = self._encoded(pairs)
        too_long = encoded.too_long
        split = list(map(list, map(self._parts, pairs, too_long)))
        if any(too_long):
            encoded = self._encoded([part for parts in split for part in parts])

        flags = [
            ("unknown_script",) * any(map(self._is_unreadable, pair)) + ("too_long",) * long
            for pair, long in zip(pairs, too_long, strict=True)
        ]
        return partial(self._finish, split, flags, encoded)

    def _is_unreadable(self, text: str) -> bool:
        if all(map(self._covers, set(text))):
            return False
        known = [self._covers(letter) for letter in filter(str.isalpha, composed(text))]
        return known.count(False) > MOST_UNKNOWN_LETTERS * len(known)

    def _finish(
        self, split: list[list[Pair]], flags: Sequence[tuple[str, ...]], encoded: Encoded
    ) -> list[Estimate]:
        found = predict(self._network, encoded, self._device, self._batch_tokens)
        marked = (
            _marked(split, encoded, found["words"]) if "words" in found else [None] * len(split)
        )
        owners = np.repeat(np.arange(len(split)), [len(parts) for parts in split])
        weights = np.add(*encoded.lengths)
        shares = weights / np.bincount(owners, weights)[owners]
        means = np.bincount(owners, shares * self.info.label.to_score(found["score"])).tolist()
        return [
            Estimate(mean, own, spans=wrong)
            for mean, own, wrong in zip(means, flags, marked, strict=True)
        ]


def _marked(
    split: list[list[Pair]], encoded: Encoded, logits: Sequence[NDArray[np.floating]]
) -> Iterator[Spans]:
    """Each pair's spans, from those of its parts."""
    rows = count()
    for parts in split:
        found, offset = [], 0
        for (_, text), row in zip(parts, rows, strict=False):
            if logits[row].max() > 0:  # Or there is no need to find where the tokens are.
                words, values = heads.word_logits(text, encoded.offsets(row), logits[row])
                own = spans.from_marks(words, [value > 0 for value in values])
                found += [Span(start + offset, end + offset) for start, end in own]
            offset += len(text)
        yield tuple(dict.fromkeys(found))
