"""A tiny, untrained XLM-R that knows the sample's words, so that recipes run with no download."""

import math
import re
from collections import Counter
from pathlib import Path

import torch

from mtqe import caches
from mtqe.datasets import sample
from mtqe.files import cache_home, fingerprint, sha256
from mtqe.models.hub import transformers_reading

_SPECIAL_TOKENS = "<s>", "<pad>", "</s>", "<unk>", "<mask>"
_SIZE = {"hidden_size": 64, "intermediate_size": 128, "num_attention_heads": 4}
_SUBFOLDER = "encoder"  # A run's fingerprint covers all its files, so the checksums lie outside.


def _vocabulary(prefix: Path) -> list[tuple[str, float]]:
    """Every word and character, with its log-frequency. A trained one would differ between runs."""
    text = " ".join(prefix.with_suffix(side).read_text("utf-8") for side in (".src", ".pe"))
    text = "".join(f"▁{word}" for word in text.split())
    counts = Counter([*re.findall(r"▁?[^\W\d]+", text), *text])
    pieces = [(piece, math.log(count / len(text))) for piece, count in sorted(counts.items())]
    return [*((token, 0.0) for token in _SPECIAL_TOKENS), *pieces]


def _write(folder: Path) -> None:
    with transformers_reading(folder) as transformers, torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        tokenizer = transformers.XLMRobertaTokenizer(vocab=_vocabulary(sample.prefix("parallel")))
        config = transformers.XLMRobertaConfig(
            vocab_size=len(tokenizer),
            num_hidden_layers=2,
            max_position_embeddings=514,
            initializer_range=0.1,
            **_SIZE,
        )
        transformers.XLMRobertaModel(config).save_pretrained(folder / _SUBFOLDER)
        tokenizer.save_pretrained(folder / _SUBFOLDER)


def folder() -> Path:
    """The encoder's Hugging Face folder, which is written on first use."""
    code = fingerprint([sample.version(), sha256(Path(__file__))])
    return caches.built(cache_home() / f"sample-encoder-{code}", _write) / _SUBFOLDER
