"""printf formats: the arguments that one takes, and whether a programming language accepts it."""

import re

from mtqe.texts import markup

# The conversions of each language whose `-format` flag gettext checks by printf's rules.
_C = "diouxXeEfFgGaAcCsSpnm"
CONVERSIONS = {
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
_MAY_NUMBER_SOME = (
    "java-printf",
    "objc",
    "php",
)  # The others number all of their directives, or none.
_TYPES = dict.fromkeys("di", "d") | dict.fromkeys("ouxX", "u") | dict.fromkeys("eEfFgGaA", "f")
_TYPES["r"] = "s"  # Both take any object in Python.
_DATE_FIELD = re.compile(r"%[-_0^]?[aAbBHIMyY](?![A-Za-z\d])|%-?m\W{1,2}%-?d|%-?d\W{1,2}%-?m")


def is_date_format(text: str) -> bool:
    """Whether the text is for strftime, like `%b %d, %Y`. Each language chooses its own fields."""
    return "%s" not in text and _DATE_FIELD.search(text.replace("%%", "")) is not None


def arguments(pattern: re.Pattern[str], text: str) -> dict[str, str]:
    """The arguments that a format takes, each with the directive that takes it.

    An argument is given by its number or name, and its type: `%2$d` for the `%i` in `%s: %i`.
    `pattern` is `markup.PRINTF` or `markup.LIKELY_PRINTF`.
    """
    found, unnumbered = {}, 0
    for match in pattern.finditer(text):
        if match[0] in ("%%", "%n", "%m"):  # These take none, in Java and in C.
            continue
        sizes = match.group("width", "precision")
        taken = [(size[1:-1], "d") for size in sizes if size and size.startswith("*")]
        conversion = _TYPES.get(match["conversion"], match["conversion"])
        taken.append((match["number"] or match["name"], (match["size"] or "") + conversion))
        for name, kind in taken:
            if not name:
                unnumbered += 1
                name = str(unnumbered)
            found[f"%{name}${kind}"] = match[0]
    return found


def go_as_printf(text: str) -> str:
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


def problem(text: str, language: str) -> str:
    """Why the text is no valid format in this programming language, if it is not."""
    directives = [match for match in markup.PRINTF.finditer(text) if match[0] != "%%"]
    for match in directives:
        is_foreign = match["number"] if language == "python" else match["name"] is not None
        conversion = match["conversion"].removeprefix("<PRI")[:1]
        if is_foreign or not conversion or conversion not in CONVERSIONS[language]:
            return f"{match[0].strip()} is no valid directive"
    is_numbered = {bool(one["number"] or one["name"]) for one in directives if one[0] != "%m"}
    if len(is_numbered) > 1 and language not in _MAY_NUMBER_SOME:
        return "only some directives have a number or a name"
    return ""
