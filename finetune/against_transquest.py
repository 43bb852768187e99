"""Training speed beside the real transquest package, in turn. Run it on an idle machine.

python -m venv /tmp/peer
/tmp/peer/bin/pip install torch==2.13.0 transquest==1.1.1 transformers==4.30.2 'tokenizers<0.14'
python finetune/against_transquest.py --peer /tmp/peer/bin/python

Both train all layers of one encoder on the same pairs, in batches of 16. Only the steps are timed,
less the first, which allocates the optimiser's state.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from itertools import islice
from pathlib import Path

import torch

from mtqe.data import reader
from mtqe.formats.options import SOURCE, TRANSLATION, label_column
from mtqe.models import hub
from mtqe.training.distributed import compute_dtype
from mtqe.training.recipe import TrainingRecipe

BATCH = 16
# Each line adds to those above it.
SETTINGS = {
    "identical settings": "precision=fp32",
    "frozen embeddings": "encoder.frozen_embeddings=true",
    "bf16, if the CPU has it": "precision=auto",
    "no dropout": "model.dropout=0",
}


def pairs_per_second(python: str, *arguments: object) -> float:
    timer = Path(__file__).with_name("time_steps.py")
    environment = os.environ | {"WANDB_MODE": "disabled", "HF_HUB_OFFLINE": "1"}
    out = subprocess.check_output([python, timer, *map(str, arguments)], env=environment)
    return BATCH / float(out.splitlines()[-1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", required=True, help="The Python that has transquest.")
    parser.add_argument("--encoder", default="hf:FacebookAI/xlm-roberta-base")
    parser.add_argument("--data", default="mlqe-da/ro-en/train")
    parser.add_argument("--steps", type=int, default=20)
    arguments = parser.parse_args()
    cpu = torch.backends.cpu.get_cpu_capability()
    dtype = compute_dtype(TrainingRecipe(), torch.device("cpu"))
    print(f"torch {torch.__version__}, {torch.get_num_threads()} threads, {cpu}, at best {dtype}")
    encoder = hub.locate(arguments.encoder)
    rows = reader.read(arguments.data, [SOURCE, TRANSLATION, label_column(None)])
    chosen = [row.values for row in islice(rows, BATCH * arguments.steps)]
    with tempfile.TemporaryDirectory() as scratch:
        table = Path(scratch, "rows.jsonl")
        with table.open("w") as file:
            for source, translation, label in chosen:
                print(json.dumps({"src": source, "mt": translation, "z_mean": label}), file=file)
        theirs = pairs_per_second(arguments.peer, "transquest", encoder, table, BATCH, scratch)
        print(f"system\tpairs/s\tratio\ntransquest\t{theirs:.2f}\t1.0", flush=True)
        command = ["finetune", "mono-base", "--init", encoder, "--train", table, "--dev", table]
        command += ["device=cpu", "train.epochs=1", f"train.batch_pairs={BATCH}"]
        for number, (name, setting) in enumerate(SETTINGS.items()):
            command.append(setting)
            out = "--out", Path(scratch, str(number))
            ours = pairs_per_second(sys.executable, "mtqe", arguments.steps, *command, *out)
            print(f"mtqe, {name}\t{ours:.2f}\t{ours / theirs:.1f}", flush=True)


if __name__ == "__main__":
    main()
