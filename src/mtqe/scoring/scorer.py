"""Text in, estimates out, in the same order."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import torch

from mtqe.data.batches import sorted_batches
from mtqe.data.reader import check_length
from mtqe.errors import UserError
from mtqe.models.folder import SourceModel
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

    def __init__(self, folder: Path) -> None:
        model = SourceModel.load(folder)
        if model.estimator is None or model.label is None:
            raise UserError(
                f"{folder} is a predictor with no estimator, so it cannot score yet. "
                f"Train one with `mtqe finetune RECIPE --init {folder} --out DIR`."
            )
        self._device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self._tokenizer, self._label = model.tokenizer, model.label
        self._predictor = model.predictor.to(self._device)
        self._estimator = model.estimator.to(self._device)

    @property
    def label(self) -> str:
        """The name of what the scores estimate, such as `hter`."""
        return self._label.name

    @property
    def higher_is_better(self) -> bool:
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
            check_length(*pair, f"The pair at index {index}")
        scores: list[float] = []
        for start in range(0, len(sources), CHUNK_ROWS):
            chunk = slice(start, start + CHUNK_ROWS)
            scores += self._scores(sources[chunk], translations[chunk])
        return [
            Estimate(score, () if source.strip() and translation.strip() else ("empty",))
            for score, source, translation in zip(scores, sources, translations, strict=True)
        ]

    @torch.inference_mode()
    def _scores(self, sources: list[str], translations: list[str]) -> list[float]:
        outputs = np.empty(len(sources))
        for rows, pairs in sorted_batches(*map(self._tokenizer.encode, (sources, translations))):
            pairs = pairs.to(self._device)
            outputs[rows] = (
                self._estimator(self._predictor(pairs), pairs.target_layout).cpu().numpy()
            )
        return self._label.restore(outputs).tolist()
