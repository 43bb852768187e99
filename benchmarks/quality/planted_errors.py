"""The figures of the default model on text that is known to be right, or to have one error.

The rows in the folder `challenge` are model-labelled. Never train on them.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from benchmarks.common import scores_of
from benchmarks.quality import challenge_set, figures
from benchmarks.quality.figures import Estimates, Figure, estimates_of
from mtqe import metrics
from mtqe.datasets import reader
from mtqe.formats.options import DEFAULT_OPTIONS, LANG_PAIR
from mtqe.labels.labelled import rows_by_name
from mtqe.metric_names import Metric
from mtqe.scoring.scorer import Scorer

OTHER_SENTENCES = 4
_SENTENCE_ENDS = tuple(".!?。！？")


class Paragraph(NamedTuple):
    """A row of the challenge set among other rows of its language pair."""

    row: int
    rows: list[int]  # All of its sentences, in their order.

    def text(self, others: Sequence[str], own: Sequence[str], language: str) -> str:
        """Join its own row's text from the column `own`, and the others' from `others`."""
        space = "" if language in ("zh", "ja") else " "
        return space.join((own if row == self.row else others)[row] for row in self.rows)


def paragraphs(columns: challenge_set.Columns) -> list[Paragraph]:
    """A paragraph for each row. The row takes each place in turn, or the last if it has no end."""
    sides = zip(columns["src"], columns["right"], columns["wrong"], strict=True)
    is_sentence = [all(text.endswith(_SENTENCE_ENDS) for text in texts) for texts in sides]
    by_lang_pair, rng, made = rows_by_name(columns["lang_pair"]), np.random.default_rng(0), []
    for row, lang_pair in enumerate(columns["lang_pair"]):
        candidates = [
            other for other in by_lang_pair[lang_pair] if other != row and is_sentence[other]
        ]
        rows = rng.choice(candidates, OTHER_SENTENCES, replace=False).tolist()
        rows.insert(row % (OTHER_SENTENCES + 1) if is_sentence[row] else OTHER_SENTENCES, row)
        made.append(Paragraph(row, rows))
    return made


def _paragraph_estimates(
    models: Sequence[Scorer], columns: challenge_set.Columns, made: Sequence[Paragraph], side: str
) -> Estimates:
    """The estimates of the paragraphs, with each one's own row translated as in column `side`."""
    sources, translations = [], []
    for paragraph, lang_pair in zip(made, columns["lang_pair"], strict=True):
        source_language, target_language = lang_pair.split("-")
        sources.append(paragraph.text(columns["src"], columns["src"], source_language))
        translations.append(paragraph.text(columns["right"], columns[side], target_language))
    return estimates_of(models, sources, translations, columns["lang_pair"])


def _contrast_figure(
    title: str, metric: Metric, right: Estimates, wrong: Estimates, translations: Sequence[str]
) -> Figure:
    """Wins or AUC. The AUC sets each right translation against the wrong ones of all languages."""
    sides = zip(map(scores_of, right), map(scores_of, wrong), strict=True)
    systems, (gold, *_) = zip(*(challenge_set.contrasts(*scores) for scores in sides), strict=True)
    groups = {"all": np.arange(len(gold.labels))}
    return figures.metric_figure(title, metric, systems, gold, groups, translations)


