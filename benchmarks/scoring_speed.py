"""Measure CPU scoring throughput against COMET, TransQuest and CTranslate2, on an idle machine.

python benchmarks/scoring_speed.py MODEL [--source MODEL] [--comet PYTHON] [--transquest PYTHON]
    [--ct2 PYTHON]

The systems run in turn for --rounds rounds, and the fastest round counts. Utilisation is mtqe's
FLOP/s on non-padding tokens, as a share of a large matrix product's in the same precision.
MODEL is a Mono model with all the layers of --encoder, which the baselines run with untrained
heads. Each PYTHON is a separate environment, with torch and one of:

    unbabel-comet==2.2.7 'setuptools<80'
    transquest==1.1.1 transformers==4.30.2 'tokenizers<0.14'
    ctranslate2 transformers
"""

import argparse
import json
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import torch
from common import calls_per_second, hardware, in_turn, print_table, run_child

from mtqe.data.labels import LabelledPairs
from mtqe.devices import has_bf16
from mtqe.models import hub, loading
from mtqe.models.encoder.model import EncoderModel
from mtqe.opening import open_model

CHILD = Path(__file__).with_name("scoring_child.py").absolute()


def matmul_rate(precision: str) -> float:
    """The operations per second of a bare 2048 x 768 x 3072 matrix product in oneDNN."""
    x, weight, ops = torch.randn(2048, 768), torch.randn(3072, 768), torch.ops
    if precision == "int8":
        x, packed = x.abs().byte(), ops.onednn.qlinear_prepack(weight.char(), None)
        rest = packed, torch.ones(3072), torch.zeros(3072).long(), None, 1.0, 0, torch.float32
        product = partial(ops.onednn.qlinear_pointwise, x, 1.0, 0, *rest, "none", [], "")
    else:
        dtype = torch.bfloat16 if precision == "bf16" else torch.float32
        packed = ops.mkldnn._reorder_linear_weight(weight.to(dtype), None)
        product = partial(ops.mkldnn._linear_pointwise, x.to(dtype), packed, None, "none", [], "")
    return 2 * 2048 * 768 * 3072 * calls_per_second(product)


def encoder_flops(folder: Path, rows: LabelledPairs) -> float:
    """Of the forward pass's matrix products, on non-padding tokens."""
    model = loading.load(open_model(str(folder)))
    assert isinstance(model, EncoderModel), "MODEL must be a Mono model."
    config, tokens = model.architecture.encoder, model.encode(rows.sources, rows.translations)
    width, lengths = config["hidden_size"], tokens.lengths[1]
    each = 8 * width**2 + 4 * width * config["intermediate_size"] + 4 * width * lengths
    return config["num_hidden_layers"] * float(each @ lengths)


def measure(rows: LabelledPairs, python: str, *system: object, matmul: str | None = None) -> dict:
    """One round of one system, then the matrix product in the precision `matmul`, if given."""
    with tempfile.TemporaryDirectory() as scratch:
        table = Path(scratch, "pairs.json")
        table.write_text(json.dumps(list(zip(rows.sources, rows.translations, strict=True))))
        result = run_child(Path(python).absolute(), CHILD, table, *system, cwd=scratch)
    return result | ({"matmul_rate": matmul_rate(matmul)} if matmul else {})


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
    rows, model = LabelledPairs.read([arguments.data], None), arguments.model.absolute()
    encoder, flops = hub.locate(arguments.encoder).absolute(), encoder_flops(model, rows)
    print(hardware())
    pythons = {"comet": arguments.comet, "transquest": arguments.transquest}
    pythons["ctranslate2"] = arguments.ct2
    jobs = {name: partial(measure, rows, at, name, encoder) for name, at in pythons.items() if at}
    ours = partial(measure, rows, sys.executable, "mtqe")
    for precision in ("fp32", *["bf16"] * has_bf16(torch.device("cpu")), "int8"):
        jobs[f"mtqe, {precision}"] = partial(ours, model, precision, matmul=precision)
    if arguments.source:
        jobs["mtqe, SOURCE"] = partial(ours, arguments.source.absolute(), "auto")

    results, table = in_turn(jobs, arguments.rounds), []
    first = min(run["seconds"] for run in next(iter(results.values())))
    for name, runs in results.items():
        times = sorted(run["seconds"] for run in runs)
        row = [f"{len(rows) / times[at]:.1f}" for at in (0, -1)] + [f"{first / times[0]:.2f}"]
        if "matmul_rate" in runs[0]:
            peak = max(run["matmul_rate"] for run in runs)
            pearson = np.corrcoef(runs[0]["scores"], rows.labels)[0, 1]
            row += f"{flops / times[0] / peak:.0%}", f"{pearson:.4f}"
        table.append([name, *row])
    print_table(["system", "pairs/s", "slowest round", "ratio", "utilisation", "Pearson"], table)


if __name__ == "__main__":
    main()
