"""Reading a leak guard: a data set, such as a test set, whose sources must not be trained on."""

from collections.abc import Iterator

from mtqe.datasets import reader
from mtqe.formats.options import SOURCE, Column, ReadOptions
from mtqe.labels.labelled import options_for


def leak_guard_column(options: ReadOptions) -> Column:
    """The source column of a leak guard: the name in `options`, or else any usual one."""
    # A guard is often a test set, whose columns need not be named as in the training files.
    role, names = options.pair[0]
    return Column(role, tuple(dict.fromkeys([*names, *SOURCE.names])))


def read_sources(data: str, options: ReadOptions) -> Iterator[str]:
    """The sources of the leak guard `data`."""
    options = options_for(data, options)
    return (row.values[0] for row in reader.read(data, [leak_guard_column(options)], options))
