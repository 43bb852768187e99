"""Make the next batches on a thread while the last one is being computed on."""

from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")


def prefetch(endless: Iterator[T], ahead: int = 4) -> Generator[T, None, None]:
    """An error in making an item is raised where that item is asked for."""
    with ThreadPoolExecutor(1, "prefetch") as thread:
        coming = deque(thread.submit(endless.__next__) for _ in range(ahead))
        while True:
            coming.append(thread.submit(endless.__next__))
            yield coming.popleft().result()
