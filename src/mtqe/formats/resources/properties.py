"""Java's resource bundles, such as `messages_de.properties`."""

from collections.abc import Iterator
from functools import partial

import javaproperties

from mtqe.errors import UserError
from mtqe.formats import text
from mtqe.formats.columns import ColumnFinder
from mtqe.formats.options import ReadOptions
from mtqe.formats.resources.pairing import Entry, paired, whole_text


def _entries(finder: ColumnFinder) -> Iterator[Entry]:
    try:
        source = whole_text(finder)
    except UserError:  # Java reads a bundle that is not UTF-8 as ISO 8859-1.
        source = "\n".join(text.lines(finder.path, ReadOptions(encoding="latin-1")))
    line = 1
    try:
        for element in javaproperties.parse(source):
            if isinstance(element, javaproperties.KeyValue):
                yield Entry(element.key, element.value, line)
            line += element.source.count("\n")
    except javaproperties.InvalidUEscapeError as error:
        raise finder.error(line, f"has the invalid escape {error.escape}.") from None


read_properties = partial(paired, parse=_entries, syntax="java")
