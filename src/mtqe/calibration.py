"""`mtqe calibrate`: conformal intervals, and a threshold for accepting rows at a bounded risk."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from mtqe.console import Progress, say, table
from mtqe.data.labels import Label, LabelledPairs
from mtqe.errors import UserError
from mtqe.files import require_writable
from mtqe.formats.options import ReadOptions
from mtqe.languages import languages_of
from mtqe.metrics import Floats
from mtqe.models import folder as folders
from mtqe.models import importers
from mtqe.models.folder import Calibration, CalibrationFit, Promise
from mtqe.models.seen import SeenSources
from mtqe.opening import open_model
from mtqe.scoring.choices import Precision
from mtqe.scoring.estimate import Estimate
from mtqe.scoring.postprocess import uncalibrated
from mtqe.scoring.scorer import Scorer
from mtqe.scoring.torch_backend import TorchBackend

# The shares of accepted rows at which searches for the threshold start, and their step.
_STARTS, _STEP = (0.1, 0.25, 0.5), 0.01


def _rows_for_interval(coverage: float) -> int:
    return math.ceil(coverage / (1 - coverage) - 1e-9)


def conformal_margin(errors: NDArray[np.float64], coverage: float) -> float:
    """Split conformal prediction (Lei et al. 2018), on absolute errors."""
    return float(np.sort(np.abs(errors))[math.ceil((len(errors) + 1) * coverage - 1e-9) - 1])


def _rows_for_promise(risk: float, confidence: float) -> int:
    """The fewest accepted rows that can prove the risk bound, even if none of them is bad."""
    return math.ceil(math.log((1 - confidence) / len(_STARTS)) / math.log(1 - risk))


def risk_threshold(
    goodness: NDArray[np.float64], bad: NDArray[np.bool_], risk: float, confidence: float
) -> float | None:
    """The lowest goodness above which the share of bad rows is provably at most `risk`.

    This is Learn then Test (Angelopoulos et al. 2021) with exact binomial tests. From each start,
    ever more rows are accepted until a test fails. The starts split `1 - confidence` evenly.
    """
    order = np.argsort(-goodness, kind="stable")
    descending, mistakes = goodness[order], np.concatenate([[0], np.cumsum(bad[order])])
    rows, passed, alpha = len(order), [], (1 - confidence) / len(_STARTS)
    for start in _STARTS:
        first = max(round(start * rows), _rows_for_promise(risk, confidence))
        for candidate in descending[first :: max(1, round(_STEP * rows))]:
            accepted = np.searchsorted(-descending, -candidate)
            if stats.binom.cdf(mistakes[accepted], accepted, risk) > alpha:
                break
            passed.append(float(candidate))
    return min(passed, default=None)


def _fit(
    estimates: Sequence[Estimate],
    gold: Floats,
    label: Label,
    coverage: float,
    promise: Promise | None,
) -> CalibrationFit:
    """The interval's margin and, given a promise, the acceptance threshold for one set of rows."""
    sign, threshold = label.sign, None
    scores = np.array([one.score for one in estimates])
    if promise:
        # The promise is about the accepted rows, and a flagged one never is.
        unflagged = np.array([not one.flags for one in estimates])
        bad = sign * gold[unflagged] < sign * promise.worse_than
        threshold = risk_threshold(sign * scores[unflagged], bad, promise.risk, promise.confidence)
    margin = conformal_margin(scores - gold, coverage)
    return CalibrationFit(
        rows=len(gold), margin=margin, threshold=None if threshold is None else sign * threshold
    )


def _require_enough(rows: int, coverage: float, promise: Promise | None) -> None:
    if rows < (needed := _rows_for_interval(coverage)):
        raise UserError(f"{rows} rows are too few for that coverage, which needs {needed:,}.")
    if promise and rows <= (needed := _rows_for_promise(promise.risk, promise.confidence)):
        raise UserError(
            f"{rows} rows are too few for that promise, which needs more than {needed:,} good "
            "ones. Add rows, raise --risk or lower --confidence."
        )


