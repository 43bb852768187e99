"""The back end that runs a model with torch in this process."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from itertools import starmap
from typing import Any, get_args

import numpy as np

from mtqe.devices import choose_device
from mtqe.errors import UserError
from mtqe.estimate import PROBABILITIES, Estimate
from mtqe.files import folder_stamp
from mtqe.metrics import Floats
from mtqe.models import converted
from mtqe.models.ensemble import Ensemble
from mtqe.models.folder import ModelFolder
from mtqe.models.heads import Outputs
from mtqe.models.model import Encoded, Reader, predict
from mtqe.models.paragraphs import Parts
from mtqe.scoring.backend import ModelInfo, Pending
from mtqe.scoring.choices import Precision, device_for
from mtqe.scoring.lang_pairs import lang_pairs_of
from mtqe.texts.normalization import nfc
from mtqe.texts.ragged import Ints
from mtqe.texts.segment import Segment
from mtqe.workers import NO_WORKERS, Sealed

# A text is flagged above this share of unknown letters. A few rare ones do not hide its meaning.
_MOST_UNKNOWN_LETTERS = 1 / 3

# A chunk's parts, for each way in which the model reads it, and each segment's flags.
_Prepared = tuple[list[Parts], list[tuple[str, ...]]]


class TorchBackend:
    """Tokenizes a chunk, runs the network on it, and makes estimates of the outputs.

    Any `workers`, which were forked with this back end, do the first and the last of those steps.
    """

    ahead, workers = 1, NO_WORKERS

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
        self._network = network
        self._model, self._covers = model, cache(model.tokenizer.covers)
        self._readers: Sequence[Reader] = model.readings if isinstance(model, Ensemble) else [model]
        self._covered: set[str] = set()
        calibration, stamp = stored.description.calibration, folder_stamp(stored.folder)
        reads_lang_pair = isinstance(model, Ensemble) and bool(model.by_lang_pair)
        self.info = ModelInfo(
            label, model.heads, calibration, network.precision, stamp, reads_lang_pair
        )

    def start(self, segments: Sequence[Segment]) -> Pending:
        texts = [segment.texts for segment in segments]
        lang_pairs = lang_pairs_of(segments) if self.info.reads_lang_pair else []
        prepared = self.workers.submit(TorchBackend._prepare, self, texts)

        def run_network() -> Pending:
            encoded, rest = prepared()
            outputs = [
                predict(self._network, one, self._device, self._network.batches(one), self._map)
                for one in encoded
            ]
            return self.workers.submit(TorchBackend._finish, self, rest, outputs, lang_pairs)

        started = self.workers.in_turn(run_network)
        return lambda: started()()

    def _map(self, run: Callable[[Ints], Outputs], batches: list[Ints]) -> Iterable[Outputs]:
        def run_if_wanted(rows: Ints) -> Outputs:
            self.workers.require_running()
            return run(rows)

        return self._network.mapper(run_if_wanted, batches)

    def _prepare(self, texts: Sequence[tuple[str, str]]) -> tuple[list[Encoded], Sealed[_Prepared]]:
        """The tokens for the network, and all else that `_finish` needs."""
        segments = list(starmap(Segment, texts))
        read = [Parts(reader, segments) for reader in self._readers]
        is_halved = np.any([parts.is_halved for parts in read], axis=0).tolist()
        flags = list(map(self._flags, segments, is_halved))
        return [parts.encoded for parts in read], Sealed((read, flags))

    def _flags(self, segment: Segment, is_halved: bool) -> tuple[str, ...]:
        """The flags that depend on the model's vocabulary and window."""
        flags = []
        if any(map(self._is_unreadable, segment.texts)):
            flags.append("unknown_script")
        if is_halved:
            flags.append("too_long")
        return tuple(flags)

    def _is_unreadable(self, text: str) -> bool:
        if self._covered.issuperset(text):
            return False
        self._covered.update(filter(self._covers, set(text)))
        known = [self._covers(letter) for letter in filter(str.isalpha, nfc(text))]
        return known.count(False) > _MOST_UNKNOWN_LETTERS * len(known)

    def _require_numbers(self, outputs: Mapping[str, Floats]) -> None:
        """Refuse NaN, which no threshold rejects, and infinity, which clipping would hide."""
        for output in outputs.values():
            if not np.isfinite(output).all():
                advice = "Its weights are broken, as after training that diverged."
                if self.info.precision != "fp32":
                    advice = f"It may overflow in {self.info.precision}. Try --precision fp32."
                raise UserError(f"{self._name} gives outputs that are not numbers. {advice}")

    def _finish(
        self,
        prepared: Sealed[_Prepared],
        by_reader: Sequence[Mapping[str, Floats]],
        lang_pairs: Sequence[str],
    ) -> list[Estimate]:
        all_parts, flags = prepared.open()
        for outputs in by_reader:
            self._require_numbers(outputs)
        read = list(zip(all_parts, by_reader, strict=True))
        (parts, outputs), label = read[0], self.info.label
        if isinstance(self._model, Ensemble):
            scores = self._model.scores(self._model.features(read), lang_pairs)
        else:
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
        rows = zip(*columns.values(), strict=True)
        return [Estimate(**dict(zip(columns, row, strict=True))) for row in rows]
