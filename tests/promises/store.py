"""Save one of everything that users store, for test_stored.py. Run it once for each new format.

python -m tests.promises.store tests/promises/format-N
"""

import json
import os
import shutil
import sys
import tempfile
from contextlib import chdir
from operator import or_
from pathlib import Path

import mtqe
from mtqe.calibration import calibrate
from mtqe.datasets import sample
from mtqe.formats.options import DEFAULT_OPTIONS
from mtqe.labels.labelled import LabelledPairs
from mtqe.models.folder import Guarantee
from mtqe.stacking.stack import stack_models
from mtqe.stacking.weights import StackSettings
from mtqe.texts import spans
from tests import hugging_face
from tests.support import columns, metrics, read_lines, train, write_lines

BACKBONE = "tests/stored-backbone"
SCORING = "source", "mono", "siamese", "adapter", "ensemble", "graded"
SHARED = "precision: fp32", "device: cpu", "track: false"
PRETRAINING = (
    "data: {corpora: [parallel], dev: dev, tokenizer: {vocab_size: 200}, shards: shards}",
    "model: {layers: 1, heads: 2, width: 8, ff_width: 8, dropout: 0}",
    "optimizer: {name: muon, lr: 0.02, warmup: 1}",
    "train: {steps: 6, batch_tokens: 300, lanes: 2, log_every: 1, eval_every: 6}",
)
FINETUNING = (
    "init: runs/predictor/model",
    "data: {train: train, dev: dev}",
    "optimizer: {lr: 0.01, warmup: 1}",
    "train: {steps: 12, batch_pairs: 20}",
)
MODELS = {
    "source": ["model={hidden: 4}"],
    "mono": ["init=backbone", "model={kind: mono, layers: 1, standardize: true}"],
    "siamese": ["init=backbone", "model={kind: siamese, layers: 1}"],
    "adapter": [f"init=hf:{BACKBONE}", "model={kind: mono}", "encoder.lora_rank=2"],
    "uncalibrated": [
        "init=backbone",
        "model={kind: mono}",
        "data={train: train.jsonl, dev: dev.jsonl}",
    ],
}


def estimates(model, sources, translations):
    found = mtqe.load(model, device="cpu", precision="fp32").score(sources, translations)
    severities = ({"severities": [span.severity for span in one.spans or ()]} for one in found)
    return json.loads(json.dumps(list(map(or_, map(vars, found), severities))))


def with_severities(split):
    """The split as a table, in which an error of more than one word is a major one."""
    rows = LabelledPairs.read([split], None)
    for (source, text), errors in zip(rows.pairs, rows.spans, strict=True):
        kinds = ("major" if " " in text[slice(*span)] else "minor" for span in errors)
        graded = spans.as_objects(tuple(map(spans.Span.with_severity, errors, kinds)))
        yield json.dumps({"src": source, "mt": text, "spans": graded})


def store(kept):
    here, runs = Path(), Path("runs")
    for split, rows in {"parallel": 300, "train": 200, "dev": 40, "test": 100}.items():
        for path in sample.prefix(split).parent.glob(f"{split}.*"):
            write_lines(here / path.name, read_lines(path)[:rows])
    for split in ("train", "dev", "test"):
        write_lines(here / f"{split}.jsonl", with_severities(split))
    pretraining = write_lines(here / "pretrain.yaml", SHARED + PRETRAINING)
    finetuning = write_lines(here / "finetune.yaml", SHARED + FINETUNING)
    hugging_face.in_hub_cache(hugging_face.xlmr(here / "backbone", here), BACKBONE)

    whole = train("pretrain", pretraining, runs / "predictor")
    train("pretrain", pretraining, "stopped", stop_after=3)
    for name, overrides in MODELS.items():
        train("finetune", finetuning, runs / name, *overrides)
    members = [str(runs / name) for name in ("source", "mono")]
    stack_models(members, ["dev"], StackSettings(max_members=None), [1, 3], runs / "stack")
    promise, stack = Guarantee(worse_than=0.5, risk=0.3, confidence=0.9), runs / "stack/model"
    calibrate(str(stack), ["test"], None, DEFAULT_OPTIONS, 0.9, promise, "fp32", runs / "ensemble")
    promise, graded = Guarantee(worse_than=None, risk=0.5, confidence=0.9), runs / "uncalibrated"
    calibrate(
        str(graded), ["test.jsonl"], None, DEFAULT_OPTIONS, 0.9, promise, "fp32", runs / "graded"
    )

    for name in ("predictor", *SCORING):
        shutil.copytree(runs / name / "model", kept / name)
    # A resumed run writes its recipe again, and this one names a scratch folder.
    left_out = shutil.ignore_patterns(".lock", "recipe.yaml")
    for name in ("backbone", "shards", "stopped"):
        shutil.copytree(name, kept / name, ignore=left_out)
    identity = kept / "stopped/run.json"
    identity.write_text(identity.read_text().replace(f"{Path.cwd()}/", ""))
    shutil.copy(pretraining, kept)
    pairs = [column[:4] for column in columns(here, "dev")[:2]]
    expected = {"pairs": pairs, "loss": metrics(whole.path, "loss")[6]}
    expected |= {name: estimates(kept / name, *pairs) for name in SCORING}
    (kept / "expected.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    folder = Path(sys.argv[1]).absolute()
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        os.environ |= {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": scratch}
        store(folder)
