"""The resource files that are XML: Android's strings, .NET's RESX and Qt's TS."""

import re
from collections.abc import Iterator
from functools import partial
from xml.sax.saxutils import quoteattr

from mtqe.formats.columns import ColumnFinder
from mtqe.formats.resources import layout, plurals
from mtqe.formats.resources.pairing import Entry, State, conventional_source, paired, record
from mtqe.formats.rows import Record, Rules
from mtqe.formats.xml_units import Element, elements
from mtqe.languages import Languages, language

_ANDROID_SYNTAX = re.compile(r'\\u([0-9A-Fa-f]{4})|\\(.)|(")|([ \t\r\n]+)', re.DOTALL)
# The languages for which Qt has fewer plural forms than CLDR.
_QT_FORM_COUNTS = {"fa": 1, "hu": 1, "om": 1, "tr": 1, "br": 2, "he": 2, "ga": 3, "mt": 4, "cy": 5}


def _markup(node: Element | str) -> str:
    """An Android text with its styling tags. Others, such as `xliff:g`, are only for tools."""
    if isinstance(node, str):
        return node
    inside = "".join(map(_markup, node.content))
    if node.prefix or node.name in ("string", "item"):
        return inside
    attributes = "".join(f" {name}={quoteattr(value)}" for name, value in node.attributes.items())
    start = node.name + attributes.replace('"', '\\"')  # `_android_text` drops bare quotes.
    return f"<{start}>{inside}</{node.name}>" if inside else f"<{start}/>"


def _android_text(markup: str) -> str:
    """Text as Android shows it: escapes are decoded, and spaces collapse unless they are quoted."""
    is_quoted = False

    def decoded(match: re.Match[str]) -> str:
        nonlocal is_quoted
        code, escaped, quote, spaces = match.groups()
        if quote:
            is_quoted = not is_quoted
            return ""
        if spaces:
            return spaces if is_quoted else " "
        return chr(int(code, 16)) if code else {"n": "\n", "t": "\t"}.get(escaped, escaped)

    text = _ANDROID_SYNTAX.sub(decoded, markup.strip(" \t\r\n"))
    # Two escapes may be the halves of one character, which re-encoding joins.
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")


def _android_entries(finder: ColumnFinder) -> Iterator[Entry]:
    for element in elements(finder, ["resources"], ("string", "plurals", "string-array", "array")):
        items = [element] if element.name == "string" else element.children("item")
        for index, item in enumerate(items):
            markup, is_array = _markup(item), element.name.endswith("array")
            is_reference = re.match(r"\s*[@?][\w:.+]+(/[\w.]+)?\s*$", markup)
            yield Entry(
                element.attributes.get("name", ""),
                _android_text(markup),
                item.line,
                form=item.attributes.get("quantity", ""),
                variant=f"[{index}]" if is_array else element.attributes.get("product", ""),
                is_translatable=item.inherited("translatable") != "false" and not is_reference,
                kind=element.name.removeprefix("string-"),
            )


def _resx_entries(finder: ColumnFinder) -> Iterator[Entry]:
    for element in elements(finder, ["root"], ["data"]):
        key, value = element.attributes.get("name", ""), element.child("value")
        # Images, sizes and a form designer's own notes are resources too.
        is_text = element.attributes.get("type", "System.String").startswith("System.String")
        is_other = "mimetype" in element.attributes or key.startswith(">>")
        if value and is_text and not is_other:
            yield Entry(key, value.text, value.line)


def _qt_forms(source: str, translation: Element, target: str) -> Iterator[tuple[Element, Rules]]:
    """Each form of a Qt message's translation, with its rules."""
    forms, categories = translation.children("numerusform"), list(plurals.numbers_by_form(target))
    needed = _QT_FORM_COUNTS.get(language(target), len(categories))
    if not forms:
        yield translation, Rules(syntax="qt")
    for index, form in enumerate(forms):
        category = categories[index] if 1 < len(forms) <= len(categories) else "other"
        is_single = plurals.serves_one_number(category, target)
        rules = Rules(
            syntax="qt", plural=source, plural_form=str(index), serves_one_number=is_single
        )
        if index == 0 and len(forms) < needed:
            problem = f"Qt needs {needed} plural forms, and it has {len(forms)}"
            rules = rules._replace(plural_problem=problem)
        yield form, rules


def read_qt(finder: ColumnFinder) -> Iterator[Record]:
    context, placement = "", layout.placement_of(finder.path, finder.options)
    parts = list(elements(finder, ["TS"], ("name", "message")))
    sources = "".join(source.text for part in parts for source in part.children("source"))
    default = finder.options.stated_source or conventional_source(sources, ())
    for element in parts:
        source, translation = element.child("source"), element.child("translation")
        if element.name == "name":
            context = element.text
        elif source and source.text.strip() and translation:
            if (mark := translation.attributes.get("type")) in ("vanished", "obsolete"):
                continue
            # By default, lrelease ships an unfinished translation that has text.
            state: State = "needs_review" if mark == "unfinished" else ""
            languages = Languages(
                element.inherited("sourcelanguage") or default,
                element.inherited("language") or (placement.language if placement else ""),
            )
            key = element.attributes.get("id", context)
            for form, rules in _qt_forms(source.text, translation, languages.target):
                form = form.child("lengthvariant") or form  # The first is the longest.
                entry = Entry(key, form.text, form.line, rules.plural_form, state=state)
                yield record(finder, source.text, entry, rules, languages)


read_android = partial(paired, parse=_android_entries, syntax="android")
read_resx = partial(paired, parse=_resx_entries, syntax="dotnet")
