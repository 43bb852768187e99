"""Mapping the error categories of MQM typologies to the five that a span can have."""

import re

from mtqe.texts.spans import Category

# Each category's other names, in lower case and without spaces or punctuation.
_OTHER_NAMES: dict[Category, str] = {
    "mistranslation": """accuracy terminology term wrongterm termnotapplied wrongnamedentity
        namedentity nontranslation hallucination mthallucination overlyliteral falsefriend
        overtranslation undertranslation ambiguoustranslation shouldnothavebeentranslated
        donottranslate""",
    "omission": "omitted missing missingtext",
    "addition": "added",
    "untranslated": "untranslatedtext nottranslated",
    "fluency": """linguistic linguisticconvention linguisticconventions language grammar agreement
        wordorder spelling typography punctuation capitalization capitalisation whitespace
        inconsistency characterencoding unintelligible style register wrongregister awkward
        unnaturalflow lackscreativity locale localeconvention localeconventions dateformat
        timeformat datetimeformat numberformat currencyformat measurementformat addressformat
        telephoneformat nameformat""",
}
_CATEGORY_BY_NAME = {
    name: category
    for category, names in _OTHER_NAMES.items()
    for name in (category, *names.split())
}


def category_named(name: str) -> Category | None:
    """The category for an MQM name such as `Accuracy/Omission` or `Style`, or None if it has none.

    In a name with several levels, the most specific level that is known decides.
    """
    for level in reversed(re.split(r"[/>:\\]| - ", name)):
        if category := _CATEGORY_BY_NAME.get(re.sub(r"[\W_]", "", level.lower())):
            return category
    return None
