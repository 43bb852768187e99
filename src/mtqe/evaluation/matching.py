"""Before any figure: that predictions are of the gold's rows, and of what its label measures."""

from collections import defaultdict, deque
from dataclasses import replace

from mtqe import metrics
from mtqe.console import say
from mtqe.data.columns import SEGMENT_ID, Column, label_column, plain
from mtqe.data.labels import HIGHER_IS_BETTER, refuse_totals
from mtqe.data.normalization import composed
from mtqe.data.reading import Reading
from mtqe.errors import UserError
from mtqe.evaluation.graded import PREDICTION, Graded, known_label


def read_gold(data: str, label: str | None, better: str | None, how: Reading) -> Graded:
    gold = Graded.read(data, label_column(label), how)
    if len(gold.rows) < 2:
        raise UserError(f"A correlation needs at least two rows, and {data} has {len(gold.rows)}.")
    sides = [side for side in (gold.texts(0), gold.texts(1)) if side]
    refuse_totals(gold.rows, sides, gold.numbers)
    if better is None:
        return gold
    if gold.higher_is_better not in (None, higher := better == "higher"):
        raise UserError(f"A {better} {gold.label} is not a better one. Leave --better out.")
    return replace(gold, higher_is_better=higher)


def read_predictions(data: str, gold: Graded) -> Graded:
    """They are read as `score` writes them, which keeps the names of its input's columns."""
    ours = Graded.read(data, PREDICTION, Reading(lang_pair=gold.how.lang_pair))
    named = {
        key: name
        for key in ("source_column", "translation_column")
        if (name := getattr(gold.how, key)) is not None
        and ours.rows
        and Column.named(name).among(ours.rows[0].cells)
    }
    return replace(ours, how=ours.how.model_copy(update=named))


def _keys(graded: Graded, sides: list[int]) -> list[tuple[str, ...]]:
    """Each row's text, less what saving it in another format may change."""
    columns = (
        [composed(" ".join(text.split())) for text in graded.texts(side) or ()] for side in sides
    )
    return list(zip(*columns, strict=True))


def _by_text(ours: Graded, gold: Graded, sides: list[int]) -> Graded:
    """Rows with the same text are paired in the order in which they occur."""
    places: dict[tuple[str, ...], deque[int]] = defaultdict(deque)
    for at, key in enumerate(_keys(ours, sides)):
        places[key].append(at)
    order = []
    for row, key in zip(gold.rows, _keys(gold, sides), strict=True):
        if not places[key]:
            raise UserError(
                f"{ours.name} has no row for the text of {row.place}: {key[-1][:40]!r}."
            )
        order.append(places[key].popleft())
    if 1 not in sides and order != sorted(order):  # One source may have several translations.
        raise UserError(f"{ours.name} is not in the order of {gold.name}. Sort them alike.")
    return ours.in_order(order)


def _with_golds_rows(ours: Graded, gold: Graded) -> Graded:
    if len(ours.rows) != len(gold.rows):
        raise UserError(
            f"{ours.name} has {len(ours.rows):,} scores, "
            f"but {gold.name} has {len(gold.rows):,} rows."
        )
    if sides := [side for side in (0, 1) if ours.texts(side) and gold.texts(side)]:
        return _by_text(ours, gold, sides)
    # A submission's ids may be mere positions, so they can only show that something is wrong.
    own, golds = ([row.get(SEGMENT_ID) for row in one.rows] for one in (ours, gold))
    if own != golds and sorted(own) == sorted(golds):
        raise UserError(
            f"{ours.name} has the ids of {gold.name} in another order. Sort them alike."
        )
    return ours


def require_label(name: str, label: str, gold: Graded) -> None:
    """For gold whose column the user has not chosen. `label` is what `name` predicts, if known."""
    cells, chosen = gold.rows[0].cells, gold.rows[0].names[0]
    if gold.numbers is None:
        return
    if label and Column.named(label).among(cells) not in (None, chosen):
        raise UserError(
            f"{name} predicts {label}, but {gold.name} has several labels. Add --label."
        )
    if not label and all(Column.named(one).among(cells) for one in HIGHER_IS_BETTER):
        raise UserError(
            f"{gold.name} has both z_mean and hter, and {name} does not say which it predicts. "
            "Add --label."
        )


def _require_direction(ours: Graded, gold: Graded) -> None:
    """Scores that run against the gold are of another label, if chance or their range says so."""
    if ours.numbers is None or gold.numbers is None:
        return
    if metrics.agreement(ours.numbers, gold.numbers)["pearson"] < 0:
        _, highest = metrics.interval(metrics.resampled(ours.numbers, gold.numbers)["pearson"])
        like_hter = ours.numbers.min() >= 0 and ours.numbers.max() <= 1
        if highest < 0 or like_hter != (plain(gold.label) == "hter"):
            raise UserError(
                f"The scores in {ours.name} fall as the {gold.label} of {gold.name} rises, so they "
                "seem to be of another label. A model that is given with -m is matched to the "
                f"gold's. To compare them as they are, add --label {gold.label}."
            )


def _with_golds_label(ours: Graded, gold: Graded) -> Graded:
    if ours.numbers is None or gold.numbers is None:
        return ours
    opposite = {ours.higher_is_better, gold.higher_is_better} == {True, False}
    both_known = known_label(ours.label) and known_label(gold.label)
    if not (opposite or (both_known and plain(ours.label) != plain(gold.label))):
        return ours
    turned = ", with the scores negated to point the same way" if opposite else ""
    say(
        f"{ours.name} predicts {ours.label}, and the gold is {gold.label}. "
        f"Only correlations are given{turned}."
    )
    return replace(ours, numbers=-ours.numbers if opposite else ours.numbers, on_scale=False)


def matched(ours: Graded, gold: Graded, label_is_chosen: bool) -> Graded:
    """The predictions in the gold's order, and pointing its way."""
    ours = _with_golds_rows(ours, gold)
    if not label_is_chosen and ours.numbers is not None:
        require_label(ours.name, ours.label, gold)
        if ours.higher_is_better is None and gold.higher_is_better is not None:
            _require_direction(ours, gold)
    return _with_golds_label(ours, gold)
