"""The back end that runs a model with torch in this process, splitting pairs that are too long."""

import re
from collections.abc import Iterator, Sequence
from functools import cache, partial
from itertools import count
from typing import get_args

import numpy as np
from numpy.typing import NDArray

from mtqe.data import spans
from mtqe.data.normalization import nfc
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
# A text is flagged above this share of unknown letters. A few rare ones do not hide its meaning.
_MOST_UNKNOWN_LETTERS = 1 / 3


def _ends(pattern: re.Pattern[str], text: str) -> list[int]:
    return [match.end() for match in pattern.finditer(text)]


def _cut_offset(text: str, share: float, within: float) -> int:
    """Where to cut near `share` of the text: at a sentence's end, else a word's, else anywhere."""
    wanted = share * len(text)
    for pattern in (_SENTENCE_END, _WORD_END):
        nearest = min(_ends(pattern, text), key=lambda end: abs(end - wanted), default=0)
        if nearest and abs(nearest - wanted) <= within * len(text):
            return nearest
    return round(wanted)


def halves(pair: Pair) -> list[Pair]:
    """Split a pair in two near the middle, at matching sentence ends where there are any."""
    source, translation = pair
    src_cut = _cut_offset(source, 0.5, within=0.25)
    share = src_cut / len(source) if len(source) > 20 else 0.5
    mt_cut = _cut_offset(translation, share, within=0.1)
    source_ends, translation_ends = _ends(_SENTENCE_END, source), _ends(_SENTENCE_END, translation)
    if src_cut in source_ends and len(source_ends) == len(translation_ends):
        mt_cut = translation_ends[source_ends.index(src_cut)]
    return [(source[:src_cut], translation[:mt_cut]), (source[src_cut:], translation[mt_cut:])]


def _error_spans(
    splits: list[list[Pair]], encoded: Encoded, logits: Sequence[NDArray[np.floating]]
) -> Iterator[Spans]:
    """Each pair's spans, from those of its parts."""
    rows = count()
    for parts in splits:
        pair_spans, offset = [], 0
        for (_, text), row in zip(parts, rows, strict=False):
            if logits[row].max() > 0:  # Token offsets are needed only if a token is marked.
                words, values = heads.word_logits(text, encoded.offsets(row), logits[row])
                part_spans = spans.from_marks(words, [value > 0 for value in values])
                pair_spans += [Span(start + offset, end + offset) for start, end in part_spans]
            offset += len(text)
        yield tuple(dict.fromkeys(pair_spans))


class TorchBackend:
    """Tokenizes a chunk when it is started, and runs the network when its result is asked for."""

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

    def _encode_pairs(self, pairs: Sequence[Pair]) -> Encoded:
        return self._encode([pair[0] for pair in pairs], [pair[1] for pair in pairs])

    def _parts(self, pair: Pair, too_long: bool) -> Iterator[Pair]:
        """Halve a pair until every part fits the model."""
        if too_long and max(map(len, pair)) > 1:
            both = halves(pair)
            for half, still_too_long in zip(both, self._encode_pairs(both).too_long, strict=True):
                yield from self._parts(half, still_too_long)
        else:
            yield pair

    def start(self, pairs: Sequence[Pair]) -> Pending:
        encoded = self._encode_pairs(pairs)
        too_long = encoded.too_long
        splits = list(map(list, map(self._parts, pairs, too_long)))
        if any(too_long):
            encoded = self._encode_pairs([part for parts in splits for part in parts])

        flags = [
            ("unknown_script",) * any(map(self._is_unreadable, pair)) + ("too_long",) * is_long
            for pair, is_long in zip(pairs, too_long, strict=True)
        ]
        return partial(self._finish, splits, flags, encoded)

    def _is_unreadable(self, text: str) -> bool:
        if all(map(self._covers, set(text))):
            return False
        known = [self._covers(letter) for letter in filter(str.isalpha, nfc(text))]
        return known.count(False) > _MOST_UNKNOWN_LETTERS * len(known)

    def _finish(
        self, splits: list[list[Pair]], flags: Sequence[tuple[str, ...]], encoded: Encoded
    ) -> list[Estimate]:
        outputs = predict(self._network, encoded, self._device, self._batch_tokens)
        error_spans = (
            _error_spans(splits, encoded, outputs["words"])
            if "words" in outputs
            else [None] * len(splits)
        )
        # A split pair's score is the mean of its parts' scores, weighted by their tokens.
        owners = np.repeat(np.arange(len(splits)), [len(parts) for parts in splits])
        weights = np.add(*encoded.lengths)
        shares = weights / np.bincount(owners, weights)[owners]
        means = np.bincount(owners, shares * self.info.label.to_score(outputs["score"])).tolist()
        return [
            Estimate(mean, pair_flags, spans=pair_spans)
            for mean, pair_flags, pair_spans in zip(means, flags, error_spans, strict=True)
        ]
