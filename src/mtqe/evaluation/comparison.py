"""`mtqe compare`: ranking translation systems by a model's scores of the same sources."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mtqe import formats, metrics, pages
from mtqe.checks.flags import prose
from mtqe.checks.language_id import majority_language
from mtqe.console import Progress, say
from mtqe.datasets import catalog, reader
from mtqe.errors import UserError
from mtqe.estimate import Estimate
from mtqe.evaluation.permutation import holm, permutation_p_values
from mtqe.evaluation.results import interval_text
from mtqe.formats import text
from mtqe.formats.options import LANG_PAIR, SYSTEM, Column, ReadOptions
from mtqe.formats.rows import check_length
from mtqe.labels.labelled import short_name
from mtqe.languages import UNSTATED, Languages, languages_of, plain_pair
from mtqe.metrics import Floats, significance
from mtqe.metrics.significance import Resamples
from mtqe.redaction import redacted
from mtqe.scoring.choices import AT_RISK
from mtqe.scoring.scorer import Scorer
from mtqe.texts.normalization import source_key
from mtqe.texts.segment import Segment

SIGNIFICANCE = 0.05
_IDENTIFIED_ROWS = 300
_EXAMPLES_ON_PAGE = 50

# One system's translations, by their source and by which occurrence of that source it is, from 1.
_Translations = dict[tuple[str, int], str]


@dataclass(frozen=True)
class Outputs:
    """Several systems' translations of the same sources, in one language pair."""

    lang_pair: str
    sources: list[str]
    by_system: dict[str, list[str]]

    def with_languages(self) -> "Outputs":
        """These outputs with a language pair. If none is stated, it is that of most systems."""
        if self.lang_pair:
            return self
        step = math.ceil(len(self.sources) / _IDENTIFIED_ROWS)
        texts = self.sources, *self.by_system.values()
        source, *targets = (majority_language(map(prose, side[::step])) for side in texts)
        votes = Counter(tag for tag in targets if tag and tag != source).most_common()
        if len(votes) > 1 and votes[0][1] == votes[1][1]:
            names = " and ".join(tag for tag, _ in votes)
            raise UserError(
                f"The systems translate into {names}. Say which is right with --lang-pair."
            )
        if not (source and votes):
            say(
                "Warning: the languages are not known, so no wrong one is noticed. Add --lang-pair."
            )
            return self
        pair = Languages(source, votes[0][0]).pair
        say(f"The rows are taken to be {pair}. If not, add --lang-pair.")
        return Outputs(pair, self.sources, self.by_system)


def _system_names(paths: Sequence[Path]) -> list[str]:
    """The shortest ends of the paths that tell them apart, without an ending that all share."""
    names = [short_name(str(path), list(map(str, paths))) for path in paths]
    bare = [str(formats.uncompressed(Path(name))) for name in names]
    if len({Path(name).suffix for name in bare}) == 1:
        bare = [name.removesuffix(Path(name).suffix) for name in bare]
    return bare if len(set(bare)) == len(paths) else names


def read_files(source: Path, systems: Sequence[Path], options: ReadOptions) -> list[Outputs]:
    """Read a file of sources, and an aligned file of translations for each system."""
    if len({path.resolve() for path in systems}) < max(2, len(systems)):
        raise UserError("Give the outputs of at least two systems, each once.")
    lines = list(text.aligned([source, *systems], options))
    for number, row in enumerate(lines, 1):
        check_length(*row, location=f"Line {number}")
    if not (rows := [row for row in lines if row[0].strip()]):
        raise UserError(f"{source} has no text.")
    sources, *outputs = map(list, zip(*rows, strict=True))
    by_system = dict(zip(_system_names(systems), outputs, strict=True))
    return [Outputs(options.lang_pair or "", sources, by_system)]


def read_table(data: str, column: str | None, options: ReadOptions) -> list[Outputs]:
    """The systems of each language pair, on the sources that all of them have."""
    found: dict[str, dict[str, _Translations]] = defaultdict(lambda: defaultdict(dict))
    repeats: Counter[object] = Counter()
    default = options.lang_pair or catalog.lang_pair(data)
    for row in reader.read(
        data, [*options.pair, Column.named(column) if column else SYSTEM], options
    ):
        source, translation, system = row.values
        check_length(source, translation, location=row.location)
        if not source.strip():
            continue
        if not (system := system.strip()):
            raise UserError(f"{row.location} names no system.")
        pair = plain_pair(row.get(LANG_PAIR).strip() or default)
        repeats[pair, system, source] += 1
        found[pair][system][source, repeats[pair, system, source]] = translation
    if not found:
        raise UserError(f"{data} has no rows.")
    return [_on_common_sources(pair, by_system, data) for pair, by_system in found.items()]


