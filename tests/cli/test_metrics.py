"""The metrics beyond Pearson, against their definitions, and through `evaluate`."""

import json
from itertools import combinations, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from mtqe import metrics
from mtqe.metrics import Gold, Predictions, significance
from tests.support import scores, write_lines


def accuracy(pairs):
    ordered = [
        (np.sign(a[0] - b[0]) * np.sign(a[1] - b[1]) + 1) / 2 for a, b in pairs if a[1] != b[1]
    ]
    return np.mean(ordered) if ordered else None


@given(st.integers(0, 999), st.integers(4, 250), st.integers(1, 20), st.integers(2, 6))
def test_the_pairwise_metrics_count_what_they_say(seed, rows, source_count, levels):
    rng = np.random.default_rng(seed)
    predicted, labels = rng.integers(5, size=rows) * 1.0, rng.integers(levels, size=rows) * 1.0
    sources, systems = (rng.integers(n, size=rows).astype(str) for n in (source_count, 3))
    found = metrics.all_metrics(Predictions(predicted), Gold.of(labels, [*sources], [*systems]))
    both = list(zip(predicted, labels, sources, strict=True))
    means = [(predicted[systems == s].mean(), labels[systems == s].mean()) for s in set(systems)]
    within = accuracy((a, b) for a, b in combinations(both, 2) if a[2] == b[2])
    is_binary = len(set(labels)) == 2
    expected = {
        "source_accuracy": within,
        "system_accuracy": accuracy(combinations(means, 2)),
        "wins": within if is_binary else None,
        "auc": accuracy(combinations(both, 2)) if is_binary else None,
    }
    assert {name: found.get(name) for name in expected} == pytest.approx(expected)


@given(st.integers(0, 999), st.integers(2, 60), st.integers(1, 12))
def test_clear_and_tie_calibrated_accuracy_are_those_of_trying_every_pair(seed, rows, source_count):
    rng = np.random.default_rng(seed)
    labels = rng.choice([0, 0, 1, 5, 25], size=rows) * 1.0
    predicted = rng.integers(6, size=rows) + labels // 3
    sources = rng.integers(source_count, size=rows).astype(str)
    found = metrics.all_metrics(Predictions(predicted), Gold.of(labels, [*sources]))
    of_sources = (
        zip(predicted[sources == s], labels[sources == s], strict=True) for s in {*sources}
    )
    by_source = [pairs for own in of_sources if (pairs := list(combinations(own, 2)))]
    clear = [(a, b) for own in by_source for a, b in own if abs(a[1] - b[1]) >= labels.std() / 2]
    assert found.get("clear_source_accuracy") == pytest.approx(accuracy(clear))

    def is_right(a, b, margin):
        return np.sign(a[0] - b[0]) * (abs(a[0] - b[0]) > margin) == np.sign(a[1] - b[1])

    with_margins = [
        np.mean([np.mean([is_right(a, b, margin) for a, b in own]) for own in by_source])
        for margin in range(15 if by_source else 0)
    ]
    assert found.get("tie_calibrated_accuracy") == pytest.approx(max(with_margins, default=None))


def test_tie_calibration_ties_scores_that_differ_little():
    gold = Gold.of(np.array([0, 0, -5, 0, -1.0]), [*"aaabb"])
    found = metrics.all_metrics(Predictions(np.array([0.9, 0.8, 0.1, 0.2, 0.5])), gold)
    # With a margin of 0.1, all three pairs of `a` are right. The one pair of `b` is always wrong.
    assert found["tie_calibrated_accuracy"] == pytest.approx((3 / 3 + 0 / 1) / 2)
    assert found["source_accuracy"] == pytest.approx(2 / 3)


def test_soft_pairwise_accuracy_is_that_of_exact_permutation_tests():
    rng, sources = np.random.default_rng(0), 14
    labels = rng.normal(size=(4, sources)) + 0.3 * np.arange(4)[:, None]
    predicted = labels + 1.5 * rng.normal(size=labels.shape)
    signs = np.array(list(product([1, -1], repeat=sources)))

    def p_values(table):
        return np.array([np.mean(signs @ (a - b) >= sum(a - b)) for a, b in combinations(table, 2)])

    order = rng.permutation(labels.size)
    systems, numbers = (one.astype(str).tolist() for one in np.divmod(order, sources))
    gold = Gold.of(labels.ravel()[order], numbers, systems)
    found = metrics.all_metrics(Predictions(predicted.ravel()[order]), gold)
    exact = 1 - np.abs(p_values(predicted) - p_values(labels)).mean()
    assert found["soft_pairwise_accuracy"] == pytest.approx(exact, abs=0.01) and exact < 0.95
    assert metrics.all_metrics(Predictions(3 * gold.labels), gold)[
        "soft_pairwise_accuracy"
    ] == pytest.approx(1)


def test_length_wins_a_correlation_and_not_a_choice_within_a_source(cli, tmp_path):
    rows = [(n, word) for n in range(1, 13) for word in ("gut", "bös")]
    labels = [-n - 5 * (word == "bös") for n, word in rows]
    lines = [f"{n}\t{word * n}\t{z}" for (n, word), z in zip(rows, labels, strict=True)]
    gold = write_lines(tmp_path / "gold.tsv", ["src\tmt\tz_mean", *lines])
    command = "evaluate", "--gold", gold, write_lines(tmp_path / "scores.txt", labels)
    baseline = json.loads(cli(*command, "--json").out)["length_baseline"]
    assert baseline["spearman"] == pytest.approx(-stats.spearmanr([n for n, _ in rows], labels)[0])
    assert baseline["spearman"] > 0.7 and baseline["clear_source_accuracy"] == 0.5
    out = cli(*command, "--report", page := tmp_path / "page.html").out
    for shown in (out, page.read_text()):
        assert "length alone" in shown and f"{baseline['pearson']:.4f}" in shown


