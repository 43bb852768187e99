"""The engine that runs a model in this process."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, partial
from itertools import count
from pathlib import Path
from typing import get_args

import numpy as np
import torch
from numpy.typing import NDArray

from mtqe.data import spans, token_marks
from mtqe.data.normalization import composed
from mtqe.data.spans import Span, Spans
from mtqe.errors import UserError
from mtqe.models import loading, transquest
from mtqe.models.folder import Description
from mtqe.models.inference import ForScoring, usual_batch_tokens, usual_precision
from mtqe.models.model import Encoded, predict, predict_words
from mtqe.scoring.choices import Precision
from mtqe.scoring.engine import About, Pending, stamp
from mtqe.scoring.estimate import Estimate, Pair
from mtqe.scoring.parts import halves

MOST_UNKNOWN_LETTERS = 1 / 3  # Of a side. A few rare characters do not hide its meaning.


def device_named(name: str) -> torch.device:
    if not (match := re.fullmatch(r"auto|cpu|cuda(?::(\d+))?", name)):
        raise UserError(f"'{name}' is not a device. The choices are auto, cpu, cuda and cuda:N.")
    gpus = torch.cuda.device_count() if name != "cpu" and torch.cuda.is_available() else 0
    index = int(match[1] or 0)
    if name.startswith("cuda") and index >= gpus:
        raise UserError(f"The device {name} was asked for, but torch finds {gpus or 'no'} GPUs.")
    return torch.device("cuda", index) if gpus else torch.device("cpu")


class LocalEngine:
    ahead = 1

    def __init__(self, name: str, folder: Path, device: str, precision: Precision) -> None:
        if precision not in get_args(Precision):
            choices = ", ".join(get_args(Precision))
            raise UserError(f"'{precision}' is not a precision. The choices are {choices}.")
        self._device = device_named(device)
        model = None if loading.is_bare_encoder(folder) else loading.load(folder)
        if model is None or model.label is None:
            raise UserError(
                f"{name} is {'a predictor' if model else 'an encoder'} with no estimator, so it "
                f"cannot score yet. Train one with `mtqe finetune RECIPE --init {name} --out DIR`."
            )
        chosen = usual_precision(model.network, self._device) if precision == "auto" else precision
        self._encode, self._spells = model.encode, cache(model.tokenizer.spells)
        self._batch_tokens = usual_batch_tokens(model.network, self._device)
        self._network = ForScoring(model, self._device, chosen)
        calibration = None if transquest.holds(folder) else Description.read(folder).calibration
        self.about = About(model.label, model.marks_words, calibration, chosen, stamp(folder))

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
        if all(map(self._spells, set(text))):
            return False
        known = [self._spells(letter) for letter in filter(str.isalpha, composed(text))]
        return known.count(False) > MOST_UNKNOWN_LETTERS * len(known)

    def _finish(
        self, split: list[list[Pair]], flags: Sequence[tuple[str, ...]], encoded: Encoded
    ) -> list[Estimate]:
        arguments = self._network, encoded, self._device, self._batch_tokens
        marked: Iterable[Spans | None]
        if self.about.marks_words:
            outputs, logits = predict_words(*arguments)
            marked = _marked(split, encoded, logits)
        else:
            outputs, marked = predict(*arguments), [None] * len(split)
        owners = np.repeat(np.arange(len(split)), [len(parts) for parts in split])
        weights = np.add(*encoded.lengths)
        shares = weights / np.bincount(owners, weights)[owners]
        means = np.bincount(owners, shares * self.about.label.to_score(outputs)).tolist()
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
                words, values = token_marks.by_word(text, encoded.places(row), logits[row])
                own = spans.from_marks(words, [value > 0 for value in values])
                found += [Span(start + offset, end + offset) for start, end in own]
            offset += len(text)
        yield tuple(dict.fromkeys(found))
