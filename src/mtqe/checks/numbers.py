"""Comparing the numbers of two texts, with their signs, units and currencies."""

import re
from collections import defaultdict
from collections.abc import Container
from decimal import Decimal
from math import ceil, floor

from mtqe.checks.number_parsing import (
    DIGITS,
    IMPERIAL_UNIT,
    Number,
    has_qualified_number,
    numbers_in,
)
from mtqe.checks.number_words import is_spelt_out
from mtqe.languages import Languages, language

_SIGNED = re.compile(r"(?<!\w)[-−]\d")
_BELOW_ZERO = re.compile(
    r"(?i)[-−–]|m[iíy]n[ui]s|m[eo]i?no?s|meno|negat|[nz][ue][lr][lo]|cero|минус|мінус|нул|отриц|"
    r"eksi|零下|负|負|マイナス|氷点下|영하|마이너스|سالب|âm"
)
_LARGEST_IN_WORDS = 12  # Up to this, a number may be written out, or be a month.
_HALVES = {"am", "pm"}  # Of the day. They count as units of an hour.
_MOST_MEASURES = 50  # Conversions are looked for among so many numbers, so that time stays linear.


class _Side:
    """The source or the translation, in the language `tag`, with its numbers."""

    def __init__(self, text: str, tag: str, with_swahili: bool) -> None:
        self.text, self.tag = text.lower(), tag
        self.numbers = list(numbers_in(text, tag, with_swahili))
        self.by_value: dict[Decimal, list[Number]] = defaultdict(list)
        for number in self.numbers:
            for value in number.values:
                self.by_value[value].append(number)

    def spells_out(self, number: Number) -> bool:
        """Whether this text has any value of the other side's number in words."""
        rounded = [step(value) for value in number.converted for step in (floor, ceil)]
        return any(
            is_spelt_out(int(value), self.text, language(self.tag) or "en")
            for value in (*number.values, number.short_year, *rounded)
            if value and value == int(value) and 0 < value < 10**13
        )

    @property
    def times_by_minute(self) -> dict[Decimal, str]:
        return {min(number.values): number.text for number in self.numbers if number.is_minutes}


def _unmatched(side: _Side, other: _Side) -> list[Number]:
    """The numbers of one side that the other side lacks."""
    other_values = set(other.by_value)
    for number in other.numbers:  # 7.3 may be a day and a month, if this side has 7 and 3.
        if all(part in side.by_value for part in number.parts):
            other_values.update(number.parts)
    with_short_years = other_values | {number.short_year for number in other.numbers}
    # A measure may be converted, or be given in both units on only one side.
    measures = (other.numbers + side.numbers)[:_MOST_MEASURES]

    def is_matched(number: Number) -> bool:
        if not number.values.isdisjoint(with_short_years) or number.short_year in other_values:
            return True
        if number.parts and other_values.issuperset(number.parts):
            return True
        for measure in measures:
            if measure is not number and (
                measure.converts_to(number) or number.converts_to(measure)
            ):
                return True
        return other.spells_out(number)

    return [number for number in side.numbers if not (number.is_optional or is_matched(number))]


def _is_small(number: Number) -> bool:
    value = min(number.values)
    return value <= _LARGEST_IN_WORDS and value == int(value)


def _units_differ(originals: list[Number], translated: list[Number]) -> bool:
    """Whether numbers with equal digits all have a unit, and the two sides share none."""
    if not all(number.units for number in originals + translated):
        return False
    source_units = {unit for number in originals for unit in number.units}
    target_units = {unit for number in translated for unit in number.units}
    if source_units.isdisjoint(_HALVES) != target_units.isdisjoint(_HALVES):  # As in 5 pm and 5 h.
        return False
    return source_units.isdisjoint(target_units) and not originals[0].converts_to(translated[0])


def _scales_differ(
    originals: list[Number], translated: list[Number], target_values: Container[Decimal]
) -> bool:
    """Whether numbers with equal digits have unlike scales, such as million and billion."""
    if not all(number.scaled and not number.is_optional for number in originals + translated):
        return False
    return not any(value in target_values for number in originals for value in number.scaled)


def _qualifier_difference(source: _Side, target: _Side) -> str:
    """How a number that both sides have differs in its unit, scale or sign, if any does."""
    for value in sorted(source.by_value.keys() & target.by_value.keys()):
        originals, translated = source.by_value[value], target.by_value[value]
        if _units_differ(originals, translated):
            return f"has another unit for {originals[0].text}"
        if _scales_differ(originals, translated, target.by_value):
            return f"has another scale for {originals[0].text}"
        was_negative = any(number.is_negative for number in originals)
        is_negative = any(number.is_negative for number in translated)
        unsigned = target if was_negative else source
        if was_negative != is_negative and not _BELOW_ZERO.search(unsigned.text):
            return f"has another sign for {originals[0].text}"
    return ""


def _are_plainly_equal(source: str, translation: str, source_tag: str) -> bool:
    """Whether both have the same digits, with nothing beside them that could differ, as most do."""
    digits = sorted(DIGITS.findall(source))
    if digits != sorted(DIGITS.findall(translation)):
        return False
    if not digits:
        return True
    is_signed = _SIGNED.search(source) or _SIGNED.search(translation)
    return not (is_signed or has_qualified_number(source, source_tag))


def difference(source_text: str, translation: str, languages: Languages) -> str:
    """How the translation's numbers differ from the source's, if they do."""
    if _are_plainly_equal(source_text, translation, languages.source):
        return ""
    with_swahili = "sw" in map(language, languages)
    source = _Side(source_text, languages.source, with_swahili)
    target = _Side(translation, languages.target, with_swahili)
    lost, added = _unmatched(source, target), _unmatched(target, source)
    if not source.numbers and IMPERIAL_UNIT.search(source.text):  # As in "half an inch".
        added = [number for number in added if not number.units]
    if lost and added:
        return f"has {added[0].text} for {lost[0].text}"
    if large := [number for number in lost + added if not _is_small(number)]:
        return f"{'lacks' if lost else 'adds'} {large[0].text}"
    source_times, target_times = source.times_by_minute, target.times_by_minute
    if source_times and target_times and source_times.keys().isdisjoint(target_times):
        return f"has {min(target_times.values())} for {min(source_times.values())}"
    return _qualifier_difference(source, target)
