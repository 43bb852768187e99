"""The rows that a model is calibrated on: new to it, independent, and each in a language pair."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mtqe.checks.flags import prose
from mtqe.checks.language_id import identify, majority_language
from mtqe.console import say
from mtqe.errors import UserError
from mtqe.formats.columns import MissingColumns
from mtqe.formats.options import ReadOptions
from mtqe.labels.labelled import LabelledPairs
from mtqe.languages import Languages
from mtqe.models.folder import ModelFolder
from mtqe.models.seen import SeenSources
from mtqe.texts.normalization import source_key


def _independent(rows: LabelledPairs, most: int | None) -> LabelledPairs:
    """One random translation of each source in each language pair, for at most `most` sources.

    The guarantees need independent rows, and the translations of one source fail together.
    """
    chosen: dict[str, dict[str, int]] = defaultdict(dict)
    for row in np.random.default_rng(0).permutation(len(rows)).tolist():
        of_pair = chosen[rows.lang_pairs[row]]
        if most is None or len(of_pair) < most:
            of_pair.setdefault(source_key(rows.sources[row]), row)
    return rows.take(np.sort([row for of_pair in chosen.values() for row in of_pair.values()]))


def _read(data: str, column: str, options: ReadOptions) -> LabelledPairs:
    """The rows with the model's label or, if they lack that, with the HTER of their post-edits."""
    try:
        return LabelledPairs.read([data], column, options)
    except MissingColumns as missing:
        try:
            return LabelledPairs.read([data], "hter", options)
        except MissingColumns:
            raise missing from None


def _languages(texts: Sequence[str]) -> list[str]:
    """Each text's language: that of most of them or else, if it is certain, its own."""
    texts = list(map(prose, texts))
    if majority := majority_language(texts):
        return [majority] * len(texts)
    return identify(texts)


def _with_lang_pairs(rows: LabelledPairs, data: str) -> LabelledPairs:
    """Identify the language pair of rows that name none. Those that stay unknown are left out."""
    unnamed = [row for row, pair in enumerate(rows.lang_pairs) if not pair]
    if not unnamed:
        return rows
    sources = _languages([rows.sources[row] for row in unnamed])
    targets = _languages([rows.translations[row] for row in unnamed])
    lang_pairs = list(rows.lang_pairs)
    for row, source, target in zip(unnamed, sources, targets, strict=True):
        lang_pairs[row] = Languages(source, target).pair
    if not any(lang_pairs):
        raise UserError(f"The languages of {data} cannot be identified. Add --lang-pair.")
    if identified := sorted({lang_pairs[row] for row in unnamed} - {""}):
        say(f"The rows of {data} are taken to be {', '.join(identified)}. If not, add --lang-pair.")
    if unknown := lang_pairs.count(""):
        say(
            f"{unknown:,} rows of {data} are left out, since their languages are not known. "
            "Name them in a `lang_pair` column."
        )
    return replace(rows, lang_pairs=lang_pairs).take(np.flatnonzero(list(map(bool, lang_pairs))))


def unseen_rows(
    model: ModelFolder,
    data: Sequence[str],
    column: str,
    options: ReadOptions,
    most: int | None,
) -> LabelledPairs:
    """Read the labelled rows, less those whose sources the model was trained or selected on.

    Each source is used once in a language pair. `most` limits each pair's rows in each data set.
    """
    seen, notes = SeenSources.of_models([model]), list[str]()
    sets = [_with_lang_pairs(_read(name, column, options), name) for name in data]
    if len({one.column.lower() for one in sets}) > 1:
        raise UserError(f"Only some of the rows have {column}, and the others have post-edits.")
    # An older model knows its dev set only by a fingerprint of the whole, which joining changes.
    if seen.whole_sets and len(data) > 1:
        for one in sets:
            seen.drop_seen(one, [])
    rows = seen.drop_seen(LabelledPairs.join(sets), notes)
    kept = _independent(rows, None)
    if len(kept) < len(rows):
        notes.append(f"{len(rows) - len(kept):,} rows are left out, to use each source only once")
    if most:
        limited = [_independent(seen.drop_seen(one, []), most) for one in sets]
        kept = _independent(LabelledPairs.join(limited), None)
    for note in notes:
        say(note)
    return kept
