"""The child process of scoring.py: time one system, and print its seconds and scores.

It runs in that system's environment, so it imports mtqe only to time mtqe. Loading and a warm-up
call are not timed.
"""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path

Score = Callable[[list[list[str]]], list[float]]


def comet(device: str, encoder: str, precision: str = "fp32", batch_size: str = "16") -> Score:
    from comet.models import UnifiedMetric

    model = UnifiedMetric(pretrained_model=encoder, input_segments=["mt", "src"]).eval()
    if precision == "fp16":
        model.half()
    gpus = int(device == "cuda")

    def score(pairs: list[list[str]]) -> list[float]:
        samples = [{"src": source, "mt": translation} for source, translation in pairs]
        return model.predict(samples, int(batch_size), gpus, progress_bar=False).scores

    return score


def transquest(device: str, encoder: str) -> Score:
    from transquest.algo.sentence_level.monotransquest.run_model import MonoTransQuestModel

    settings = {"regression": True, "silent": True}
    model = MonoTransQuestModel(
        "xlmroberta", encoder, num_labels=1, use_cuda=device == "cuda", args=settings
    )
    return lambda pairs: model.predict(pairs)[0].tolist()


def mtqe(device: str, name: str, precision: str) -> Score:
    import mtqe

    model = mtqe.load(name, device=device, precision=precision)
    return lambda pairs: [one.score for one in model.score(*zip(*pairs, strict=True))]


if __name__ == "__main__":
    table, system, *settings = sys.argv[1:]
    pairs = json.loads(Path(table).read_text())
    systems: list[Callable[..., Score]] = [comet, transquest, mtqe]
    run = {one.__name__: one for one in systems}[system](*settings)
    run(pairs[:8])
    started = time.perf_counter()
    scores = run(pairs)
    print(json.dumps({"seconds": time.perf_counter() - started, "scores": scores}))
