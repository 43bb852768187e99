"""Measure fine-tuning throughput against the transquest package, on an idle machine.

python -m venv /tmp/peer
/tmp/peer/bin/pip install torch==2.13.0 transquest==1.1.1 transformers==4.30.2 'tokenizers<0.14'
python -m benchmarks.speed.finetuning --peer /tmp/peer/bin/python

Both train all layers of one encoder on the same pairs, in batches of 16. Only the steps are timed,
except for the first, which allocates the optimizer state.
"""

import argparse
import json
import sys
import tempfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from benchmarks.common import hardware, print_table, run_child
from mtqe.datasets import reader
from mtqe.formats.options import SOURCE, TRANSLATION, label_column
from mtqe.models import hub

BATCH = 16
# Each line adds to those above it.
SETTINGS = {
    "identical settings": "precision=fp32",
    "frozen embeddings": "encoder.frozen_embeddings=true",
    "bf16, if the CPU has it": "precision=auto",
    "no dropout": "model.dropout=0",
}


def pairs_per_second(python: str, *arguments: object) -> float:
    child = Path(__file__).with_name("finetuning_child.py")
    return BATCH / run_child(python, child, *arguments)["step_seconds"]


def measure(peer: str, encoder: Path, table: Path, steps: int) -> Iterator[list[str]]:
    theirs = pairs_per_second(peer, "transquest", encoder, table, BATCH, table.parent)
    yield ["transquest", f"{theirs:.2f}", "1.0"]
    command = ["finetune", "mono-base", "--init", encoder, "--train", table, "--dev", table]
    command += ["device=cpu", "train.epochs=1", f"train.batch_pairs={BATCH}"]
    command += ["data.disjoint_sources=false"]  # Dev is the same table, and is never evaluated.
    for number, (name, setting) in enumerate(SETTINGS.items()):
        command.append(setting)
        out = table.with_name(str(number))
        ours = pairs_per_second(sys.executable, "mtqe", steps, *command, "--out", out)
        yield [f"mtqe, {name}", f"{ours:.2f}", f"{ours / theirs:.1f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", required=True, help="The Python that has transquest.")
    parser.add_argument("--encoder", default="hf:FacebookAI/xlm-roberta-base")
    parser.add_argument("--data", default="mlqe-da/ro-en/train")
    parser.add_argument("--steps", type=int, default=20)
    arguments = parser.parse_args()
    print(hardware())
    encoder = hub.locate(arguments.encoder)
    rows = reader.read(arguments.data, [SOURCE, TRANSLATION, label_column(None)])
    chosen = [row.values for row in islice(rows, BATCH * arguments.steps)]
    with tempfile.TemporaryDirectory() as scratch:
        table = Path(scratch, "rows.jsonl")
        with table.open("w") as file:
            for source, translation, label in chosen:
                print(json.dumps({"src": source, "mt": translation, "z_mean": label}), file=file)
        results = measure(arguments.peer, encoder, table, arguments.steps)
        print_table(["system", "pairs/s", "ratio"], results)


if __name__ == "__main__":
    main()
