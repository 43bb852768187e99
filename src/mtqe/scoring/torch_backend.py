"""The back end that runs a model with torch in this process."""

from collections.abc import Mapping, Sequence
from functools import cache, partial
from typing import Any, get_args

import numpy as np
from torch import nn

from mtqe.devices import choose_device
from mtqe.errors import UserError
from mtqe.estimate import PROBABILITIES, Estimate
from mtqe.files import folder_stamp
from mtqe.models import converted
from mtqe.models.folder import ModelFolder
from mtqe.models.model import predict
from mtqe.models.paragraphs import Parts
from mtqe.scoring.backend import ModelInfo, Pending
from mtqe.scoring.choices import Precision, device_for
from mtqe.texts.normalization import nfc
from mtqe.texts.segment import Segment

# A text is flagged above this share of unknown letters. A few rare ones do not hide its meaning.
_MOST_UNKNOWN_LETTERS = 1 / 3


class TorchBackend:
    """Tokenizes a chunk when it is started, and runs the network when its result is asked for."""

    ahead = 1

    def __init__(self, name: str, stored: ModelFolder, device: str, precision: Precision) -> None:
        if precision not in get_args(Precision):
            choices = ", ".join(get_args(Precision))
            raise UserError(f"'{precision}' is not a precision. The choices are {choices}.")
        self._name, self._device = name, choose_device(device_for(device, precision))
        if (label := stored.description.label) is None:
            raise UserError(
                f"{name} is a predictor with no estimator, so it cannot score yet. "
                f"Train one with `mtqe finetune RECIPE --init {name} --out DIR`."
            )
        model, network = converted.load(stored, self._device, precision)
        self._network: nn.Module = network
        self._model, self._covers = model, cache(model.tokenizer.covers)
        self._batch_tokens = network.batch_tokens
        calibration, stamp = stored.description.calibration, folder_stamp(stored.folder)
        self.info = ModelInfo(label, model.heads, calibration, network.precision, stamp)

    def start(self, segments: Sequence[Segment]) -> Pending:
        parts = Parts(self._model, segments)
        return partial(self._finish, parts, list(map(self._flags, segments, parts.is_halved)))

    def _flags(self, segment: Segment, is_halved: bool) -> tuple[str, ...]:
        """The flags that depend on the model's vocabulary and window."""
        flags = []
        if any(map(self._is_unreadable, segment.texts)):
            flags.append("unknown_script")
        if is_halved:
            flags.append("too_long")
        return tuple(flags)

    def _is_unreadable(self, text: str) -> bool:
        if all(map(self._covers, set(text))):
            return False
        known = [self._covers(letter) for letter in filter(str.isalpha, nfc(text))]
        return known.count(False) > _MOST_UNKNOWN_LETTERS * len(known)

    def _require_numbers(self, outputs: Mapping[str, Any]) -> None:
        """Refuse NaN, which no threshold rejects, and infinity, which clipping would hide."""
        for output in outputs.values():
            values = np.concatenate(output) if isinstance(output, list) else output
            if not np.isfinite(values).all():
                advice = "Its weights are broken, as after training that diverged."
                if self.info.precision != "fp32":
                    advice = f"It may overflow in {self.info.precision}. Try --precision fp32."
                raise UserError(f"{self._name} gives outputs that are not numbers. {advice}")

    def _finish(self, parts: Parts, flags: Sequence[tuple[str, ...]]) -> list[Estimate]:
        outputs = predict(self._network, parts.encoded, self._device, self._batch_tokens)
        self._require_numbers(outputs)
        label = self.info.label
        scores = parts.scores(label.to_score(outputs["score"]), outputs.get("risk"), label)
        source_spans, spans = parts.spans(outputs)
        columns: dict[str, Sequence[Any]] = {
            "score": scores.tolist(),
            "flags": flags,
            "spans": spans,
            "source_spans": source_spans,
        }
        for name in outputs.keys() & PROBABILITIES:
            columns[name] = parts.probabilities(outputs[name]).tolist()
        return [
            Estimate(**{name: column[row] for name, column in columns.items()})
            for row in range(len(flags))
        ]
