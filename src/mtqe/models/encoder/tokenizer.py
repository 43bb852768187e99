"""Pairs as a pretrained encoder reads them: joined into one sequence, or each side by itself."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self, TypeVar

import numpy as np
import torch
from tokenizers import Encoding, Tokenizer, normalizers
from torch import Tensor

from mtqe.data.ragged import Ints, Ragged
from mtqe.models.batches import Batch, Inputs, Layout

T = TypeVar("T")


@dataclass(frozen=True)
class Sequences(Batch):
    """A packed batch of token sequences for one encoder."""

    ids: Tensor
    segments: Tensor  # Token type ids: which text of a joined pair each token is from.
    layout: Layout


@dataclass(frozen=True)
class Texts(Inputs):
    """The sequences for each of a network's encoders."""

    parts: tuple[Sequences, ...]

    @property
    def layouts(self) -> list[Layout]:
        return [part.layout for part in self.parts]


@dataclass(frozen=True)
class EncodedTexts:
    """Tokenised pairs: one joined sequence each, or all sources and then all translations."""

    ids: Ragged
    segments: Ragged
    pairs: int
    separate: bool  # Whether sources and translations go to an encoder each.
    too_long: Sequence[bool]
    offsets: Callable[[int], Ints]

    @property
    def lengths(self) -> tuple[Ints, Ints]:
        sides = self.ids.lengths.reshape(-1, self.pairs)
        return sides[:-1].sum(0), sides[-1]

    def batch(self, rows: Ints) -> Texts:
        sides = [rows + start for start in range(0, len(self.ids), self.pairs)]
        parts = sides if self.separate else [np.concatenate(sides)]
        sequences = []
        for part in parts:
            ids, segments = self.ids.take(part), self.segments.take(part)
            tensors = torch.from_numpy(ids.values).long(), torch.from_numpy(segments.values).long()
            sequences.append(Sequences(*tensors, Layout.of(ids.lengths)))
        return Texts(tuple(sequences))


class EncoderTokenizer:
    """A Hugging Face tokenizer that normalises to NFC and truncates to `max_tokens`."""

    def __init__(self, serialized: str, max_tokens: int) -> None:
        self.serialized = serialized
        self._tokenizer = Tokenizer.from_str(serialized)
        self._tokenizer.no_padding()
        # The library's truncation keeps all pairs of overflowing windows, in quadratic memory.
        self._tokenizer.no_truncation()
        self._max_tokens = max_tokens
        steps = filter(None, [normalizers.NFC(), self._tokenizer.normalizer])
        self._tokenizer.normalizer = normalizers.Sequence(list(steps))
        added = self._tokenizer.get_added_tokens_decoder()
        self._special = {number for number, token in added.items() if token.special}
        self._tokenizer.encode_special_tokens = True  # A user's "[SEP]" is text.

    def __deepcopy__(self, memo: object) -> Self:
        return self  # It never changes, and a copy would forget `encode_special_tokens`.

    def encode(
        self, sources: Sequence[str], translations: Sequence[str], joined: bool, separate: bool
    ) -> EncodedTexts:
        texts = (
            list(zip(sources, translations, strict=True)) if joined else [*sources, *translations]
        )
        encodings: list[Encoding] = self._tokenizer.encode_batch_fast(texts)
        truncated = np.array([len(encoding) > self._max_tokens for encoding in encodings])
        return EncodedTexts(
            Ragged.of([self._truncated(encoding, encoding.ids) for encoding in encodings]),
            Ragged.of([self._truncated(encoding, encoding.type_ids) for encoding in encodings]),
            len(sources),
            separate,
            list(map(bool, truncated.reshape(-1, len(sources)).sum(0))),
            lambda row: self._offsets(sources[row], translations[row]),
        )

    def covers(self, character: str) -> bool:
        """Whether it avoids the unknown token, the only special one that text can produce."""
        encoding = self._tokenizer.encode(character, add_special_tokens=False)
        return self._special.isdisjoint(encoding.ids)

    def _truncated(self, encoding: Encoding, values: list[T]) -> list[T]:
        """Keep the values of the tokens that fit in the window. The longer text is cut first."""
        if len(values) <= self._max_tokens:
            return values
        sides = encoding.sequence_ids
        lengths = sides.count(0), sides.count(1)
        room = self._max_tokens - (len(sides) - sum(lengths))
        shorter = min(*lengths, room // 2)
        left = [shorter, room - shorter] if lengths[0] <= lengths[1] else [room - shorter, shorter]
        kept = []
        for side, value in zip(sides, values, strict=True):
            if side is not None:
                left[side] -= 1
            if side is None or left[side] >= 0:
                kept.append(value)
        return kept

    def _offsets(self, source: str, translation: str) -> Ints:
        encoding = self._tokenizer.encode(source, translation)
        in_translation = [side == 1 for side in encoding.sequence_ids]
        offsets = np.array(self._truncated(encoding, encoding.offsets))
        return offsets * np.array(self._truncated(encoding, in_translation))[:, None]
