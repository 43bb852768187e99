"""The kinds of error that perturbation makes, and the settings that say how often."""

from collections.abc import Callable, Collection, Iterable
from functools import partial
from typing import Annotated, NamedTuple, Self

from pydantic import AfterValidator, Field, NonNegativeFloat

from mtqe.config import Settings, suggestion
from mtqe.perturbation.editor import Edit, Editor
from mtqe.perturbation.edits import borrowed, coverage, fluency, grammar, language, words
from mtqe.texts.spans import Severity

_MAJOR = 0.5  # The least badness of a major error.


class Kind(NamedTuple):
    """A kind of error."""

    make: Callable[[Editor], list[Edit]]
    badness: float  # From 0 for no error to 1 for the worst. A judgement, not fitted to data.
    weight: float  # How often it is tried. Kinds that few sentences allow are tried more often.
    on_source: bool = True  # Whether it can be made in the source too.
    local: bool = True  # Whether a sentence can have other errors beside it.

    @property
    def severity(self) -> Severity:
        return "major" if self.badness >= _MAJOR else "minor"


KINDS = {
    "negation": Kind(grammar.negation, 0.8, 12),
    "opposite": Kind(partial(words.listed, kind="opposite"), 0.7, 10),
    "modality": Kind(partial(words.listed, kind="modality"), 0.5, 5),
    "number": Kind(words.number, 0.6, 12),
    "number_word": Kind(partial(words.listed, kind="number_word"), 0.6, 14),
    "unit": Kind(partial(words.listed, kind="unit"), 0.6, 14),
    "name": Kind(words.name, 0.6, 2.5),
    "roles": Kind(words.roles, 0.7, 14),
    "word": Kind(words.word, 0.6, 5),
    "near_miss": Kind(borrowed.near_miss, 0.6, 14, local=False),
    "omission": Kind(coverage.omission, 0.5, 3.5),
    "addition": Kind(coverage.addition, 0.5, 1),
    "untranslated": Kind(language.untranslated, 0.5, 1.5, on_source=False),
    "repeated": Kind(fluency.repeated, 0.7, 0.3, on_source=False),
    "form": Kind(fluency.form, 0.2, 1.2, on_source=False),
    "order": Kind(fluency.order, 0.2, 0.6, on_source=False),
    "cut": Kind(coverage.cut, 0.8, 0.3, on_source=False, local=False),
    "unrelated": Kind(borrowed.unrelated, 1, 0.7, local=False),
    "copied": Kind(language.copied, 1, 0.2, on_source=False, local=False),
    "empty": Kind(coverage.empty, 1, 0.05, on_source=False, local=False),
    "reference": Kind(borrowed.reference, 0, 6, local=False),
}
ERRORS = [name for name, kind in KINDS.items() if kind.badness]  # All but `reference`.


def _known(kinds: Collection[str], name: str) -> str:
    if name not in kinds:
        raise ValueError(f"'{name}' is not a kind of error. {suggestion(name, kinds)}")
    return name


KindName = Annotated[str, AfterValidator(partial(_known, KINDS))]
ErrorName = Annotated[str, AfterValidator(partial(_known, ERRORS))]
Share = Annotated[float, Field(ge=0, le=1)]


class ErrorShares(Settings):
    """How often each kind of error is made, and the shares of the pairs treated in each way."""

    weights: dict[KindName, NonNegativeFloat] = Field(default_factory=dict)
    in_source: Share = 0  # The source is edited, and not the translation.
    several: Share = 0  # It gets more than one error.
    paragraphs: Share = 0  # Other pairs are joined to it first.
    backwards: Share = 0  # The source and the translation change places.

    def weights_of(self, kinds: Iterable[str]) -> dict[str, float]:
        return {name: self.weights.get(name, KINDS[name].weight) for name in kinds}

    def require_an_error(self, kinds: Iterable[str]) -> Self:
        if not any(self.weights_of(kinds).values()):
            raise ValueError("`weights` leaves no kind of error to make.")
        return self
