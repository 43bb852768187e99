"""Measure the time and memory of `mtqe prepare` and of streaming, on a large synthetic corpus.

python -m benchmarks.cluster.corpus_scale --pairs 32000000 --scratch DIR CORPUS.en CORPUS.de [...]

Each synthetic pair concatenates two real ones, so that it is distinct. The pairs are sorted by
their first part, and are unfit for training. DIR needs about 650 bytes a pair. Use an idle machine.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

import numpy as np
import psutil

from benchmarks.common import MTQE, hardware, print_table
from mtqe.config import as_override, load_recipe
from mtqe.formats import text
from mtqe.pretrain import predictor
from mtqe.pretrain.recipe import PretrainRecipe
from mtqe.shards import Shards

STREAMED_STEPS = 1000


def write_corpus(files: list[Path], count: int, folder: Path) -> list[dict[str, str]]:
    pairs = sorted(
        {pair for at in range(0, len(files), 2) for pair in text.aligned(files[at:][:2])}
    )
    rng = np.random.default_rng(0)
    partners = np.diff(np.linspace(0, count, len(pairs) + 1, dtype=int))
    paths = folder / "source", folder / "target"
    with paths[0].open("w", encoding="utf-8") as one, paths[1].open("w", encoding="utf-8") as two:
        for (source, target), many in zip(pairs, partners, strict=True):
            others = [pairs[row] for row in rng.choice(len(pairs), many, replace=False)]
            one.writelines(f"{source} {other[0]}\n" for other in others)
            two.writelines(f"{target} {other[1]}\n" for other in others)
    return [{"source": str(paths[0]), "target": str(paths[1])}]


def peak_memory_with_workers(command: list[str]) -> int:
    """The peak resident bytes of the command and its descendants together, by polling."""
    peak = 0
    with psutil.Popen(command, stdout=sys.stderr) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                family = process, *process.children(recursive=True)
                peak = max(peak, sum(member.memory_info().rss for member in family))
            time.sleep(0.2)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return peak


def measure(files: list[Path], count: int, scratch: Path) -> Iterator[tuple[str, str]]:
    folder = scratch / "shards"
    data = {"corpora": write_corpus(files, count, scratch), "shards": str(folder)}
    overrides = [as_override(f"data.{key}", value) for key, value in data.items()]
    started = time.perf_counter()
    peak = peak_memory_with_workers([*MTQE, "prepare", "source-en-de", *overrides])
    seconds = time.perf_counter() - started
    yield "seconds to prepare", f"{seconds:.0f}"
    yield "prepared pairs/s", f"{count / seconds:,.0f}"
    yield "peak memory, GB", f"{peak / 1e9:.2f}"
    yield "shards, GB", f"{sum(path.stat().st_size for path in folder.iterdir()) / 1e9:.2f}"

    recipe = load_recipe(PretrainRecipe, "pretrain", "source-en-de", overrides)
    started = time.perf_counter()
    stream = predictor.stream(Shards(str(folder)), recipe)
    steps = stream.batches(0, 1, start=stream.steps_in(1) // 2)
    next(steps)
    yield "seconds to resume in mid-epoch", f"{time.perf_counter() - started:.2f}"
    for _ in range(2):
        started = time.perf_counter()
        batches = (batch for step in islice(steps, STREAMED_STEPS) for batch in step)
        pairs = sum(len(batch.pairs.source_layout.lengths) for batch in batches)
        yield "streamed pairs/s", f"{pairs / (time.perf_counter() - started):,.0f}"
        yield f"memory after {pairs:,} more, GB", f"{psutil.Process().memory_info().rss / 1e9:.2f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, nargs="+", help="Aligned files: source, target, ...")
    parser.add_argument("--pairs", type=int, required=True)
    parser.add_argument("--scratch", type=Path)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=arguments.scratch) as scratch:
        print_table(["metric", "value"], measure(arguments.files, arguments.pairs, Path(scratch)))
    print(hardware())


if __name__ == "__main__":
    main()
