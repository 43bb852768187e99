"""The figures of `mtqe evaluate`, and the tables that show them."""

from collections.abc import Iterator, Sequence
from importlib.metadata import version
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mtqe import metrics
from mtqe.data.labels import rows_by_name
from mtqe.errors import UserError
from mtqe.evaluation.inputs import Assessment, word_marks
from mtqe.metrics import Floats

Result = dict[str, Any]
Table = list[list[str]]

_OF_SENTENCES = "pearson", "spearman", "mae", "rmse"


def _with_intervals(scores: Floats, gold: Floats, on_scale: bool) -> Result:
    """There is no error between numbers in different units."""
    intervals = {
        key: metrics.confidence_interval(one)
        for key, one in metrics.bootstrap(scores, gold).items()
    }
    lacking = () if on_scale else ("mae", "rmse")
    intervals |= dict.fromkeys(lacking, (np.nan, np.nan))
    result = metrics.sentence_metrics(scores, gold) | dict.fromkeys(lacking, np.nan)
    return result | {"n": len(gold), "intervals": intervals}


def _of_sentences(
    scores: Floats, gold: Floats, lang_pairs: Sequence[str], on_scale: bool
) -> Result:
    result = _with_intervals(scores, gold, on_scale)
    if len(pairs := rows_by_name(lang_pairs)) > 1:
        each = {
            pair: _with_intervals(scores[rows], gold[rows], on_scale)
            for pair, rows in pairs.items()
        }
        result["by_lang_pair"] = each
        result["mean_pearson"] = float(np.mean([one["pearson"] for one in each.values()]))
    return result


def _of_words(marks: Sequence[NDArray[np.bool_]]) -> Result:
    found, true, is_word = np.concatenate(marks, axis=1)
    rows = np.repeat(np.arange(len(marks)), [one.shape[1] for one in marks])
    return metrics.word_metrics(found[is_word], true[is_word]) | {
        "mcc_interval": metrics.mcc_interval(found[is_word], true[is_word], rows[is_word]),
        "gaps": metrics.word_metrics(found[~is_word], true[~is_word]),
        "words_and_gaps": metrics.word_metrics(found, true),
    }


def _against(ours: Floats, theirs: Floats, gold: Floats) -> Result:
    first, second = (metrics.bootstrap(one, gold)["pearson"] for one in (ours, theirs))
    pearsons = [metrics.sentence_metrics(one, gold)["pearson"] for one in (ours, theirs)]
    return {
        "pearson_gain": pearsons[0] - pearsons[1],
        "interval": metrics.confidence_interval(first - second),
        "bootstrap_p": metrics.bootstrap_p_value(first - second),
        "williams_p": metrics.williams_p_value(ours, theirs, gold),
    }


def _result(ours: Assessment, others: Sequence[Assessment], gold: Assessment) -> Result:
    result: Result = {"predictions": ours.name, "n": len(gold.rows)}
    if ours.numbers is not None and gold.numbers is not None:
        pairs = gold.lang_pairs if any(gold.lang_pairs) else ours.lang_pairs
        result |= _of_sentences(ours.numbers, gold.numbers, pairs, ours.on_scale)
        if comparisons := [
            {"predictions": other.name, **_against(ours.numbers, other.numbers, gold.numbers)}
            for other in others
            if other.numbers is not None
        ]:
            result["against"] = comparisons
    if marks := word_marks(ours, gold):
        result |= _of_words(marks)
    elif "pearson" not in result:
        raise UserError(
            f"Of {ours.name} and {gold.name}, one has only scores and the other only tags."
        )
    made = f"model:{ours.model}" if ours.model else f"predictions:{ours.fingerprint}"
    against = f"gold:{gold.rows[0].names[0]}/{gold.fingerprint}"
    signature = f"mtqe:{version('mtqe')}|{against}|{made}|resamples:{metrics.RESAMPLES}"
    return result | {"signature": signature}


def evaluate(gold: Assessment, systems: Sequence[Assessment]) -> list[Result]:
    """Each is compared with those before it. They have been through `matching.matched`."""
    return [_result(ours, systems[:at], gold) for at, ours in enumerate(systems)]


def _sentence_line(result: Result, name: str) -> list[str]:
    low, high = result["intervals"]["pearson"]
    values = ("-" if np.isnan(result[key]) else f"{result[key]:.4f}" for key in _OF_SENTENCES)
    return [*values, str(result["n"]), f"[{low:.3f}, {high:.3f}]", name]


def tables(results: Sequence[Result]) -> Iterator[Table]:
    """Each has a header, and ends its lines with a name."""
    sentences = [[*_OF_SENTENCES, "n", "pearson's 95%", ""]]
    words = [
        ["word mcc", "f1-mult", "gap mcc", "f1-mult", "both, mcc", "f1-mult", "word mcc's 95%", ""]
    ]
    comparisons = [["pearson's gain", "95%", "bootstrap p", "williams p", ""]]
    for one in results:
        name = one["predictions"]
        if "pearson" in one:
            sentences.append(_sentence_line(one, name))
        if each := one.get("by_lang_pair"):
            sentences += [_sentence_line(own, f"  {pair}") for pair, own in each.items()]
            sentences.append([f"{one['mean_pearson']:.4f}", *[""] * 5, "  mean of the pairs"])
        if "mcc" in one:
            kinds = one, one["gaps"], one["words_and_gaps"]
            values = (f"{kind[key]:.4f}" for kind in kinds for key in ("mcc", "f1_mult"))
            words.append([*values, "[{:.3f}, {:.3f}]".format(*one["mcc_interval"]), name])
        for other in one.get("against", ()):
            gain = f"{other['pearson_gain']:+.4f}", "[{:+.3f}, {:+.3f}]".format(*other["interval"])
            chances = (f"{other[key]:.3f}" for key in ("bootstrap_p", "williams_p"))
            comparisons.append([*gain, *chances, f"{name} over {other['predictions']}"])
    return (table for table in (sentences, words, comparisons) if len(table) > 1)
