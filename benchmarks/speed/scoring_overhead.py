"""Measure all of `mtqe score` but the network, on one core: what could hold a GPU back.

python -m benchmarks.speed.scoring_overhead MODEL [DATA...]

The network is replaced by one that answers at once, and marks --marked of the tokens as wrong. The
rows are distinct, and are read from a TSV and written to one. Loading the model is not timed.
"""

import argparse
import os
import tempfile
import time
from pathlib import Path

import torch

from benchmarks.common import hardware, print_table
from mtqe.datasets import reader
from mtqe.datasets.job_input import Input
from mtqe.formats import FORMATS
from mtqe.formats.options import DEFAULT_OPTIONS, ReadOptions
from mtqe.models.encoder.tokenizer import Texts
from mtqe.models.heads import Outputs
from mtqe.opening import open_model
from mtqe.scoring.output import ScoreJob
from mtqe.scoring.torch_backend import TorchBackend


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("data", nargs="*", default=["mlqe-da/ro-en/dev", "mlqe-da/ro-en/train"])
    parser.add_argument("--lang-pair", default="ro-en")
    parser.add_argument("--marked", type=float, default=0.03)
    arguments = parser.parse_args()
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    torch.set_num_threads(1)
    print(hardware())

    def network(texts: Texts) -> Outputs:
        pairs, tokens = len(texts.layouts[0].lengths), texts.tokens
        words = arguments.marked - torch.rand(tokens, 2) * torch.tensor([1, 10])
        words = torch.where(words > 0, 1.0, -0.1)
        per_pair = {"score": torch.randn(pairs), "risk": torch.randn(pairs, 1)}
        return per_pair | {"words": words, "severity": torch.randn(tokens, 1)}

    backend = TorchBackend(arguments.model, open_model(arguments.model), "cpu", "auto")
    backend._network, backend._batch_tokens = network, 32768  # A GPU's batches.
    rows = [row for name in arguments.data for row in reader.read(name, DEFAULT_OPTIONS.pair)]
    with tempfile.TemporaryDirectory() as folder:
        job, out = Path(folder, "job.tsv"), Path(folder, "out.tsv")
        with job.open("wb") as file:
            FORMATS["tsv"].write(({"src": r.values[0], "mt": r.values[1]} for r in rows), file)
        started = time.perf_counter()
        job_input = Input.open(str(job), None, None, ReadOptions(lang_pair=arguments.lang_pair))
        ScoreJob(job_input, out, None, False, [], None, "", None).run(backend)
        seconds = time.perf_counter() - started
    print_table(["pairs", "pairs/s"], [[len(rows), f"{len(rows) / seconds:,.0f}"]])


if __name__ == "__main__":
    main()