def _on_common_sources(pair: str, by_system: dict[str, _Translations], data: str) -> Outputs:
    """The systems' translations of the sources that all of them have."""
    where = f"{data} in {pair}" if pair else data
    if len(by_system) < 2:
        raise UserError(f"{where} has only the system {min(by_system)}, and nothing to compare.")
    having = Counter(key for own in by_system.values() for key in own)
    if not (common := [key for key, count in having.items() if count == len(by_system)]):
        raise UserError(f"{where} has no source that every system has translated.")
    sources = {source for source, _ in having}
    for system, own in by_system.items():
        if lacking := len(sources - {source for source, _ in own}):
            say(
                f"Warning: {system} has no row for {lacking:,} sources, which are left out for all."
            )
    outputs = {system: [own[key] for key in common] for system, own in by_system.items()}
    return Outputs(pair, [source for source, _ in common], outputs)


def _paired_tests(by_source: Floats) -> dict[tuple[int, int], dict[str, float]]:
    """For each two systems, in either order: the p-value, alone and corrected for all the tests."""
    p_values, tests = permutation_p_values(by_source), {}
    pairs = combinations(range(len(by_source)), 2)
    for (first, second), p_value, adjusted in zip(pairs, p_values, holm(p_values), strict=True):
        test = {"permutation_p": float(p_value), "adjusted_p": float(adjusted)}
        tests[first, second] = tests[second, first] = test
    return tests


class Output(NamedTuple):
    """One system's translation of a source."""

    system: str
    segment: Segment
    estimate: Estimate


class Lead(NamedTuple):
    """On how many `sources` a system scores better than another, and the clearest of them."""

    system: str
    sources: int
    examples: list[tuple[Output, Output]]  # Its own output comes first.


def _share_at_risk(estimates: Sequence[Estimate]) -> float | None:
    """The share of rows at risk or, for a model with no risk, of those that it does not accept."""
    if estimates[0].risk is not None:
        return float(np.mean([(one.risk or 0) >= AT_RISK for one in estimates]))
    if estimates[0].decision:
        return float(np.mean([one.decision == "review" for one in estimates]))
    return None


