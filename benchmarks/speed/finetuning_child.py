"""The child process of finetuning.py: train with one package, and print its step time.

The same optimizer hook times both. It runs in that package's environment, so it imports mtqe only
to time mtqe.
"""

import json
import sys
import time
from pathlib import Path

from torch.optim.optimizer import register_optimizer_step_post_hook


def stop_after(steps: int) -> None:
    times = []

    def tick(*_: object) -> None:
        times.append(time.perf_counter())
        if len(times) == steps:
            print(json.dumps({"step_seconds": (times[-1] - times[0]) / (steps - 1)}))
            sys.exit()

    register_optimizer_step_post_hook(tick)


def transquest(encoder: str, table: str, batch: str, scratch: str) -> None:
    import pandas
    from transquest.algo.sentence_level.monotransquest.run_model import MonoTransQuestModel

    rows = map(json.loads, Path(table).read_text().splitlines())
    frame = pandas.DataFrame(
        [(row["src"], row["mt"], float(row["z_mean"])) for row in rows],
        columns=["text_a", "text_b", "labels"],
    )
    settings = {"regression": True, "train_batch_size": int(batch), "learning_rate": 2e-5}
    settings |= {
        name: f"{scratch}/{name}" for name in ("output_dir", "cache_dir", "tensorboard_dir")
    }
    model = MonoTransQuestModel("xlmroberta", encoder, num_labels=1, use_cuda=False, args=settings)
    stop_after(len(frame) // int(batch))
    model.train_model(frame)


def mtqe(steps: str, *arguments: str) -> None:
    from mtqe.cli import main

    stop_after(int(steps))
    main(arguments)


if __name__ == "__main__":
    (mtqe if sys.argv[1] == "mtqe" else transquest)(*sys.argv[2:])
