"""A stopped fine-tuning run of format 1 goes on with the rows and the labels that it began with."""

import shutil
from pathlib import Path

import pytest

from tests.support import metrics

KEPT = Path(__file__).with_name("format-1")
NEXT_LOSS = 1.5680437589946545  # Of step 5, in the unbroken run.


def test_it_goes_on_to_its_loss(cli, refusal, tmp_path, monkeypatch):
    """It held dev out by row, mixed artificial rows in, and gave its word head to Muon."""
    for name in ("predictor", "stopped-finetuning"):
        shutil.copytree(KEPT / name, tmp_path / name)
    monkeypatch.chdir(tmp_path / "stopped-finetuning")
    command = "finetune", "finetune.yaml", "--out", "run"
    assert "best_quantile was 1.0" in refusal(*command, "artificial.best_quantile=0.8")
    assert cli(*command).status == 0
    assert metrics("run", "resumed_from") == {4: 4}
    assert metrics("run", "loss")[5] == pytest.approx(NEXT_LOSS, rel=1e-4)
    assert "already finished" in cli(*command).err
