"""Scoring speed on a CPU beside the real COMET, TransQuest and CTranslate2. Run it when idle.

python score/speed.py MODEL [--source MODEL] [--comet PYTHON] [--transquest PYTHON] [--ct2 PYTHON]

MODEL is a Mono model with all the layers of --encoder, which the peers run with untrained heads.
Each peer needs an environment of its own, with torch and:

    unbabel-comet==2.2.7 'setuptools<80'
    transquest==1.1.1 transformers==4.30.2 'tokenizers<0.14'
    ctranslate2 transformers
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch

from mtqe.data.labels import Labelled
from mtqe.models import hub, loading
from mtqe.models.inference import has_bf16

CPU = torch.device("cpu")


def matrix_rate(precision: str) -> float:
    """The operations a second of oneDNN's 2048 x 768 x 3072 product, with nothing around it."""
    x, weight, ops = torch.randn(2048, 768), torch.randn(3072, 768), torch.ops
    if precision == "int8":
        x, packed = x.abs().byte(), ops.onednn.qlinear_prepack(weight.char(), None)
        rest = packed, torch.ones(3072), torch.zeros(3072).long(), None, 1.0, 0, torch.float32
        product, arguments = ops.onednn.qlinear_pointwise, (x, 1.0, 0, *rest, "none", [], "")
    else:
        dtype = torch.bfloat16 if precision == "bf16" else torch.float32
        packed = ops.mkldnn._reorder_linear_weight(weight.to(dtype), None)
        product, arguments = (
            ops.mkldnn._linear_pointwise,
            (x.to(dtype), packed, None, "none", [], ""),
        )
    product(*arguments)
    count, started = 0, time.perf_counter()
    while time.perf_counter() < started + 2:
        product(*arguments)
        count += 1
    return 2 * 2048 * 768 * 3072 * count / (time.perf_counter() - started)


def useful_operations(folder: Path, rows: Labelled) -> float:
    model = loading.load(folder)
    config, tokens = model.architecture.encoder, model.encode(rows.sources, rows.translations)
    width, lengths = config["hidden_size"], tokens.lengths[1]
    each = 8 * width**2 + 4 * width * config["intermediate_size"] + 4 * width * lengths
    return config["num_hidden_layers"] * float(each @ lengths)


def timed(python: str, system: str, rows: Labelled, *settings: object) -> dict:
    with tempfile.TemporaryDirectory() as scratch:
        table = Path(scratch, "pairs.json")
        table.write_text(json.dumps(list(zip(rows.sources, rows.translations, strict=True))))
        script = Path(__file__).with_name("peers.py").absolute()
        command = [Path(python).absolute(), script, system, table, *settings]
        environment = os.environ | {"WANDB_MODE": "disabled", "HF_HUB_OFFLINE": "1"}
        out = subprocess.check_output(command, env=environment, cwd=scratch)
    return json.loads(out.splitlines()[-1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("--source", type=Path, help="A SOURCE model.")
    parser.add_argument("--encoder", default="hf:FacebookAI/xlm-roberta-base")
    parser.add_argument("--data", default="mlqe-da/ro-en/dev")
    for flag in ("--comet", "--transquest", "--ct2"):
        parser.add_argument(flag, metavar="PYTHON")
    arguments = parser.parse_args()
    rows, encoder = Labelled.read([arguments.data], None), hub.locate(arguments.encoder).absolute()
    operations = useful_operations(arguments.model, rows)
    print(f"bf16: {has_bf16(CPU)}, VNNI: {torch.cpu._is_vnni_supported()}")
    print("system\tpairs/s\tto the first\tof the matrix rate\tPearson")
    times: list[float] = []

    def show(name: str, seconds: float, *more: str) -> None:
        times.append(seconds)
        print(name, f"{len(rows) / seconds:.1f}", f"{times[0] / seconds:.2f}", *more, sep="\t")

    peers = {"comet": arguments.comet, "transquest": arguments.transquest}
    for system, python in (peers | {"ctranslate2": arguments.ct2}).items():
        if python:
            show(system, timed(python, system, rows, encoder)["seconds"])
    for precision in ("fp32", *["bf16"] * has_bf16(CPU), "int8"):
        found = timed(sys.executable, "mtqe", rows, arguments.model.absolute(), precision)
        share = operations / found["seconds"] / matrix_rate(precision)
        pearson = np.corrcoef(found["scores"], rows.labels)[0, 1]
        show(f"mtqe, {precision}", found["seconds"], f"{share:.0%}", f"{pearson:.4f}")
    if arguments.source:
        found = timed(sys.executable, "mtqe", rows, arguments.source.absolute(), "auto")
        show("mtqe, SOURCE", found["seconds"])


if __name__ == "__main__":
    main()
