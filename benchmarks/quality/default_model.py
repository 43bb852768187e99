"""Measure models on the sets that the default model is judged by, on the same rows for all.

python -m benchmarks.quality.default_model CACHE MODEL... [--split dev] [--rows N] [--only SET ...]

Each line is a mean over language pairs, with the 95% interval of the last model's lead over the
first. Large test sets are sampled, alike for every model. Estimates are kept in the folder CACHE,
so the script resumes, and a model that was only calibrated anew is not run again.
"""

import argparse
import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.common import print_table, scores_of
from mtqe import Estimate, metrics
from mtqe.datasets import reader
from mtqe.files import fingerprint
from mtqe.formats.options import DEFAULT_OPTIONS, LANG_PAIR, Column
from mtqe.labels.labelled import LabelledPairs, rows_by_name
from mtqe.labels.scale import HIGHER_IS_BETTER
from mtqe.metrics import Predictions, significance
from mtqe.opening import open_model
from mtqe.scoring.backend import Pending, estimate_from_json, estimate_to_json
from mtqe.scoring.scorer import Scorer
from mtqe.scoring.torch_backend import TorchBackend
from mtqe.texts import spans
from mtqe.texts.segment import Segment

CHALLENGE = str(Path(__file__).parent / "challenge" / "{split}.tsv")
SAVED_EVERY = 256  # Pairs.


class Set(NamedTuple):
    data: str
    metrics: Sequence[str]
    rows: int | None = None  # Of each language pair.
    splits: Sequence[str] = ("dev", "test")


SETS = {
    "challenge": Set(CHALLENGE, ["wins", "auc"]),
    "mqm": Set("wmt22-mqm/*/dev", ["spearman"], splits=["dev"]),
    "spans": Set(
        "wmt23-mqm/*/dev", ["span_f1", "span_f1_any_severity", "risk_auc"], splits=["dev"]
    ),
    "critical": Set("wmt21-critical/*/dev", ["auc", "risk_auc"], splits=["dev"]),
    "talks": Set("wmt23-mqm/*/test", ["spearman", "risk_auc"], 250, ["test"]),
    "bio": Set("bio-mqm/*/{split}", ["spearman", "span_f1", "risk_auc"], 200),
    "wmt24": Set("wmt24-esa/*/{split}", ["spearman", "span_f1", "risk_auc"], 400),
    "mlqe": Set("mlqe/*/{split}", ["pearson"]),
}
GODOT_ROWS = 100  # Of each language.


class Remembering:
    """A back end that keeps every estimate in a file, which is named after the weights."""

    ahead = 1

    def __init__(self, name: str, folder: Path, precision: str) -> None:
        stored = open_model(name)
        self._backend = TorchBackend(name, stored, "auto", precision)
        self.info = self._backend.info
        key = fingerprint([stored.description.files, self.info.precision])
        self._path = folder / f"{key[:16]}.jsonl"
        self._path.touch()
        lines = map(json.loads, self._path.read_text().splitlines())
        self._known = {tuple(pair): estimate_from_json(values) for pair, values in lines}

    def start(self, segments: Sequence[Segment]) -> Pending:
        pairs = [segment.texts for segment in segments]
        new = iter(sorted(set(pairs) - self._known.keys(), key=lambda pair: (len(pair[1]), pair)))
        while chunk := list(islice(new, SAVED_EVERY)):
            estimates = self._backend.start([Segment(*pair) for pair in chunk])()
            found = dict(zip(chunk, estimates, strict=True))
            self._known |= found
            with self._path.open("a") as file:
                file.write(
                    "".join(f"{json.dumps([p, estimate_to_json(found[p])])}\n" for p in found)
                )
        return lambda: [self._known[pair] for pair in pairs]


def drawn(lang_pairs: Sequence[str], most: int | None) -> np.ndarray:
    rng = np.random.default_rng(0)
    return np.sort(
        np.concatenate([rng.permutation(r)[:most] for r in rows_by_name(lang_pairs).values()])
    )


def read(one: Set, split: str, most: int | None) -> tuple[LabelledPairs, list[str]]:
    """The rows, with labels that rise with quality, and each one's domain or kind of error."""
    data = one.data.format(split=split)
    rows = LabelledPairs.read([data], None)
    kind = Column("kind", ("domain", "error", "lang_pair"))
    kinds = [row.values[0] for row in reader.read(data, [kind])]
    if one.data == CHALLENGE:
        # The AUC sets each right translation against the wrong ones of all language pairs.
        return replace(rows, groups=["all"] * len(rows)), list(np.repeat(kinds, 2))
    rows = replace(rows, labels=rows.labels * (1 if HIGHER_IS_BETTER[rows.column] else -1))
    if rows.column == "critical":
        rows = replace(rows, major_errors=-rows.labels)
    kept = drawn(rows.lang_pairs, most or one.rows)
    return rows.take(kept), [kinds[row] for row in kept]


def predictions(estimates: Sequence[Estimate], rows: LabelledPairs) -> Predictions:
    risks = None if estimates[0].risk is None else np.array([one.risk for one in estimates])
    found, texts = [one.spans for one in estimates], rows.translations
    return Predictions(
        scores_of(estimates), risks, spans.overlap_table(found, rows.spans, texts, texts)
    )