def test_copies_of_a_source_do_not_narrow_an_interval():
    rng = np.random.default_rng(0)
    gold = rng.normal(size=100)
    predicted = gold + rng.normal(size=100)
    alone = significance.bootstrap(predicted, gold)["pearson"]
    copies = significance.bootstrap(
        predicted.repeat(9), gold.repeat(9), sources=np.arange(100).repeat(9)
    )
    assert copies["pearson"] == pytest.approx(alone)


@pytest.fixture
def rated(tmp_path):
    """Two language pairs of three systems, and a good and a poor system's predictions."""
    rng = np.random.default_rng(0)
    rows = [
        (pair, n, system) for pair in ("en-de", "en-ru") for n in range(40) for system in range(3)
    ]
    labels = np.array([system + 5 * (pair == "en-ru") for pair, _, system in rows]) + rng.normal(
        size=240
    )
    lines = [
        f"{p}\ts{n}\tt{n} {p} {s}\t{s}\t{z}" for (p, n, s), z in zip(rows, labels, strict=True)
    ]
    predictions = {"poor": labels + 4 * rng.normal(size=240), "good": labels + rng.normal(size=240)}
    files = [write_lines(tmp_path / f"{name}.txt", values) for name, values in predictions.items()]
    gold = write_lines(tmp_path / "gold.tsv", ["lp\tsrc\tmt\tsystem\tz_mean", *lines])
    return ("evaluate", "--gold", gold, *files), labels, predictions["good"]


@pytest.mark.parametrize(
    "metric",
    [
        "pearson",
        "spearman",
        "kendall",
        "source_accuracy",
        "clear_source_accuracy",
        "tie_calibrated_accuracy",
    ],
)
def test_the_mean_over_pairs_has_an_interval_and_a_paired_test(cli, rated, metric):
    command, labels, good = rated
    poor, found = map(json.loads, cli(*command, "--json", "--metric", metric).out.splitlines())
    low, high = found["intervals"][f"mean_{metric}"]
    assert low < found[f"mean_{metric}"] < high
    (test,) = found["against"]
    assert test[f"{metric}_gain"] == pytest.approx(found[f"mean_{metric}"] - poor[f"mean_{metric}"])
    assert 0 < test["interval"][0] < test[f"{metric}_gain"] and test["bootstrap_p"] < 0.01
    taus = [
        stats.kendalltau(*half)[0]
        for half in zip(np.split(good, 2), np.split(labels, 2), strict=True)
    ]
    assert found["mean_kendall"] == pytest.approx(np.mean(taus))
    assert found["mean_system_accuracy"] == 1


def test_one_pair_gets_williams_test_too(cli, rated, tmp_path):
    (_, _, _, poor, good), labels, _ = rated
    gold = write_lines(tmp_path / "labels.txt", labels)
    found = cli("evaluate", "--json", "--gold", gold, poor, good).out.splitlines()
    assert json.loads(found[1])["against"][0]["williams_p"] < 0.01


def test_the_tables_show_what_the_rows_allow(cli, refusal, rated):
    out = cli(*rated[0], "--metric", "spearman").out
    assert all(name in out for name in ("spearman's 95%", "system accuracy", "spearman's gain"))
    assert all(name in out for name in ("soft pairwise accuracy", "tie calibrated", "length alone"))
    assert "auc" not in out
    lines = cli(*rated[0], "--metric", "kendall").out.splitlines()
    assert ["kendall", "kendall's", "95%"] in [line.split() for line in lines]
    assert "--metric is auc, which needs" in refusal(*rated[0], "--metric", "auc")


def test_a_contrast_set_gives_wins(cli, model, tmp_path):
    rows = [(f"Open {n} files.", f"Öffnen Sie {n} Dateien.", "Sie " * (n + 1)) for n in range(9)]
    gold = write_lines(
        tmp_path / "set.tsv",
        ["source\tgood-translation\tincorrect-translation", *map("\t".join, rows)],
    )
    sources, *sides = zip(*rows, strict=True)
    right, wrong = (np.array(scores(model, sources, side)) for side in sides)
    found = json.loads(
        cli("evaluate", "--gold", gold, "-m", model, "--metric", "wins", "--json").out
    )
    assert found["wins"] == pytest.approx(np.mean((np.sign(wrong - right) + 1) / 2))  # It is HTER.
    assert found["auc"] == pytest.approx(np.mean((np.sign(wrong[:, None] - right) + 1) / 2))


def test_scores_are_turned_round_for_a_label_of_errors(cli, tmp_path):
    gold = write_lines(
        tmp_path / "gold.tsv",
        ["src\tmt\tcritical", "a\tw\tERR", "b\tx\tNOT", "c\ty\tno", "d\tz\tyes"],
    )
    for name, lines in {"scores.z_mean": [-1, 2, 1, 0], "scores.hter": [0.9, 0, 0.1, 0.5]}.items():
        found = cli("evaluate", "--gold", gold, write_lines(tmp_path / name, lines), "--json").out
        assert json.loads(found)["auc"] == 1
