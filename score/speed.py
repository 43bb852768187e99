"""Scoring speed on a CPU beside the real COMET, TransQuest and CTranslate2. Run it when idle.

python score/speed.py MODEL [--source MODEL] [--comet PYTHON] [--transquest PYTHON] [--ct2 PYTHON]

The systems take turns, --rounds times, and each one's fastest counts, as does the matrix rate's.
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
from collections import defaultdict
from pathlib import Path

import numpy as np
import torch

from mtqe.data.labels import LabelledPairs
from mtqe.devices import has_bf16
from mtqe.models import hub, loading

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


def useful_operations(folder: Path, rows: LabelledPairs) -> float:
    model = loading.load(folder)
    config, tokens = model.architecture.encoder, model.encode(rows.sources, rows.translations)
    width, lengths = config["hidden_size"], tokens.lengths[1]
    each = 8 * width**2 + 4 * width * config["intermediate_size"] + 4 * width * lengths
    return config["num_hidden_layers"] * float(each @ lengths)


def timed(rows: LabelledPairs, python: str, system: str, *settings: object) -> dict:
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
    parser.add_argument("--rounds", type=int, default=3)
    for flag in ("--comet", "--transquest", "--ct2"):
        parser.add_argument(flag, metavar="PYTHON")
    arguments = parser.parse_args()
    rows, encoder = (
        LabelledPairs.read([arguments.data], None),
        hub.locate(arguments.encoder).absolute(),
    )
    operations = useful_operations(arguments.model, rows)
    print(f"bf16: {has_bf16(CPU)}, VNNI: {torch.cpu._is_vnni_supported()}")
    peers = {"comet": arguments.comet, "transquest": arguments.transquest}
    peers["ctranslate2"] = arguments.ct2
    systems = {name: (python, name, encoder) for name, python in peers.items() if python}
    precisions = {f"mtqe, {one}": one for one in ("fp32", *["bf16"] * has_bf16(CPU), "int8")}
    for name, precision in precisions.items():
        systems[name] = sys.executable, "mtqe", arguments.model.absolute(), precision
    if arguments.source:
        systems["mtqe, SOURCE"] = sys.executable, "mtqe", arguments.source.absolute(), "auto"
    runs, rates = defaultdict(list), defaultdict(list)
    for _ in range(arguments.rounds):
        for name, command in systems.items():
            runs[name].append(timed(rows, *command))
            if name in precisions:
                rates[name].append(matrix_rate(precisions[name]))

    print("system\tpairs/s\tslowest round\tto the first\tof the matrix rate\tPearson")
    seconds = {name: sorted(run["seconds"] for run in found) for name, found in runs.items()}
    first = next(iter(seconds.values()))[0]
    for name, times in seconds.items():
        row = [f"{len(rows) / times[at]:.1f}" for at in (0, -1)] + [f"{first / times[0]:.2f}"]
        if name in precisions:
            pearson = np.corrcoef(runs[name][0]["scores"], rows.labels)[0, 1]
            row += f"{operations / times[0] / max(rates[name]):.0%}", f"{pearson:.4f}"
        print(name, *row, sep="\t")


if __name__ == "__main__":
    main()
