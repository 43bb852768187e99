"""How many pairs of each corpus were read, dropped for each reason, and kept."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from mtqe.pretrain.filters import REASONS
from mtqe.pretrain.recipe import CorpusSettings

Tallies = Sequence[Counter[str]]  # One for each corpus.


def report_of(settings: CorpusSettings, corpora: Tallies, post_edits: Tallies) -> dict[str, Any]:
    names = [*map(str, settings.corpora), *(f"post-edits: {one}" for one in settings.post_edits)]
    return {
        "corpora": sum(corpora, Counter[str]()),
        "post_edits": sum(post_edits, Counter[str]()),
        "each": list(zip(names, [*corpora, *post_edits], strict=True)),
    }


def filter_table(report: dict[str, Any]) -> str:
    """A manifest may hold the totals alone."""
    totals = ("all corpora", report["corpora"]), ("all post-edits", report["post_edits"])
    keys = "read", *REASONS, "kept"
    rows = ["".join(f"{key:>12}" for key in keys)]
    for name, tally in report.get("each", totals):
        rows.append("".join(f"{tally.get(key, 0):>12,}" for key in keys) + f"  {name}")
    return "\n".join(rows)
