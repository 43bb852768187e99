"""Placeholders and markup: what a program fills in or interprets, and a translation must keep."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from string import Formatter

from mtqe.checks import icu
from mtqe.formats.rows import Rules
from mtqe.texts import markup
from mtqe.texts.icu import flattened, is_message

# The conversions of each language whose `-format` flag gettext checks by printf's rules.
_C = "diouxXeEfFgGaAcCsSpnm"
_CONVERSIONS = {
    "c": _C,
    "objc": f"{_C}@",
    "python": "diouxXeEfFgGcrsa",
    "php": "bdeEfFgGosuxXc",
    "perl": f"{_C}bBDUO",
    "ruby": "diouxXbBeEfgGaAcsp",
    "java-printf": "bBhHsScCdoxXeEfgGaAn",
    "javascript": "bdoxXfcsj",
    "lua": "diouxXeEfgGaAcqs",
    "go": "vTtbcdoOqxXUeEfFgGspw",
    "awk": "diouxXeEfgGcs",
}
_TYPES = dict.fromkeys("di", "d") | dict.fromkeys("ouxX", "u") | dict.fromkeys("eEfFgGaA", "f")
_BRACE_FORMATS = {"python-brace", "java", "csharp", "perl-brace", "c++", "rust"}
# Where these are declared, what would otherwise be text is a placeholder too.
_DECLARED = dict.fromkeys(("qt", "qt-plural", "kde", "kde-kuit"), re.compile(r"%L?(?:\d\d?|n)"))
_DECLARED["sh"] = re.compile(r"\$\{?\w+")
_FORMAT_SPECIFIER = re.compile(r"[:!,].*(?=\})")
_COUNT = re.compile(r"(?i)%.*[du]|.*(count|num|amount|total).*|\W*(n|0|1|)\W*")

Argument = tuple[str, str]  # Its number or name, and its type.


def _arguments(pattern: re.Pattern[str], text: str) -> list[Argument]:
    """The arguments that a format takes. One without a number takes the next in turn."""
    arguments: list[Argument] = []
    in_turn = 0
    for match in (match for match in pattern.finditer(text) if match[0] != "%%"):
        stars = [part for part in match.group("width", "precision") if part and part[0] == "*"]
        kind = (match["size"] or "") + _TYPES.get(match["conversion"], match["conversion"])
        own = match["number"] or match["name"]
        for name, wanted in [*((star[1:-1], "d") for star in stars), (own, kind)]:
            if not name:
                in_turn += 1
            arguments.append((name or str(in_turn), wanted))
    return arguments


def _go_as_printf(text: str) -> str:
    """Write a Go format's arguments as printf's: `%2$s %3$d` for `%[2]s %d`."""
    argument = 0

    def numbered(directive: re.Match[str]) -> str:
        nonlocal argument
        if directive[0] == "%%":
            return directive[0]
        taken = []
        for part in directive.group("width", "precision", "verb"):
            if part and not part.isdigit():
                argument = int(part[1:-2]) if part[0] == "[" else argument + 1
                taken.append(f"%{argument}${'d' if part[-1] == '*' else part[-1]}")
        return "".join(taken)

    return markup.GO_DIRECTIVE.sub(numbered, text)


def _invalid_printf(text: str, language: str) -> str:
    """Why the text is no valid format string of this programming language, if it is not."""
    directives = [match for match in markup.PRINTF.finditer(text) if match[0] != "%%"]
    for match in directives:
        is_foreign = match["number"] if language == "python" else match["name"] is not None
        if is_foreign or match["conversion"] not in [*_CONVERSIONS[language]]:
            return f"{match[0]} is no valid directive"
    if len({bool(match["number"] or match["name"]) for match in directives}) > 1:
        return "only some directives have a number or a name"
    return ""


def _tags(text: str, closed: set[str]) -> list[tuple[str, bool]]:
    """Each tag's name, and whether it closes."""
    matches = (match for match in markup.TAG.finditer(text) if markup.is_tag(match, closed))
    return [
        ((m["name"] or m["bb_name"]).lower(), bool(m["closing"] or m["bb_closing"]))
        for m in matches
    ]


def is_nested(tags: Iterable[tuple[str, bool]]) -> bool:
    """Whether each closing tag closes the latest open one. Tags that nothing closes are skipped."""
    tags, opened = list(tags), []
    paired = {name for name, closes in tags if closes}
    for name, closes in (tag for tag in tags if tag[0] in paired):
        if not closes:
            opened.append(name)
        elif not opened or opened.pop() != name:
            return False
    return not opened