def challenge_figures(models: Sequence[Scorer], split: str) -> Iterator[Figure]:
    """The challenge set's errors alone, and among right sentences. A row at risk is found."""
    columns = challenge_set.read(split)
    sides, made = ("right", "wrong"), paragraphs(columns)
    right, wrong = (
        estimates_of(models, columns["src"], columns[side], columns["lang_pair"]) for side in sides
    )
    for metric, target in {"wins": ".96", "auc": ".92"}.items():
        texts = columns["right"] + columns["wrong"]
        figure = _contrast_figure(f"challenge: {metric}", metric, right, wrong, texts)
        yield figure._replace(target=target)
    found_alone = list(map(figures.at_risk, wrong))
    yield figures.mean_figure("challenge: errors found", found_alone)
    yield figures.mean_figure("challenge: right rows at risk", list(map(figures.at_risk, right)))
    for side, estimates in zip(sides, (right, wrong), strict=True):
        accepted = list(map(figures.accepted, estimates))
        yield figures.mean_figure(f"challenge: {side} rows accepted", accepted)

    right_joined, wrong_joined = (_paragraph_estimates(models, columns, made, s) for s in sides)
    found = list(map(figures.at_risk, wrong_joined))
    yield figures.mean_figure("paragraphs: errors found", found)
    terms = np.stack([found, found_alone], axis=1)
    yield figures.ratio_figure("paragraphs: found, over found alone", terms, target=".9")
    false_alarms = list(map(figures.at_risk, right_joined))
    yield figures.mean_figure("paragraphs: right ones at risk", false_alarms, target="at most .1")
    sentences = np.array([paragraph.rows for paragraph in made])
    changes = [
        scores_of(joined) - scores_of(alone)[sentences].mean(1)
        for joined, alone in zip(right_joined, right, strict=True)
    ]
    title = "paragraphs: score less the sentences' mean"
    yield figures.mean_figure(title, changes, target="within .15")


def _count(title: str, marks: Sequence[np.ndarray], target: str = "") -> Figure:
    """Each model's number of marked rows."""
    counts = [np.nan if np.isnan(own).any() else int(own.sum()) for own in marks]
    return Figure(title, len(marks[0]), counts, target=target)


def interface_figures(models: Sequence[Scorer]) -> Iterator[Figure]:
    """Short interface strings, whose id says whether they are right."""
    columns = challenge_set.read("interface")
    estimates = estimates_of(models, columns["source"], columns["target"], columns["lang_pair"])
    is_wrong = np.char.startswith(columns["id"], "bad")
    at_risk = np.array(list(map(figures.at_risk, estimates)))
    accepted = np.array(list(map(figures.accepted, estimates)))
    yield _count("interface: wrong rows accepted", accepted[:, is_wrong], "at most 1")
    yield _count("interface: wrong rows at risk", at_risk[:, is_wrong])
    yield _count("interface: right rows at risk", at_risk[:, ~is_wrong], "0")


def trait_figures(models: Sequence[Scorer]) -> Iterator[Figure]:
    """Rows with traits from bug reports. Only a `bad` one should be at risk or flagged."""
    columns = challenge_set.read("traits")
    rows = np.flatnonzero(np.isin(columns["expected"], ["bad", "good"]))
    texts = ([columns[name][row] for row in rows] for name in ("source", "translation", "pair"))
    is_bad = np.array(columns["expected"])[rows] == "bad"
    is_right = [
        np.logical_or(figures.at_risk(own) == 1, [bool(one.flags) for one in own]) == is_bad
        for own in estimates_of(models, *texts)
    ]
    yield figures.mean_figure("traits: judged rightly", is_right, target=".8")


def godot_figures(models: Sequence[Scorer], split: str, most: int) -> Iterator[Figure]:
    """False alarms on right interface strings, at `most` so many of each language."""
    table = [
        row.values for row in reader.read(f"godot/*/{split}", [*DEFAULT_OPTIONS.pair, LANG_PAIR])
    ]
    rng, by_lang_pair = np.random.default_rng(0), rows_by_name([pair for *_, pair in table])
    kept = [table[row] for rows in by_lang_pair.values() for row in rng.permutation(rows)[:most]]
    sources, translations, lang_pairs = zip(*kept, strict=True)
    estimates, units = (
        estimates_of(models, sources, translations, lang_pairs),
        metrics.numbered(sources),
    )
    marked = [[bool(one.spans or one.source_spans) for one in own] for own in estimates]
    yield figures.mean_figure("godot: marked", marked, units, "at most .05")
    yield figures.mean_figure("godot: at risk", list(map(figures.at_risk, estimates)), units)
    yield figures.mean_figure("godot: accepted", list(map(figures.accepted, estimates)), units)
