"""Text in, estimates out, in the same order."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import torch

from mtqe.data.reader import check_length
from mtqe.errors import UserError
from mtqe.models import loading
from mtqe.models.model import predict
from mtqe.scoring.estimate import Estimate

CHUNK_ROWS = 4096  # Tokenised and sorted together.


def _segments(texts: Iterable[str], name: str) -> list[str]:
    if isinstance(texts, str):
        raise UserError(f"{name} must be a list of strings, not one string.")
    segments = list(texts)
    for index, segment in enumerate(segments):
        if not isinstance(segment, str):
            raise UserError(f"{name}[{index}] is {segment!r}, not a string.")
    return segments


class Scorer:
    """A loaded model. Get one from `mtqe.load`."""

    def __init__(self, name: str, folder: Path) -> None:
        model = None if loading.is_bare_encoder(folder) else loading.load(folder)
        if model is None or model.label is None:
            raise UserError(
                f"{name} is {'a predictor' if model else 'an encoder'} with no estimator, so it "
                f"cannot score yet. Train one with `mtqe finetune RECIPE --init {name} --out DIR`."
            )
        self._device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self._encode, self._label = model.encode, model.label
        self._network = model.network.to(self._device)

    @property
    def label(self) -> str:
        """The name of what the scores estimate, such as `hter`."""
        return self._label.name

    @property
    def higher_is_better(self) -> bool | None:
        """None for a TransQuest model, which does not say."""
        return self._label.higher_is_better

    def score(self, sources: Iterable[str], translations: Iterable[str]) -> list[Estimate]:
        """One estimate for each source and its translation."""
        sources, translations = (
            _segments(sources, "sources"),
            _segments(translations, "translations"),
        )
        if len(sources) != len(translations):
            raise UserError(
                f"There are {len(sources)} sources but {len(translations)} translations."
            )
        for index, pair in enumerate(zip(sources, translations, strict=True)):
            check_length(*pair, place=f"The pair at index {index}")
        chunks = (slice(start, start + CHUNK_ROWS) for start in range(0, len(sources), CHUNK_ROWS))
        return [one for chunk in chunks for one in self._chunk(sources[chunk], translations[chunk])]

    def _chunk(self, sources: list[str], translations: list[str]) -> Iterator[Estimate]:
        pairs = self._encode(sources, translations)
        scores = self._label.to_score(predict(self._network, pairs, self._device)).tolist()
        for score, cut, *texts in zip(scores, pairs.too_long, sources, translations, strict=True):
            flags = {"empty": not all(map(str.strip, texts)), "too_long": cut}
            yield Estimate(score, tuple(name for name, raised in flags.items() if raised))