def _table_row(
    name: str,
    fitted: CalibrationFit,
    estimates: Sequence[Estimate],
    label: Label,
    promise: Promise | None,
) -> list[str]:
    line = [name, str(fitted.rows), f"{fitted.margin:.4f}"]
    if not promise:
        return line
    if fitted.threshold is None:
        say(
            f"Warning: {name} has too few rows, or too few that the model can tell are good, to "
            "keep the promise. None will be accepted."
        )
        return [*line, "none", "0%"]
    accepted = [fitted.accepts(one.score, label.sign) and not one.flags for one in estimates]
    return [*line, f"{fitted.threshold:.4f}", f"{np.mean(accepted):.0%}"]


def _unseen_rows(
    model: folders.ModelFolder, data: Sequence[str], column: str, options: ReadOptions
) -> LabelledPairs:
    """Read the labelled rows, less those whose sources the model was trained or selected on."""
    seen, notes = SeenSources.of_models([model]), list[str]()
    # A data set that is known only as a whole is refused only when it is checked alone.
    for name in data if seen.whole_sets and len(data) > 1 else ():
        seen.drop_seen(LabelledPairs.read([name], column, options), [])
    rows = seen.drop_seen(LabelledPairs.read(data, column, options), notes)
    for note in notes:
        say(note)
    return rows


def calibrate(
    name: str,
    data: Sequence[str],
    column: str | None,
    options: ReadOptions,
    coverage: float,
    promise: Promise | None,
    precision: Precision,
    out: Path,
) -> str:
    """Save a calibrated copy of the model in `out`. Returns a table of margins and thresholds."""
    require_writable(out)
    if (out / "model").exists() or (out / folders.DESCRIPTION_FILE).exists():
        raise UserError(f"{out} holds a model already. Choose another --out.")
    stored = open_model(name)
    if stored.description.provenance == importers.PROVENANCE:
        raise UserError(
            f"{name} does not say what it predicts. Put it on your labels' scale first, "
            "with `mtqe stack`."
        )
    backend = uncalibrated(TorchBackend(name, stored, "auto", precision))
    label = backend.info.label
    if promise and label.higher_is_better is None:
        raise UserError(f"{name} does not say which scores are good, so it can promise nothing.")
    rows = _unseen_rows(stored, data, column or label.name, options)
    _require_enough(len(rows), coverage, promise)
    lang_pairs = [pair if languages_of(pair) else None for pair in rows.lang_pairs]
    with Progress("Scoring", len(rows)):
        estimates = Scorer(backend).score(rows.sources, rows.translations, lang_pair=lang_pairs)
    label.require_same_scale(rows, np.array([one.score for one in estimates]))
    overall, by_pair = _fit(estimates, rows.labels, label, coverage, promise), {}
    lines = [["pair", "rows", "margin", *(["threshold", "accepted"] if promise else [])]]
    for pair, indices in rows.by_lang_pair().items():
        if len(indices) < _rows_for_interval(coverage):
            say(f"Warning: {pair} has too few rows to be calibrated. None will be accepted.")
            continue
        pair_estimates = [estimates[row] for row in indices]
        by_pair[pair] = _fit(pair_estimates, rows.labels[indices], label, coverage, promise)
        lines.append(_table_row(pair, by_pair[pair], pair_estimates, label, promise))
    if any(rows.lang_pairs) and not by_pair:
        raise UserError("No language pair has enough rows to be calibrated. Add rows.")
    if not by_pair:
        lines.append(_table_row("all", overall, estimates, label, promise))
    elif unnamed := rows.lang_pairs.count(""):
        say(
            f"{unnamed:,} rows name no language pair, so no pair is calibrated on them. "
            "Add --lang-pair to name theirs."
        )
    calibration = Calibration(
        precision=backend.info.precision,
        coverage=coverage,
        promise=promise,
        overall=overall,
        by_lang_pair=by_pair,
        data=rows.fingerprint,
    )
    folders.copy_folder(stored, out / "model", calibration)
    return table(lines, numbers=range(1, 5))