class Comparison:
    """The ranking of one language pair's systems. `sign` is 1 if a higher score is better."""

    def __init__(self, outputs: Outputs, model: Scorer, sign: int) -> None:
        self._outputs, self._sign, self.name = outputs, sign, outputs.lang_pair
        texts, rows = outputs.by_system.values(), len(outputs.sources)
        with Progress("Scoring", rows * len(texts)):
            # A source's translations are adjacent, so that the cache scores equal ones only once.
            sources = [source for source in outputs.sources for _ in texts]
            translations = [text for row in zip(*texts, strict=True) for text in row]
            flat = model.score(sources, translations, lang_pair=outputs.lang_pair or None)
        self._estimates = {name: flat[n :: len(texts)] for n, name in enumerate(outputs.by_system)}
        self._goodness: Floats = sign * np.array(
            [[one.score for one in own] for own in self._estimates.values()]
        )
        # A source counts once, with the mean of its rows, however often it is repeated.
        numbers = metrics.numbered([source_key(source) or source for source in outputs.sources])
        self._source_numbers, counts = numbers, np.bincount(numbers)
        by_source = np.array([np.bincount(numbers, own) / counts for own in self._goodness])
        self._means, self.sources = by_source.mean(1), by_source.shape[1]
        size = significance.sample_size(np.arange(self.sources))
        resampled = sign * significance.resampled_sums(by_source) / self.sources
        self._resampled = [Resamples(values, size) for values in resampled]
        self._tests = _paired_tests(by_source)
        # The smallest p-value that n sources can give is 2 / 2**n, before it is corrected.
        tests = math.comb(len(texts), 2)
        if self.sources < (needed := math.floor(math.log2(2 * tests / SIGNIFICANCE)) + 1):
            say(
                f"Warning: it takes at least {needed} different sources to tell {len(texts)} "
                f"systems apart, and {outputs.lang_pair or 'the input'} has {self.sources}."
            )

    def _system(self, number: int, estimates: Sequence[Estimate]) -> dict[str, Any]:
        """The results of the system with this index, as `--json` prints them."""
        names, means = list(self._estimates), self._means
        against: list[dict[str, Any]] = [
            {
                "system": name,
                "gain": float(self._sign * (means[number] - means[other])),
                "interval": self._resampled[number].minus(self._resampled[other]).interval,
                **self._tests[number, other],
            }
            for other, name in enumerate(names)
            if other != number
        ]
        above = (one for one in against if self._sign * one["gain"] < 0)
        return {
            "system": names[number],
            "lang_pair": self._outputs.lang_pair,
            "rank": 1 + sum(one["adjusted_p"] < SIGNIFICANCE for one in above),
            "score": float(self._sign * means[number]),
            "interval": self._resampled[number].interval,
            "n": len(estimates),
            "sources": self.sources,
            "at_risk": _share_at_risk(estimates),
            "flagged": float(np.mean([bool({*one.flags} - {"too_long"}) for one in estimates])),
            "against": against,
        }

    def systems(self) -> list[dict[str, Any]]:
        """Each system's results, best first. Its rank counts those that significantly beat it."""
        results = map(self._system, range(len(self._estimates)), self._estimates.values())
        return sorted(results, key=lambda result: -self._sign * result["score"])

    def table(self) -> list[list[str]]:
        """A header, and a line for each system with its test against the next best."""
        results = self.systems()
        lines = [
            ["system", "rank", "score", "95% interval", "p against next", "at risk", "flagged"]
        ]
        for result, following in zip(results, [*results[1:], None], strict=True):
            p_values = {test["system"]: test["adjusted_p"] for test in result["against"]}
            lines.append(
                [
                    result["system"],
                    str(result["rank"]),
                    f"{result['score']:.3f}",
                    interval_text(result["interval"]),
                    f"{p_values[following['system']]:.3f}" if following else "",
                    "-" if result["at_risk"] is None else f"{result['at_risk']:.1%}",
                    f"{result['flagged']:.1%}",
                ]
            )
        return lines

    def _examples(self, gaps: Floats, most: int) -> list[int]:
        """The rows with the largest positive `gaps`, at most one for each source."""
        widest: dict[int, int] = {}  # The row of each source.
        for row in np.argsort(-gaps, kind="stable")[: np.count_nonzero(gaps > 0)]:
            widest.setdefault(self._source_numbers[row], row)
        return list(widest.values())[:most]

    def _output(self, system: int, row: int) -> Output:
        name, outputs = list(self._estimates)[system], self._outputs
        languages = languages_of(outputs.lang_pair) or UNSTATED
        segment = Segment(outputs.sources[row], outputs.by_system[name][row], languages)
        return Output(name, segment, self._estimates[name][row])

    def differences(self, most: int) -> Iterator[tuple[Output, Output]]:
        """The best and the worst output of each of the sources on which the systems differ most."""
        for row in self._examples(np.ptp(self._goodness, axis=0), most):
            best, worst = self._goodness[:, row].argmax(), self._goodness[:, row].argmin()
            yield self._output(int(best), row), self._output(int(worst), row)

    def _lead(self, system: int, other: int, most: int) -> Lead:
        gaps = self._goodness[system] - self._goodness[other]
        sources = np.count_nonzero(np.bincount(self._source_numbers, gaps) > 0)
        examples = [
            (self._output(system, row), self._output(other, row))
            for row in self._examples(gaps, most)
        ]
        return Lead(list(self._estimates)[system], int(sources), examples)

    def contest(self, most: int) -> tuple[Lead, Lead]:
        """Where the best system beats the second, and where the second beats the best."""
        first, second = np.argsort(-self._means, kind="stable")[:2]
        return self._lead(first, second, most), self._lead(second, first, most)


def write_report(
    path: Path, comparisons: Sequence[Comparison], model: str, label: str, sign: int
) -> None:
    """Write the page. `model` is the scoring model's name, and `label` that of its scores."""
    pages.write(
        path,
        "comparison.html",
        title="Comparison of translation systems",
        model=redacted(model),
        label=label,
        sign=sign,
        significance=SIGNIFICANCE,
        pairs=[
            {
                "name": one.name,
                "sources": one.sources,
                "table": one.table(),
                "contest": one.contest(_EXAMPLES_ON_PAGE // 2),
                "differences": one.differences(_EXAMPLES_ON_PAGE),
            }
            for one in comparisons
        ],
    )
