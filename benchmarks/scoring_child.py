"""The child process of scoring_speed.py: time one system, and print its seconds and scores.

It runs in that system's environment, so it imports mtqe only to time mtqe. Loading and a warm-up
call are not timed.
"""

import json
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

Score = Callable[[list[list[str]]], list[float]]


def comet(encoder: str) -> Score:
    from comet.models import UnifiedMetric

    model = UnifiedMetric(pretrained_model=encoder, input_segments=["mt", "src"]).eval()

    def score(pairs: list[list[str]]) -> list[float]:
        samples = [{"src": source, "mt": translation} for source, translation in pairs]
        return model.predict(samples, gpus=0, progress_bar=False).scores

    return score


def transquest(encoder: str) -> Score:
    from transquest.algo.sentence_level.monotransquest.run_model import MonoTransQuestModel

    settings = {"regression": True, "silent": True}
    model = MonoTransQuestModel("xlmroberta", encoder, num_labels=1, use_cuda=False, args=settings)
    return lambda pairs: model.predict(pairs)[0].tolist()


def ctranslate2(encoder: str) -> Score:
    """The encoder alone, in int8, on length-sorted batches. It returns no scores."""
    import ctranslate2
    import torch
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(encoder)
    with tempfile.TemporaryDirectory() as folder:
        converter = ctranslate2.converters.TransformersConverter(encoder)
        converter.convert(folder, quantization="int8", force=True)
        model = ctranslate2.Encoder(
            folder, compute_type="int8", intra_threads=torch.get_num_threads()
        )

    def score(pairs: list[list[str]]) -> list[float]:
        ids = sorted(tokenizer(*map(list, zip(*pairs, strict=True)))["input_ids"], key=len)
        for start in range(0, len(ids), 32):
            model.forward_batch(ids[start : start + 32])
        return []

    return score


def mtqe(folder: str, precision: str) -> Score:
    import mtqe

    model = mtqe.load(folder, device="cpu", precision=precision)
    return lambda pairs: [one.score for one in model.score(*zip(*pairs, strict=True))]


if __name__ == "__main__":
    table, system, *settings = sys.argv[1:]
    pairs = json.loads(Path(table).read_text())
    systems: list[Callable[..., Score]] = [comet, transquest, ctranslate2, mtqe]
    run = {one.__name__: one for one in systems}[system](*settings)
    run(pairs[:8])
    started = time.perf_counter()
    scores = run(pairs)
    print(json.dumps({"seconds": time.perf_counter() - started, "scores": scores}))
