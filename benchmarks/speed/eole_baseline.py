"""The eole baseline of pretraining.py: `eole train`, at a recipe's sizes on its tokens."""

import os
import re
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import yaml

from benchmarks.common import OFFLINE
from benchmarks.speed.flops import step_flops
from mtqe.models.source.tokenizer import Tokenizer
from mtqe.pretrain.recipe import PretrainRecipe
from mtqe.shards import Shards

BLOCKS = 30
SPECIAL_TOKENS = 4  # eole adds unknown, padding, start and end.
STEP_LINE = re.compile(r"bsz: *(\d+)/ *(\d+)/ *(\d+); *(\d+)/ *\d+ tok/s")


def _write_text(shards: Shards, vocabulary: int, folder: Path) -> None:
    """Write token ids as words, so that eole spends no time on tokenisation."""
    sources, targets, _ = shards.read(shards.train[:BLOCKS])
    for name, side in (("source", sources), ("target", targets)):
        sentences = np.split(side.values, np.cumsum(side.lengths)[:-1])
        (folder / name).write_text("".join(f"{' '.join(map(str, s[:-1]))}\n" for s in sentences))
    words = range(SPECIAL_TOKENS, vocabulary)
    (folder / "vocabulary").write_text("".join(f"{word}\t1\n" for word in words))


def _config(recipe: PretrainRecipe, vocabulary: int, dtype: str, gpu: bool, steps: int) -> dict:
    model, train = recipe.model, recipe.train
    return {
        "data": {"corpus": {"path_src": "source", "path_tgt": "target"}},
        "src_vocab": "vocabulary",
        "share_vocab": True,
        "src_vocab_size": vocabulary,
        "report_every": 1,
        "seed": 1,
        "model": {
            "architecture": "transformer",
            "layers": model.layers,
            "heads": model.heads,
            "hidden_size": model.width,
            "transformer_ff": model.ff_width,
            "share_embeddings": True,
            "share_decoder_embeddings": True,
            "embeddings": {"word_vec_size": model.width},
        },
        "training": {
            "model_path": "model",
            "gpu_ranks": [0] if gpu else [],
            "train_steps": steps,
            "batch_type": "tokens",
            "normalization": "tokens",
            "batch_size": train.batch_tokens // train.lanes // 2,  # It counts one side.
            "accum_count": [train.lanes],
            "bucket_size": BLOCKS * 1000,
            "num_workers": 0,
            "compute_dtype": dtype,
            "optim": "adamw",
            "learning_rate": 1e-4,
            "max_grad_norm": recipe.optimizer.clip,
            "param_init_method": "xavier_uniform",
            "dropout": [model.dropout],
            "attention_dropout": [0.0],
            "label_smoothing": train.label_smoothing,
            "log_attention_entropy": False,
        },
    }


def time_eole(
    command: str, recipe: PretrainRecipe, shards: Shards, dtype: str, gpu: bool, steps: range
) -> tuple[float, float, float]:
    """The FLOPs, tokens and seconds of `steps`, from eole's log. Padding does not count."""
    vocabulary = len(Tokenizer(shards.tokenizer_file()))
    with tempfile.TemporaryDirectory() as scratch:
        _write_text(shards, vocabulary, Path(scratch))
        config = _config(recipe, vocabulary, dtype, gpu, steps.stop)
        Path(scratch, "config.yaml").write_text(yaml.safe_dump(config))
        done = subprocess.run(
            [Path(command).absolute(), "train", "-config", "config.yaml"],
            cwd=scratch,
            env=os.environ | OFFLINE,
            capture_output=True,
            text=True,
        )
    if done.returncode:
        raise RuntimeError(done.stderr)
    rows = np.array(STEP_LINE.findall(done.stderr), float)[steps.start :]
    lanes, flops, tokens, seconds = recipe.train.lanes, 0.0, 0.0, 0.0
    for source, target, pairs, source_rate in rows:  # Means over a step's micro-batches.
        lengths = np.array([source / pairs]), np.array([target / pairs])
        flops += lanes * pairs * step_flops(recipe.model, vocabulary, *lengths, decoders=1)
        tokens += lanes * (source + target)
        seconds += lanes * source / source_rate
    return flops, tokens, seconds
