"""`mtqe calibrate`: a copy of a model that also gives intervals, and says what to accept."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from mtqe import guarantees
from mtqe.console import say
from mtqe.data.labels import Label, Labelled
from mtqe.data.reading import Reading
from mtqe.errors import UserError
from mtqe.files import require_writable
from mtqe.metrics import Floats
from mtqe.models import folder as folders
from mtqe.models import transquest
from mtqe.models.calibration import Calibration, Fitted, Promise
from mtqe.scoring.choices import Precision
from mtqe.scoring.local import LocalEngine
from mtqe.scoring.scorer import Scorer
from mtqe.scoring.verdicts import without_verdicts


def fit(
    scores: Floats, gold: Floats, label: Label, coverage: float, promise: Promise | None
) -> Fitted:
    sign, found = label.sign, None
    if promise:
        bad = sign * gold < sign * promise.worse_than
        found = guarantees.threshold(sign * scores, bad, promise.risk, promise.confidence)
    margin = guarantees.margin(scores - gold, coverage)
    return Fitted(rows=len(gold), margin=margin, threshold=None if found is None else sign * found)


def _require_enough(rows: int, coverage: float, promise: Promise | None) -> None:
    if rows < (needed := guarantees.rows_for_interval(coverage)):
        raise UserError(f"{rows} rows are too few for that coverage, which needs {needed:,}.")
    if promise and rows <= (
        needed := guarantees.rows_for_promise(promise.risk, promise.confidence)
    ):
        raise UserError(
            f"{rows} rows are too few for that promise, which needs more than {needed:,} good "
            "ones. Add rows, raise --risk or lower --confidence."
        )


def _line(name: str, fitted: Fitted, scores: Floats, label: Label, promise: Promise | None) -> str:
    line = f"{name}\t{fitted.rows}\t{fitted.margin:.4f}"
    if not promise:
        return line
    if fitted.threshold is None:
        say(
            f"Warning: {name} has too few rows, or too few that the model can tell are good, to "
            "keep the promise. None will be accepted."
        )
        return f"{line}\tnone\t0%"
    accepted = np.mean([fitted.accepts(score, label.sign) for score in scores])
    return f"{line}\t{fitted.threshold:.4f}\t{accepted:.0%}"


def _unseen_rows(folder: Path, data: Sequence[str], column: str, how: Reading) -> Labelled:
    seen = folders.rows_seen(folder)
    parts = [Labelled.read([name], column, how) for name in data]
    rows = Labelled.join(parts)
    for name, part in zip([*data, "That data"], [*parts, rows], strict=True):
        if seen & {part.fingerprint, *part.contents}:
            raise UserError(
                f"{name} trained the model or chose its weights, so it would flatter it. "
                "Calibrate on rows that did neither."
            )
    return rows


def calibrate(
    name: str,
    folder: Path,
    data: Sequence[str],
    column: str | None,
    how: Reading,
    coverage: float,
    promise: Promise | None,
    precision: Precision,
    out: Path,
) -> list[str]:
    """Gives the lines of a table of what was found."""
    require_writable(out)
    if (out / "model").exists() or (out / folders.DESCRIPTION_FILE).exists():
        raise UserError(f"{out} holds a model already. Choose another --out.")
    if transquest.holds(folder):
        raise UserError(
            f"{name} does not say what it predicts. Put it on your labels' scale first, "
            "with `mtqe stack`."
        )
    engine = without_verdicts(LocalEngine(name, folder, "auto", precision))
    stored, label = folders.Stored.at(folder), engine.about.label
    if promise and label.higher_is_better is None:
        raise UserError(f"{name} does not say which scores are good, so it can promise nothing.")
    rows = _unseen_rows(folder, data, column or label.name, how)
    _require_enough(len(rows), coverage, promise)
    scores = np.array([one.score for one in Scorer(engine).score(rows.sources, rows.translations)])
    overall, by_pair = fit(scores, rows.labels, label, coverage, promise), {}
    lines = ["rows of\tcount\tmargin" + "\tthreshold\taccepted" * bool(promise)]
    for pair, own in rows.by_lang_pair().items():
        if len(own) < guarantees.rows_for_interval(coverage):
            say(f"Warning: {pair} has too few rows to be calibrated by itself.")
            continue
        by_pair[pair] = fit(scores[own], rows.labels[own], label, coverage, promise)
        lines.append(_line(pair, by_pair[pair], scores[own], label, promise))
    if [fitted.rows for fitted in by_pair.values()] != [len(rows)]:
        lines.append(_line("all", overall, scores, label, promise))
    calibration = Calibration(
        precision=engine.about.precision,
        coverage=coverage,
        promise=promise,
        overall=overall,
        by_lang_pair=by_pair,
        data=rows.fingerprint,
    )
    folders.copy(stored, out / "model", calibration)
    return lines
