"""The metrics of `mtqe evaluate`, and the tables that show them."""

from collections.abc import Iterator, Sequence
from importlib.metadata import version
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mtqe import metrics
from mtqe.data.labels import rows_by_name
from mtqe.errors import UserError
from mtqe.evaluation.inputs import Annotations, word_marks
from mtqe.metrics import Floats

Result = dict[str, Any]

_SENTENCE_METRICS = "pearson", "spearman", "mae", "rmse"


def _with_intervals(scores: Floats, gold: Floats, on_scale: bool) -> Result:
    """Sentence metrics with confidence intervals. MAE and RMSE are NaN off the gold's scale."""
    intervals = {
        key: metrics.confidence_interval(resampled)
        for key, resampled in metrics.bootstrap(scores, gold).items()
    }
    undefined = () if on_scale else ("mae", "rmse")
    intervals |= dict.fromkeys(undefined, (np.nan, np.nan))
    result = metrics.sentence_metrics(scores, gold) | dict.fromkeys(undefined, np.nan)
    return result | {"n": len(gold), "intervals": intervals}


def _word_results(marks: Sequence[NDArray[np.bool_]]) -> Result:
    predicted, gold, is_word = np.concatenate(marks, axis=1)
    rows = np.repeat(np.arange(len(marks)), [one.shape[1] for one in marks])
    return metrics.word_metrics(predicted[is_word], gold[is_word]) | {
        "mcc_interval": metrics.mcc_interval(predicted[is_word], gold[is_word], rows[is_word]),
        "gaps": metrics.word_metrics(predicted[~is_word], gold[~is_word]),
        "words_and_gaps": metrics.word_metrics(predicted, gold),
    }


def _compare(scores: Floats, baseline: Floats, gold: Floats) -> Result:
    first, second = (metrics.bootstrap(one, gold)["pearson"] for one in (scores, baseline))
    pearsons = [metrics.sentence_metrics(one, gold)["pearson"] for one in (scores, baseline)]
    return {
        "pearson_gain": pearsons[0] - pearsons[1],
        "interval": metrics.confidence_interval(first - second),
        "bootstrap_p": metrics.bootstrap_p_value(first - second),
        "williams_p": metrics.williams_p_value(scores, baseline, gold),
    }


def _result(system: Annotations, others: Sequence[Annotations], gold: Annotations) -> Result:
    result: Result = {"predictions": system.name, "n": len(gold.rows)}
    if system.numbers is not None and gold.numbers is not None:
        scores, labels = system.numbers, gold.numbers
        lang_pairs = gold.lang_pairs if any(gold.lang_pairs) else system.lang_pairs
        result |= _with_intervals(scores, labels, system.on_scale)
        if len(pairs := rows_by_name(lang_pairs)) > 1:
            by_pair = {
                pair: _with_intervals(scores[rows], labels[rows], system.on_scale)
                for pair, rows in pairs.items()
            }
            result["by_lang_pair"] = by_pair
            result["mean_pearson"] = float(np.mean([one["pearson"] for one in by_pair.values()]))
        if comparisons := [
            {"predictions": other.name, **_compare(scores, other.numbers, labels)}
            for other in others
            if other.numbers is not None
        ]:
            result["against"] = comparisons
    if marks := word_marks(system, gold):
        result |= _word_results(marks)
    elif "pearson" not in result:
        raise UserError(
            f"Of {system.name} and {gold.name}, one has only scores and the other only tags."
        )
    system_id = f"model:{system.model}" if system.model else f"predictions:{system.fingerprint}"
    gold_id = f"gold:{gold.rows[0].names[0]}/{gold.fingerprint}"
    signature = f"mtqe:{version('mtqe')}|{gold_id}|{system_id}|resamples:{metrics.RESAMPLES}"
    return result | {"signature": signature}


def evaluate(gold: Annotations, systems: Sequence[Annotations]) -> list[Result]:
    """Each system's metrics, and tests against earlier ones. All must be `inputs.matched`."""
    return [_result(system, systems[:index], gold) for index, system in enumerate(systems)]


def _sentence_line(result: Result, name: str) -> list[str]:
    low, high = result["intervals"]["pearson"]
    values = ("-" if np.isnan(result[key]) else f"{result[key]:.4f}" for key in _SENTENCE_METRICS)
    return [*values, str(result["n"]), f"[{low:.3f}, {high:.3f}]", name]


def tables(results: Sequence[Result]) -> Iterator[list[list[str]]]:
    """The sentence, word and comparison tables. Each has a header, and names in its last column."""
    sentences = [[*_SENTENCE_METRICS, "n", "pearson's 95%", ""]]
    words = [
        ["word mcc", "f1-mult", "gap mcc", "f1-mult", "both, mcc", "f1-mult", "word mcc's 95%", ""]
    ]
    comparisons = [["pearson's gain", "95%", "bootstrap p", "williams p", ""]]
    for result in results:
        name = result["predictions"]
        if "pearson" in result:
            sentences.append(_sentence_line(result, name))
        if by_pair := result.get("by_lang_pair"):
            sentences += [_sentence_line(part, f"  {pair}") for pair, part in by_pair.items()]
            sentences.append([f"{result['mean_pearson']:.4f}", *[""] * 5, "  mean of the pairs"])
        if "mcc" in result:
            kinds = result, result["gaps"], result["words_and_gaps"]
            values = (f"{kind[key]:.4f}" for kind in kinds for key in ("mcc", "f1_mult"))
            words.append([*values, "[{:.3f}, {:.3f}]".format(*result["mcc_interval"]), name])
        for other in result.get("against", ()):
            gain = f"{other['pearson_gain']:+.4f}", "[{:+.3f}, {:+.3f}]".format(*other["interval"])
            p_values = (f"{other[key]:.3f}" for key in ("bootstrap_p", "williams_p"))
            comparisons.append([*gain, *p_values, f"{name} over {other['predictions']}"])
    return (table for table in (sentences, words, comparisons) if len(table) > 1)
