"""Placeholders and markup: what a program fills in or interprets, and a translation must keep."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from string import Formatter

from mtqe.checks import icu
from mtqe.formats.rows import Rules

_DIRECTIVE = r"""% (?: (?P<number>\d+)\$ | \((?P<name>[^()]*)\) )? [-+\#0'I{space}]*+
    (?P<width>\*(?:\d+\$)?|\d*) (?:\.(?P<precision>\*(?:\d+\$)?|\d*))?
    (?P<size>hh?|ll?|[Lqjzt])? (?P<conversion>{conversions})"""
# In text that is not declared to be a format, "50%ig" and "100% sure" hold no directive, and "%1"
# is Qt's. A space is then no flag, and only the usual conversions count.
_LIKELY_PRINTF = re.compile(
    r"%% | (?<![\d%]) (?!%[0-9A-F]{2}(?![a-z$.])) "
    + _DIRECTIVE.format(space="", conversions="[sdifuxXc@]|(?<=[\\d$)])[eEgGorSpv]"),
    re.VERBOSE | re.ASCII,
)
_PRINTF = re.compile(
    "%% | " + _DIRECTIVE.format(space=" ", conversions=".?"), re.VERBOSE | re.ASCII | re.DOTALL
)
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
# Go numbers an argument just before the `*` or the verb that takes it, as in `%6.2[1]f`.
_GO_DIRECTIVE = re.compile(
    r"""%% | % [-+\#0\ ]*+ (?P<width>(?:\[\d{1,3}\])?\*|\d*)
    (?:\.(?P<precision>(?:\[\d{1,3}\])?\*|\d*))? (?P<verb>(?:\[\d{1,3}\])?[A-Za-z])""",
    re.VERBOSE | re.ASCII,
)
_GO_INDEX = re.compile(r"%[-+#0-9.*]{0,9}\[\d{1,3}\][A-Za-z*]")
_TYPES = dict.fromkeys("di", "d") | dict.fromkeys("ouxX", "u") | dict.fromkeys("eEfFgGaA", "f")

_NAMED = re.compile(
    r"""\{%\ [^%{}]{1,200}\ %\}                      # Jinja, Liquid
    | \{\{\{?[^{}\n]{1,100}\}\}\}?                   # Mustache, Angular, Vue, i18next
    | [$%\#]\{[^{}\n]{1,100}\}                       # JavaScript, Ruby, shell
    | \{\ ?[$\w.\[\]-]{0,60}(?:[:!,][^{}\n]{0,60})?\ ?\}   # Python, .NET, Java, Fluent
    | %<\w+>[-+\#0]?[\d.]*[a-z]                      # Ruby
    | %\#@\w+@                                       # Apple's plural rules
    | (?<![\w%])%[A-Za-z_]\w+%(?!\w)                 # Symfony, Windows
    | (?<![\d%])%L?(?:[1-9](?![\d$]|[.,]\d|[dsfx]\b)|n\b)    # Qt, KDE
    | \$t\([^()]{1,100}\)                            # i18next
    | (?<![\w$])\$[A-Za-z_]\w+\$?                    # shell, PHP, browser extensions
    | \\\(\w[\w.]*\)                                 # Swift
    | (?<!\w)__[A-Za-z]\w*__(?!\w)
    # Laravel and Drupal, whose names must look like names, since a word may follow a colon.
    | (?<![^\s("'„“«])[:@](?:[a-z]+_[a-z_]+|attribute|count|name|value|min|max|other|date)\b
    """,
    re.VERBOSE | re.ASCII,
)
_BRACE_FORMATS = {"python-brace", "java", "csharp", "perl-brace", "c++", "rust"}
# Where these are declared, what would otherwise be text is a placeholder too.
_DECLARED = dict.fromkeys(("qt", "qt-plural", "kde", "kde-kuit"), re.compile(r"%L?(?:\d\d?|n)"))
_DECLARED["sh"] = re.compile(r"\$\{?\w+")
_FORMAT_SPECIFIER = re.compile(r"[:!,].*(?=\})")
_TAG = re.compile(
    r"""<(?P<closing>/?)(?P<name>[A-Za-z_][\w:.-]{0,60}|\d{1,2})(?:\s[^<>]{0,500}?)??(?P<empty>/?)>
    | \[(?P<bb_closing>/?)(?P<bb_name>[a-z_]{1,12})(?:[=\ ][^\[\]]{0,200})?\]""",
    re.VERBOSE | re.ASCII,
)
_HTML = {"a", "b", "br", "code", "div", "em", "hr", "i", "img", "input", "kbd", "li", "p", "span"}
_HTML |= {"strong", "sub", "sup", "u", "ul", "ol", "ph", "x", "g"}
_BBCODE = {"b", "i", "u", "s", "url", "code", "color", "br", "img", "kbd", "codeblock"}
_ENTITY = re.compile(r"&#?\w+;")
_SIGNS = re.compile(r"[%{}<\[$\\&]|__|[:@][a-z]")  # Every placeholder and tag has one.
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

    return _GO_DIRECTIVE.sub(numbered, text)


def _invalid_printf(text: str, language: str) -> str:
    """Why the text is no valid format string of this programming language, if it is not."""
    directives = [match for match in _PRINTF.finditer(text) if match[0] != "%%"]
    for match in directives:
        is_foreign = match["number"] if language == "python" else match["name"] is not None
        if is_foreign or match["conversion"] not in [*_CONVERSIONS[language]]:
            return f"{match[0]} is no valid directive"
    if len({bool(match["number"] or match["name"]) for match in directives}) > 1:
        return "only some directives have a number or a name"
    return ""


def _is_tag(match: re.Match[str], closed: set[str]) -> bool:
    """Whether it is markup. `<Untitled>` and `[none]` are text, since nothing closes them."""
    if name := match["bb_name"]:
        return name in _BBCODE or name in closed
    name = match["name"].lower()
    return bool(name in _HTML or name in closed or match["empty"] or "=" in match[0])


def _tags(text: str, closed: set[str]) -> list[tuple[str, bool]]:
    """Each tag's name, and whether it closes."""
    matches = (match for match in _TAG.finditer(text) if _is_tag(match, closed))
    return [
        ((m["name"] or m["bb_name"]).lower(), bool(m["closing"] or m["bb_closing"]))
        for m in matches
    ]


def _closed_in(*texts: str) -> set[str]:
    """The names of the tags that are closed in any of the texts."""
    closing = (m for text in texts for m in _TAG.finditer(text) if m["closing"] or m["bb_closing"])
    return {(match["name"] or match["bb_name"]).lower() for match in closing}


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
    if not _SIGNS.search(text):
        return text
    text = icu.flattened(text)
    if _GO_INDEX.search(text):
        text = _GO_DIRECTIVE.sub(" ", text)
    closed = _closed_in(text)
    text = _TAG.sub(lambda match: " " if _is_tag(match, closed) else match[0], text)
    for pattern in (_ENTITY, _NAMED, _LIKELY_PRINTF):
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
    named = [match.replace(" ", "") for match in _NAMED.findall(text)]
    if _BRACE_FORMATS.isdisjoint(formats):  # A translator may change how a date is written.
        named = [_FORMAT_SPECIFIER.sub("", name) if "{{" not in name else name for name in named]
    is_declared = not _CONVERSIONS.keys().isdisjoint(formats)
    rest = text if is_declared and "ruby" not in formats else _NAMED.sub(" ", text)
    for name, kind in _arguments(_PRINTF if is_declared else _LIKELY_PRINTF, rest):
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
    if not (_SIGNS.search(source) or _SIGNS.search(translation)):
        return ""
    formats = rules.formats
    may_be_go = "go" in formats or _CONVERSIONS.keys().isdisjoint(formats)
    if may_be_go and (_GO_INDEX.search(source) or _GO_INDEX.search(translation)):
        formats = (*formats, "go")
        source, translation = _go_as_printf(source), _go_as_printf(translation)
    if problem := _invalid(source, translation, formats):
        return problem
    if icu.is_message(source):
        if problem := icu.difference(source, translation, language):
            return problem
        source, translation = icu.flattened(source), icu.flattened(translation)
    closed = _closed_in(source, translation)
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
