"""Numbers with their signs, units and currencies, however each language writes them.

The words for units, currencies and millions come from CLDR, as do the rules that spell numbers out.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cache, lru_cache
from itertools import chain
from math import ceil, floor

from babel import Locale
from unicode_rbnf import FormatPurpose, RbnfEngine
from unicode_rbnf.engine import RbnfError

from mtqe.languages import Languages, language, locale_of

_NUMBER = re.compile(r"\d\d{0,29}(?:(?:[.,'’٫٬]|(?: ?,)?\s(?=\d{3}(?!\d)))\d{1,30}){0,8}")
_GROUPED = re.compile(r"[1-9]\d{0,2}(?:([.,' ])\d{3})(?:\1\d{3})*|\d{1,2}(?:,\d\d)+,\d{3}")
_CLOCK = re.compile(
    r"(?<![\d.,:])([01]?\d|2[0-4])(?:(?:[:.]| ?h ?)([0-5]\d)(?![\d,]))?(?: ?([ap])\.? ?m\b)?",
    re.IGNORECASE,
)
_MINUS = re.compile(r"(?<![\w.,%)-])(?<![\d%] )[-−]$")
_SIGNED = re.compile(r"(?<!\w)[-−]\d")
_HALF_OF_DAY = re.compile(r"(?:[:h]\d\d)? ?[ap]\.? ?m\b")
_DAY_AND_MONTH = re.compile(r"[0-3]?\d\.(?:0?[1-9]|1[0-2])\.(?!\d)")
_CENTURY = re.compile(r"(?:st|th)[ -]century| ?世[纪紀]")
_PERCENT = re.compile(r" per ?cent")
_IN_A_NAME = re.compile(r"[a-z]\b")  # As in 3D, which has no sign.
_BELOW_ZERO = re.compile(
    r"(?i)[-−–]|m[iíy]n[ui]s|m[eo]i?no?s|meno|negat|[nz][ue][lr][lo]|cero|минус|мінус|нул|отриц|"
    r"eksi|零下|负|負|マイナス|氷点下|영하|마이너스|سالب|âm"
)
_DIGIT = re.compile(r"\d")
_LARGEST_IN_WORDS = 12  # Up to this, a number may be written out, or be a month.

# The units that a translation could confuse. Those in one group are the same to a reader.
_UNITS = """mass-microgram mass-milligram mass-gram mass-kilogram mass-ton,mass-tonne mass-ounce
mass-pound,GBP length-millimeter length-centimeter length-meter length-kilometer length-inch
length-foot length-yard length-mile volume-milliliter volume-liter volume-gallon digital-bit
digital-byte digital-kilobyte digital-megabyte digital-gigabyte digital-terabyte duration-second
duration-millisecond duration-minute duration-hour duration-week duration-month temperature-celsius
temperature-fahrenheit frequency-kilohertz frequency-megahertz frequency-gigahertz electric-volt
electric-ampere electric-milliampere power-watt power-kilowatt USD,AUD,CAD,MXN,BRL EUR JPY,CNY INR
RUB KRW CHF"""
_HALVES = {"am", "pm"}  # Of the day. They count as units of an hour.
_SYMBOLS = {"$": "USD", "€": "EUR", "£": "GBP", "¥": "JPY", "￥": "JPY", "₹": "INR", "₽": "RUB"}
_SCALES = {"k": 3, "m": 6, "mn": 6, "bn": 9, "billion": 9, "trillion": 12, "lakh": 5, "crore": 7}
_SCALES |= {"hundred": 2, "百": 2, "千": 3, "천": 3, "백": 2, "萬": 4, "億": 8, "tỉ": 9}
# What a number may be multiplied by, where its text has a unit that a translator would convert.
_CONVERSIONS = {
    "inch": (2.54, 25.4),
    "f[eo][eo]t|ft": (0.3048, 30.48),
    "yard": (0.9144,),
    "mile|mph": (1.609, 0.447, 0.1609),  # The last is the Scandinavian mile.
    "pound|lb": (0.4536,),
    "ounce|oz": (28.35,),
    "gallon": (3.785,),
    "acre": (0.4047,),
    "degree|°f|fahrenheit": (0.5556,),  # A difference of temperatures.
}
_CONVERTED = re.compile("|".join(rf"(?<![a-z])({unit})" for unit in _CONVERSIONS))
_TEMPERATURE = re.compile(r"degree|°f|fahrenheit|\b\d0s\b")
_ROUNDING = 0.11  # How far a converted number may be off.
_MOST_MEASURES = 50  # Conversions are looked for among so many numbers, so that time stays linear.
_ROMAN_ONES = "", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix"
_STEM = 6  # A word for a scale is known by so many letters, whatever its inflection.


@dataclass(frozen=True)
class _Words:
    """What may stand beside a number in one language."""

    units: dict[str, set[str]]  # Each symbol or word, with the units that it can mean.
    scales: dict[str, set[int]]  # With the powers of ten that it can mean.
    after: re.Pattern[str]
    before: re.Pattern[str]
    scale: re.Pattern[str]


def _unit_names(locale: Locale, unit: str) -> Iterator[str]:
    if unit.isupper():
        yield from (unit, *locale._data["currency_names_plural"].get(unit, {}).values())
        return
    for patterns in locale._data["unit_patterns"].get(unit, {}).values():
        yield from (
            pattern.replace("{0}", "") for pattern in patterns.values() if pattern[0] == "{"
        )


def _scale_names(locale: Locale) -> Iterator[tuple[str, int]]:
    """The stem of each word such as "million", with its power of ten."""
    for counts in locale.compact_decimal_formats.values():
        for size, form in (item for patterns in counts.values() for item in patterns.items()):
            pattern = form.pattern.split(";")[0]
            if name := re.sub(r"[0\s'.\u200f]", "", pattern).lower():
                yield name[:_STEM], len(size) - pattern.count("0")


def _any_of(names: Iterable[str]) -> str:
    """A pattern that matches any of the names, and tries the longest first."""
    return "|".join(map(re.escape, sorted(filter(None, names), key=len, reverse=True)))


@cache
def _words(tag: str) -> _Words:
    units, scales = defaultdict(set), defaultdict(set)
    groups = {unit: group for group in _UNITS.split() for unit in group.split(",")}
    for symbol, currency in _SYMBOLS.items():
        units[symbol].add(groups[currency])
    for name, power in _SCALES.items():
        scales[name[:_STEM]].add(power)
    for locale in filter(None, map(locale_of, dict.fromkeys([tag, "en"]))):
        for unit, group in groups.items():
            for name in _unit_names(locale, unit):
                units[" ".join(name.lower().split()).rstrip(".")].add(group)
        for name, power in _scale_names(locale):
            scales[name].add(power)
    # Alone, these are as often a preposition, a quotation mark or the start of a word.
    names = (name for name in units if name not in ("in", "a", "s", "v", "t", "'", '"', "″", "′"))
    not_inside = r"(?![a-zà-ɏḀ-ỿа-я])"
    abbreviations = [name for name in scales if len(name) < 3 and name.isascii()]
    short = _any_of(abbreviations)
    long = _any_of(name for name in scales if name not in abbreviations)
    return _Words(
        units,
        scales,
        re.compile(rf"(?:\s|-(?=\w\w))?({_any_of(names)})(?![^\W\d\u3000-\u9fff])"),
        re.compile(rf"({_any_of(_SYMBOLS)}|usd|eur|gbp|chf)\s?$"),
        re.compile(rf"[\s-]?(?:多|余)?(({short}){not_inside}|{long})"),
    )


@dataclass
class _Number:
    """A number in a text, with each value that it could have."""

    text: str
    values: set[Decimal]
    parts: list[Decimal] = field(default_factory=list)  # If it could be several, as in a date.
    units: set[str] = field(default_factory=set)
    is_negative: bool = False
    is_optional: bool = False  # As the minutes are in "half past".
    is_minutes: bool = False
    scaled: set[Decimal] = field(default_factory=set)  # Its values with a word such as million.
    short: Decimal | None = None  # A year without its century.
    converted: list[float] = field(default_factory=list)  # Its values in metric units.

    def converts_to(self, other: "_Number") -> bool:
        """Whether this number in metric units is the other, allowing for rounding."""
        for converted in self.converted:
            tolerance = _ROUNDING * abs(converted)
            if converted > 2:  # It may be rounded to a whole number.
                tolerance = max(tolerance, 0.6)
            if any(abs(converted - float(value)) <= tolerance for value in other.values):
                return True
        return False


def _ascii(digits: str) -> str:
    if digits.isascii():
        return digits
    plain = (str(unicodedata.decimal(c)) if c.isdecimal() else c for c in digits)
    return re.sub(r"\s", " ", "".join(plain)).translate(str.maketrans("’٫٬", "'.,"))


def _readings(digits: str) -> set[Decimal]:
    """The values of digits and separators, where a point or a comma may group or be decimal."""
    digits = re.sub(r" ?, ", ",", digits)
    whole, mark, fraction = max((digits.rpartition(m) for m in ".,"), key=lambda p: len(p[0]))
    readings = {(digits, "0")}
    if mark and mark not in whole and fraction != "000":
        readings.add((whole, fraction))
    return {
        Decimal(f"{re.sub('[^0-9]', '', whole)}.{fraction}")
        for whole, fraction in readings
        if fraction.isdigit() and (whole.isdigit() or _GROUPED.fullmatch(whole))
    }


def _time_of_day(clock: re.Match[str], with_swahili: bool) -> tuple[_Number, _Number]:
    """The hour of a `_CLOCK` match, on both a 12-hour and a 24-hour clock, and its minutes."""
    hour, minutes, half = int(clock[1]), Decimal(_ascii(clock[2] or "0")), clock[3]
    hours = {hour, hour % 12 or 12, hour % 12 if half == "a" else hour % 12 + 12}
    if with_swahili:  # Swahili counts the hours from six.
        hours.add((hour + 6) % 12 or 12)
    values = {Decimal(one) + extra for one in hours for extra in (0, minutes / 100)}
    return (
        _Number(clock[0], values, units={f"{half}m"} if half else set()),
        _Number(clock[0], {minutes}, is_optional=True, is_minutes=True),
    )


def _numbers(text: str, tag: str, with_swahili: bool) -> Iterator[_Number]:
    """The numbers of a text in the language `tag`. `with_swahili` is for a pair that has it."""
    words, text, done = _words(tag), text.lower(), 0
    groups = {match.lastindex for match in _CONVERTED.finditer(text)}
    factors = [f for n, own in enumerate(_CONVERSIONS.values(), 1) if n in groups for f in own]
    has_temperature = _TEMPERATURE.search(text)
    larger: set[Decimal] = set()  # What 3万 adds to the 5千 that follows it.
    for match in _NUMBER.finditer(text):
        start, end = match.span()
        if start < done:
            continue
        clock = _CLOCK.match(text, start)
        if clock and (clock[3] or (clock[2] and "." not in clock[0])):
            yield from _time_of_day(clock, with_swahili)
            done = clock.end()
            continue
        digits = _ascii(match[0])
        parts = list(map(Decimal, re.findall(r"\d+", digits)))
        is_date = _DAY_AND_MONTH.match(text, start)
        if is_date or not (values := _readings(digits)):
            whole = _readings(digits)  # A full stop after a decimal number looks the same.
            yield from (_Number(match[0], {part, *whole}) for part in parts)
            continue
        before = text[max(0, start - 5) : start]
        number = _Number(match[0], values, parts if len(parts) > 1 else [])
        number.is_negative = bool(_MINUS.search(before)) and not _IN_A_NAME.match(text, end)
        units = [words.after.match(text, end), words.before.search(before)]
        while scale := words.scale.match(text, end):
            powers, end = words.scales[scale[1]], scale.end()
            values = {value.scaleb(power) for value in values for power in powers}
            number.values = number.values | values
            units[0], number.scaled = None, values
        number.values |= {value + more for value in values for more in larger}
        # In 1억 2천만, the last scale multiplies the 2천 before it. In 1만 2천 it has none.
        goes_on = end > match.end() and _DIGIT.match(text[end : end + 2].lstrip())
        larger = number.values if goes_on else set()
        number.is_optional = bool(goes_on)
        if re.fullmatch(r"(19|20)\d\d", digits):  # As in "the 80s", or 1950-53.
            number.short = Decimal(digits[2:])
        if _CENTURY.match(text, end):  # The 19th century is the 1800s, if it is named at all.
            number.values |= {100 * (value - 1) for value in values}
            number.is_optional = not text[end].isascii() or text[end] == " "
        if language(tag) == "th" and re.fullmatch(r"2[45]\d\d", digits):  # The Buddhist era.
            number.values.add(Decimal(digits) - 543)
        number.is_optional |= bool(digits == "100" and _PERCENT.match(text, end))  # An idiom.
        number.converted = [float(value) * factor for value in values for factor in factors]
        number.converted += [(float(value) - 32) / 1.8 for value in values if has_temperature]
        number.units = {unit for found in units if found for unit in words.units[found[1]]}
        yield number


@cache
def _speller(code: str) -> RbnfEngine | None:
    return RbnfEngine.for_language(code) if code in RbnfEngine.get_supported_languages() else None


@lru_cache(maxsize=1024)
def _spellings(value: int, code: str) -> set[str]:
    """The number in words, as a cardinal and an ordinal of each gender, and in Roman numerals."""
    spellings = {f" {'x' * (value // 10)}{_ROMAN_ONES[value % 10]}"} if 10 < value < 40 else set()
    for purpose in (FormatPurpose.CARDINAL, FormatPurpose.ORDINAL):
        with suppress(RbnfError, ValueError):
            if speller := _speller(code):
                spellings.update(speller.format_number(value, purpose).text_by_ruleset.values())
    return spellings


def _is_spelt_in(number: _Number, text: str, tag: str) -> bool:
    """Whether the text has each word of the number, whatever its ending."""
    text = f" {text.lower()}"
    rounded = (step(value) for value in number.converted for step in (floor, ceil))
    values = *number.values, number.short, *rounded
    whole = (value for value in values if value and value == int(value) and 0 < value < 10**13)
    code = language(tag) or "en"
    for spelling in chain.from_iterable(_spellings(int(value), code) for value in whole):
        words = [spelling] if spelling[0] == " " else re.split(r"[\s-]+", spelling.lower())
        # "One" and "and" are often left out, as in "a hundred".
        needed = [word for word in words if len(word) > 3] or words
        if all(word[: min(max(4, len(word) - 2), 8)] in text for word in needed):
            return True
    return False


def _unmatched(ours: list[_Number], theirs: list[_Number], text: str, tag: str) -> list[_Number]:
    """The numbers in `ours` that the other side lacks. `theirs`, `text` and `tag` are its."""
    own, others = ({v for number in side for v in number.values} for side in (ours, theirs))
    others |= {part for number in theirs if own.issuperset(number.parts) for part in number.parts}
    shortened = others | {number.short for number in theirs}
    unmatched = [
        number
        for number in ours
        if not number.is_optional
        and number.values.isdisjoint(shortened)
        and number.short not in others
        and not (number.parts and others.issuperset(number.parts))
    ]
    # A measure may be converted, or be given in both units on only one side.
    measures = (theirs + ours)[:_MOST_MEASURES]
    return [
        number
        for number in unmatched
        if not any(
            one is not number and (one.converts_to(number) or number.converts_to(one))
            for one in measures
        )
        and not _is_spelt_in(number, text, tag)
    ]


def _by_value(numbers: list[_Number]) -> dict[Decimal, list[_Number]]:
    by_value = defaultdict(list)
    for number in numbers:
        for value in number.values:
            by_value[value].append(number)
    return by_value


def _is_small(number: _Number) -> bool:
    return (value := min(number.values)) <= _LARGEST_IN_WORDS and value == int(value)


def _units_differ(ours: list[_Number], theirs: list[_Number]) -> bool:
    """Whether numbers with equal digits all have a unit, and the two sides share none."""
    if not all(number.units for number in ours + theirs):
        return False
    our_units = {unit for number in ours for unit in number.units}
    their_units = {unit for number in theirs for unit in number.units}
    if our_units.isdisjoint(_HALVES) != their_units.isdisjoint(_HALVES):  # As in 5 pm and 5 h.
        return False
    return our_units.isdisjoint(their_units) and not ours[0].converts_to(theirs[0])


def _scales_differ(ours: list[_Number], theirs: list[_Number], others: Container[Decimal]) -> bool:
    """Whether numbers with equal digits have unlike words after them, as million and billion.

    `others` are all the values of their side.
    """
    if not all(number.scaled and not number.is_optional for number in ours + theirs):
        return False
    return not any(value in others for number in ours for value in number.scaled)


def _is_qualified(text: str, tag: str) -> bool:
    """Whether any number has a unit, a scale or a half of the day beside it."""
    words, text = _words(tag), text.lower()
    return any(
        words.after.match(text, end)
        or words.scale.match(text, end)
        or _HALF_OF_DAY.match(text, end)
        or words.before.search(text, max(0, start - 5), start)
        for start, end in map(re.Match.span, _NUMBER.finditer(text))
    )


def _qualifier_difference(
    ours: list[_Number], theirs: list[_Number], source: str, translation: str
) -> str:
    """How a number that both sides have differs in its unit, scale or sign, if any does."""
    in_source, in_translation = _by_value(ours), _by_value(theirs)
    for value in sorted(in_source.keys() & in_translation.keys()):
        originals, translated = in_source[value], in_translation[value]
        if _units_differ(originals, translated):
            return f"has another unit for {originals[0].text}"
        if _scales_differ(originals, translated, in_translation):
            return f"has another scale for {originals[0].text}"
        was_negative = any(number.is_negative for number in originals)
        is_negative = any(number.is_negative for number in translated)
        unsigned_text = translation if was_negative else source
        if was_negative != is_negative and not _BELOW_ZERO.search(unsigned_text):
            return f"has another sign for {originals[0].text}"
    return ""


def difference(source: str, translation: str, languages: Languages) -> str:
    """How the translation's numbers differ from the source's, if they do."""
    texts = source, translation
    # Most pairs have the same digits, with nothing beside them that could differ.
    written, translated = (sorted(_NUMBER.findall(text)) for text in texts)
    if written == translated and not (
        written and (any(map(_SIGNED.search, texts)) or _is_qualified(source, languages.source))
    ):
        return ""
    swahili = "sw" in map(language, languages)
    ours = list(_numbers(source, languages.source, swahili))
    theirs = list(_numbers(translation, languages.target, swahili))
    lost = _unmatched(ours, theirs, translation, languages.target)
    added = _unmatched(theirs, ours, source, languages.source)
    if not ours and _CONVERTED.search(source.lower()):  # As in "half an inch".
        added = [number for number in added if not number.units]
    if lost and added:
        return f"has {added[0].text} for {lost[0].text}"
    if large := [number for number in lost + added if not _is_small(number)]:
        return f"{'lacks' if lost else 'adds'} {large[0].text}"
    our_times = {min(number.values): number.text for number in ours if number.is_minutes}
    their_times = {min(number.values): number.text for number in theirs if number.is_minutes}
    if our_times and their_times and our_times.keys().isdisjoint(their_times):
        return f"has {min(their_times.values())} for {min(our_times.values())}"
    return _qualifier_difference(ours, theirs, source, translation)
