import pytest

from mtqe.tune.plan import grid, optuna_point, random_point
from mtqe.tune.recipe import parse

WRITTEN = {
    "model": {"encoder": ["lstm", "transformer"], "layers": {"low": 1, "high": 4}},
    "optimizer.lr": {"low": 1e-4, "high": 1e-2, "log": True},
    "train.epochs": 2,
}


def test_eight_random_points_cover_every_setting_evenly():
    points = [random_point(parse(WRITTEN), number, seed=3) for number in range(8)]
    assert sorted(point["model.layers"] for point in points) == [1, 1, 2, 2, 3, 3, 4, 4]
    assert sum(point["model.encoder"] == "lstm" for point in points) == 4
    assert sum(point["optimizer.lr"] < 1e-3 for point in points) == 4
    assert {point["train.epochs"] for point in points} == {2}


def test_a_grid_has_each_combination_once():
    dimensions = parse({"a": [1, 2, 3], "b": [[], ["x"]]})
    points = grid(dimensions)
    assert sorted(tuple(point.values()) for point in points) == [
        (a, b) for a in (1, 2, 3) for b in ([], ["x"])
    ]


def test_optuna_draws_near_what_did_well():
    dimensions = parse({"x": {"low": 0.0, "high": 1.0}, "kind": [["good"], ["bad"]]})
    points = [random_point(dimensions, number, 0) for number in range(32)]
    merits = [(one, (one["kind"] == ["good"]) - abs(one["x"] - 0.8)) for one in points]
    drawn = [optuna_point(dimensions, merits, seed) for seed in range(10)]
    assert sum(point["kind"] == ["good"] and point["x"] > 0.55 for point in drawn) >= 8


@pytest.mark.parametrize(
    "dimension", [[], {"low": 2, "high": 1}, {"low": 1}, {"low": 0, "high": 1, "log": True}]
)
def test_an_empty_dimension_is_named(dimension):
    with pytest.raises(ValueError, match=r"model\.layers"):
        parse({"model.layers": dimension})