def without_placeholders(text: str) -> str:
    """Text as it is read: one case of an ICU message, with no placeholders and no markup."""
    if not markup.SIGNS.search(text):
        return text
    text = flattened(text)
    if markup.GO_INDEX.search(text):
        text = markup.GO_DIRECTIVE.sub(" ", text)
    closed = markup.closed_in(text)
    text = markup.TAG.sub(lambda match: " " if markup.is_tag(match, closed) else match[0], text)
    for pattern in (markup.ENTITY, markup.NAMED, markup.LIKELY_PRINTF):
        text = pattern.sub(" ", text)
    return text


def _python_fields(text: str) -> Iterator[str]:
    for _, name, specifier, _ in Formatter().parse(text):
        if name is not None:
            yield f"{{{name}:{specifier}}}" if specifier else f"{{{name}}}"


def _items(text: str, formats: Sequence[str], closed: set[str]) -> Counter[str]:
    """Every placeholder and tag, spelt so that equivalent ones are equal."""
    items = Counter(f"</{name}>" if closes else f"<{name}>" for name, closes in _tags(text, closed))
    if "python-brace" in formats:
        return items + Counter(set(_python_fields(text)))
    if declared := [_DECLARED[kind] for kind in formats if kind in _DECLARED]:
        return items + Counter({name.replace("{", "") for name in declared[0].findall(text)})
    named = [match.replace(" ", "") for match in markup.NAMED.findall(text)]
    if _BRACE_FORMATS.isdisjoint(formats):  # A translator may change how a date is written.
        named = [_FORMAT_SPECIFIER.sub("", name) if "{{" not in name else name for name in named]
    is_declared = not _CONVERSIONS.keys().isdisjoint(formats)
    rest = text if is_declared and "ruby" not in formats else markup.NAMED.sub(" ", text)
    for name, kind in _arguments(markup.PRINTF if is_declared else markup.LIKELY_PRINTF, rest):
        named.append(f"%{name}${kind}" if name.isdigit() else f"%({name}){kind}")
    # A name may be used more often than in the source, but each {} takes an argument.
    return items + Counter(set(named)) + Counter(["{}"] * (named.count("{}") - 1))


def _listed(lost: Iterable[str], added: Iterable[str]) -> str:
    parts = {"lacks": " ".join(sorted(lost)), "adds": " ".join(sorted(added))}
    return "; ".join(f"{verb} {items}" for verb, items in parts.items() if items)


def _has_paired_braces(text: str) -> bool:
    try:
        list(_python_fields(text))
    except ValueError:
        return False
    return True


def _invalid(source: str, translation: str, formats: Sequence[str]) -> str:
    """Why the translation is an invalid format string although the source is valid, if it is."""
    for language in _CONVERSIONS.keys() & formats:
        problem = _invalid_printf(translation, language)
        if problem and not _invalid_printf(source, language):
            return problem
    if _BRACE_FORMATS.isdisjoint(formats) or _has_paired_braces(translation):
        return ""
    ours, theirs = (text.count("{") - text.count("}") for text in (source, translation))
    return "its braces do not match" if _has_paired_braces(source) or ours != theirs else ""


def difference(source: str, translation: str, language: str, rules: Rules) -> str:
    """How the translation's placeholders and markup differ from the source's, if they do."""
    if rules.plural_problem:
        return rules.plural_problem
    source = rules.plural or source
    if rules.is_gettext and any(
        (source[at] == "\n") != (translation[at] == "\n") for at in (0, -1)
    ):
        return "only one side begins or ends with a line break"
    if not (markup.SIGNS.search(source) or markup.SIGNS.search(translation)):
        return ""
    formats = rules.formats
    may_be_go = "go" in formats or _CONVERSIONS.keys().isdisjoint(formats)
    if may_be_go and (markup.GO_INDEX.search(source) or markup.GO_INDEX.search(translation)):
        formats = (*formats, "go")
        source, translation = _go_as_printf(source), _go_as_printf(translation)
    if problem := _invalid(source, translation, formats):
        return problem
    if is_message(source):
        if problem := icu.difference(source, translation, language):
            return problem
        source, translation = flattened(source), flattened(translation)
    closed = markup.closed_in(source, translation)
    try:
        ours, theirs = (_items(text, formats, closed) for text in (source, translation))
    except ValueError:  # The source is not the format that it is declared to be.
        ours, theirs = (_items(text, (), closed) for text in (source, translation))
    lost, added = ours - theirs, theirs - ours
    # A plural form that serves a single number may say it in words.
    if rules.serves_one_number and len(lost) == 1 and _COUNT.fullmatch(min(lost)):
        lost.clear()
    if lost or added:
        return _listed(lost, added)
    if is_nested(_tags(source, closed)) and not is_nested(_tags(translation, closed)):
        return "its tags are not nested"
    return ""