def measured(predicted: Predictions, gold: metrics.Gold) -> dict[str, float]:
    values = metrics.all_metrics(predicted, gold)
    return values | (metrics.span_f1(predicted.span_counts) if "span_f1" in values else {})


def quality_lines(
    name: str,
    rows: LabelledPairs,
    kinds: list[str],
    estimates: list[list[Estimate]],
    detailed: bool,
) -> Iterator[list[str]]:
    gold, groups = rows.gold, rows.by_group()
    systems = [predictions(own, rows) for own in estimates]
    parts = {"": groups}
    if detailed:
        parts |= {f"  {group}": {group: of} for group, of in rows.by_lang_pair().items()}
    for kind, of in rows_by_name(kinds).items() if detailed and len(set(kinds)) > 1 else ():
        parts[f"  {kind}"] = {g: own for g in groups if len(own := np.intersect1d(groups[g], of))}
    for metric in SETS[name].metrics:
        for title, own in parts.items():
            means = [
                metrics.mean_metrics([measured(one.take(r), gold.take(r)) for r in own.values()])
                for one in systems
            ]
            lead = ""
            is_compared = metric != "span_f1_any_severity" and all(metric in m for m in means)
            if is_compared and not title and len(systems) > 1:
                interval = significance.gain_interval(metric, systems[-1], systems[0], gold, own)
                lead = "{:+.3f} to {:+.3f}".format(*interval)
            values = (f"{mean[metric]:.3f}" if metric in mean else "" for mean in means)
            yield [title or f"{name}: {metric}", str(sum(map(len, own.values()))), *values, lead]


def decision_lines(
    name: str, rows: LabelledPairs, kinds: list[str], estimates: list[list[Estimate]]
) -> Iterator[list[str]]:
    """The share of rows accepted and, in brackets, the share of those that are mistakes."""
    bad = rows.labels == 0 if name == "challenge" else rows.major_errors >= 0.5
    parts = {f"{name}: accepted": np.arange(len(rows))}
    if name == "challenge":
        parts |= {"  right": np.flatnonzero(~bad), "  wrong": np.flatnonzero(bad)}
    else:
        parts |= {f"  {key}": of for key, of in (rows.by_lang_pair() | rows_by_name(kinds)).items()}
    accepted = [np.array([one.decision == "accept" for one in own]) for own in estimates]
    for title, of in parts.items():
        cells = (
            f"{a[of].mean():.0%} ({(a & bad)[of].sum() / max(1, a[of].sum()):.1%})"
            for a in accepted
        )
        yield [title, str(len(of)), *cells, f"of all, {bad[of].mean():.1%}"]


def godot_lines(models: Sequence[Scorer], split: str, most: int | None) -> Iterator[list[str]]:
    rows = list(reader.read(f"godot/*/{split}", [*DEFAULT_OPTIONS.pair, LANG_PAIR]))
    kept = drawn([row.values[2] for row in rows], min(most or GODOT_ROWS, GODOT_ROWS))
    sources, translations, pairs = zip(*(rows[row].values for row in kept), strict=True)
    estimates = [model.score(sources, translations, lang_pair=pairs) for model in models]
    for title, holds in {
        "with a span": lambda one: bool(one.spans),
        "accepted": lambda one: one.decision == "accept",
    }.items():
        shares = (f"{np.mean(list(map(holds, own))):.1%}" for own in estimates)
        yield [f"godot: {title}", str(len(kept)), *shares, ""]


def lines(models: Sequence[Scorer], arguments: argparse.Namespace) -> Iterator[list[str]]:
    for name, one in SETS.items():
        if name in arguments.only and arguments.split in one.splits:
            rows, kinds = read(one, arguments.split, arguments.rows)
            texts = rows.sources, rows.translations
            estimates = [model.score(*texts, lang_pair=rows.lang_pairs) for model in models]
            yield from quality_lines(name, rows, kinds, estimates, arguments.detailed)
            if arguments.detailed and name not in ("mqm", "mlqe"):
                yield from decision_lines(name, rows, kinds, estimates)
    if "godot" in arguments.only:
        yield from godot_lines(models, arguments.split, arguments.rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cache", type=Path)
    parser.add_argument("models", nargs="+", help="Models whose higher scores are better.")
    parser.add_argument("--split", choices=["dev", "test"], default="dev")
    parser.add_argument("--rows", type=int, help="At most so many of each language pair.")
    parser.add_argument("--only", nargs="+", choices=[*SETS, "godot"], default=[*SETS, "godot"])
    parser.add_argument(
        "--detailed", action="store_true", help="By pair and domain, and decisions."
    )
    parser.add_argument("--precision", default="auto")
    arguments = parser.parse_args()
    arguments.cache.mkdir(parents=True, exist_ok=True)
    models = [
        Scorer(Remembering(m, arguments.cache, arguments.precision)) for m in arguments.models
    ]
    print_table(["", "rows", *arguments.models, "lead"], lines(models, arguments))


if __name__ == "__main__":
    main()
