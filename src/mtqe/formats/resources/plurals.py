"""Plural forms by CLDR: which numbers each serves, and which a translation lacks."""

from collections import defaultdict
from collections.abc import Collection
from functools import lru_cache

from mtqe.languages import locale_of

CATEGORIES = "zero", "one", "two", "few", "many", "other"


@lru_cache(maxsize=256)
def numbers_by_form(language: str) -> dict[str, list[int]]:
    """The whole numbers up to 1,000 that each form serves, in CLDR's order of forms.

    So a form that only decimals or millions need, such as French `many`, is left out.
    """
    numbers = defaultdict(list)
    if locale := locale_of(language):
        for number in range(1001):
            numbers[locale.plural_form(number)].append(number)
    return {form: numbers[form] for form in CATEGORIES if form in numbers}


def serves_one_number(form: str, language: str) -> bool:
    """Whether a form, such as `one` or Fluent's `0`, is for one number alone, or for 0 and 1."""
    if form in ("few", "many", "other"):
        return False
    numbers = numbers_by_form(language).get(form, [])
    return len(numbers) < 2 or numbers == [0, 1]


def missing_forms(forms: Collection[str], language: str) -> list[str]:
    """The forms that whole numbers need in a language, and that are not among `forms`."""
    return [
        form
        for form, numbers in numbers_by_form(language).items()
        if form not in forms and not all(str(number) in forms for number in numbers)
    ]
