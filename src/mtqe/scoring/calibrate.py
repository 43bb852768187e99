"""`mtqe calibrate`: a copy of a model that also gives intervals, and says what to accept."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from mtqe import guarantees
from mtqe.console import say
from mtqe.data.labels import Label, Labelled
from mtqe.data.languages import languages_of
from mtqe.data.reading import Reading
from mtqe.errors import UserError
from mtqe.files import require_writable
from mtqe.metrics import Floats
from mtqe.models import folder as folders
from mtqe.models import transquest
from mtqe.models.calibration import Calibration, Fitted, Promise
from mtqe.models.seen import Seen
from mtqe.scoring.choices import Precision
from mtqe.scoring.estimate import Estimate
from mtqe.scoring.local import LocalEngine
from mtqe.scoring.scorer import Scorer
from mtqe.scoring.verdicts import without_verdicts


def fit(
    estimates: Sequence[Estimate],
    gold: Floats,
    label: Label,
    coverage: float,
    promise: Promise | None,
) -> Fitted:
    sign, found = label.sign, None
    scores = np.array([one.score for one in estimates])
    if promise:
        # The promise is about the accepted rows, and a flagged one never is.
        clean = np.array([not one.flags for one in estimates])
        bad = sign * gold[clean] < sign * promise.worse_than
        found = guarantees.threshold(sign * scores[clean], bad, promise.risk, promise.confidence)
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


def _line(
    name: str, fitted: Fitted, estimates: Sequence[Estimate], label: Label, promise: Promise | None
) -> str:
    line = f"{name}\t{fitted.rows}\t{fitted.margin:.4f}"
    if not promise:
        return line
    if fitted.threshold is None:
        say(
            f"Warning: {name} has too few rows, or too few that the model can tell are good, to "
            "keep the promise. None will be accepted."
        )
        return f"{line}\tnone\t0%"
    accepted = np.mean(
        [fitted.accepts(one.score, label.sign) and not one.flags for one in estimates]
    )
    return f"{line}\t{fitted.threshold:.4f}\t{accepted:.0%}"


def _unseen_rows(model: folders.Stored, data: Sequence[str], column: str, how: Reading) -> Labelled:
    seen, notes = Seen.by([model]), list[str]()
    for name in data if seen.whole_sets and len(data) > 1 else ():
        seen.new(Labelled.read([name], column, how), [])  # It refuses a whole set.
    rows = seen.new(Labelled.read(data, column, how), notes)
    for note in notes:
        say(note)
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
    rows = _unseen_rows(stored, data, column or label.name, how)
    _require_enough(len(rows), coverage, promise)
    pairs = [pair if languages_of(pair) else None for pair in rows.lang_pairs]
    estimates = Scorer(engine).score(rows.sources, rows.translations, lang_pair=pairs)
    label.require_same_scale(rows, np.array([one.score for one in estimates]))
    overall, by_pair = fit(estimates, rows.labels, label, coverage, promise), {}
    lines = ["rows of\tcount\tmargin" + "\tthreshold\taccepted" * bool(promise)]
    for pair, own in rows.by_lang_pair().items():
        if len(own) < guarantees.rows_for_interval(coverage):
            say(f"Warning: {pair} has too few rows to be calibrated. None will be accepted.")
            continue
        theirs = [estimates[row] for row in own]
        by_pair[pair] = fit(theirs, rows.labels[own], label, coverage, promise)
        lines.append(_line(pair, by_pair[pair], theirs, label, promise))
    if any(rows.lang_pairs) and not by_pair:
        raise UserError("No language pair has enough rows to be calibrated. Add rows.")
    if not by_pair:
        lines.append(_line("all", overall, estimates, label, promise))
    elif unnamed := rows.lang_pairs.count(""):
        say(
            f"{unnamed:,} rows name no language pair, and count for none. --lang-pair names theirs."
        )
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
