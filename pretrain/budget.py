"""For comparisons in equal time: run a recipe, and find how many of its steps fit."""

import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

TIMING_STEPS = 30


def mtqe(*arguments: object) -> None:
    subprocess.run([sys.executable, "-m", "mtqe", *map(str, arguments)], check=True)


def pretrain(recipe: str, out: Path, steps: int, *settings: str) -> tuple[list[float], dict]:
    """The seconds that each step took, and the last dev figures."""
    schedule = f"train.steps={steps}", f"train.eval_every={steps}", "train.log_every=1"
    mtqe("pretrain", recipe, "--out", out, *schedule, *settings)
    *rows, last = map(json.loads, (out / "metrics.jsonl").read_text().splitlines())
    timed = (row for row in rows[:-1] if "seconds_left" in row)
    return [row["seconds_left"] / (steps - row["step"]) for row in timed], last


def steps_in(seconds: float, recipe: str, *settings: str) -> int:
    with tempfile.TemporaryDirectory() as out:
        each, _ = pretrain(recipe, Path(out), TIMING_STEPS, "track=false", *settings)
    return round(seconds / statistics.median(each))
