"""The SentencePiece model that both languages share, with its normalisation inside."""

import io
import re
from collections.abc import Iterable, Sequence
from typing import Self

import numpy as np
import regex
from pydantic import Field, PositiveInt
from sentencepiece import SentencePieceProcessor, SentencePieceTrainer

from mtqe.config import Settings
from mtqe.data.normalization import Normalization, composed, normalizer
from mtqe.data.ragged import Ints, Ragged
from mtqe.errors import UserError

TOKENIZER_FILE = "tokenizer.model"
UNKNOWN, BOUNDARY, MASK = range(3)


class TokenizerSettings(Settings):
    vocab_size: int = Field(default=32000, ge=32)
    sample_pairs: PositiveInt = 200_000  # Training takes about 20 bytes for each character.
    normalization: Normalization = Normalization()


class Tokenizer:
    def __init__(self, serialized: bytes) -> None:
        self.serialized = serialized
        self._pieces = SentencePieceProcessor(model_proto=serialized)

    @classmethod
    def train(cls, texts: Iterable[str], settings: TokenizerSettings) -> Self:
        """A small corpus may give fewer pieces than `vocab_size`."""
        model = io.BytesIO()
        try:
            SentencePieceTrainer.train(
                sentence_iterator=iter(texts),
                model_writer=model,
                normalizer=normalizer(settings.normalization, for_pieces=True),
                vocab_size=settings.vocab_size,
                hard_vocab_limit=False,
                character_coverage=0.9999,
                max_sentence_length=2**20,
                unk_id=UNKNOWN,
                eos_id=BOUNDARY,
                bos_id=-1,
                control_symbols=["<mask>"],
                num_threads=8,  # The pieces depend on it, so it does not follow the machine.
                minloglevel=2,
            )
        except (RuntimeError, ValueError) as error:
            if needed := re.search(r"smaller than required_chars\. \d+ vs (\d+)", str(error)):
                raise UserError(
                    f"The corpus's characters alone need {needed[1]} pieces. "
                    "Raise data.tokenizer.vocab_size."
                ) from None
            raise
        return cls(model.getvalue())

    def __deepcopy__(self, memo: object) -> Self:
        return self  # It never changes.

    def __len__(self) -> int:
        return self._pieces.get_piece_size()

    def offsets(self, text: str) -> Ints:
        """Where each token comes from. The pieces' own offsets would count added spaces."""
        _, origins = self._pieces.normalize(composed(text), with_offsets=True)
        if composed(text) != text:
            starts = [one.start() for one in regex.finditer(r"\X", text) for _ in composed(one[0])]
            origins = np.append(starts, len(text))[origins]
        found, at = [], 0
        for piece in self._pieces.encode(composed(text), out_type=str):
            first, at = at + piece.startswith("▁"), at + len(piece)
            later = (origin for origin in origins[at:] if origin > origins[at - 1])
            found.append((origins[first], next(later, len(text))) if first < at else (0, 0))
        return np.array([*found, (0, 0)])

    def covers(self, character: str) -> bool:
        return UNKNOWN not in self._pieces.encode(character)

    def encode(self, texts: Sequence[str], threads: int = -1) -> Ragged:
        """Each text's pieces, closed by the boundary token. By default it uses every core."""
        texts = list(map(composed, texts))
        return Ragged.of(self._pieces.encode(texts, add_eos=True, num_threads=threads))
