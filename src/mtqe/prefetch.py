"""A background thread that keeps a few items of an iterator ready."""

import threading
from collections.abc import Iterator
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Generic, Self, TypeVar

T = TypeVar("T")


class Prefetcher(Generic[T]):
    """Runs an iterator up to `most` items ahead. An error is raised where its item is asked for.

    The thread is a daemon, since it may be waiting on a pipe that never ends.
    """

    def __init__(self, items: Iterator[T], most: int) -> None:
        # An item is wrapped in a tuple, to tell it from an error and from None.
        self._queue: SimpleQueue[tuple[T] | BaseException] = SimpleQueue()
        self._free_slots = threading.Semaphore(most)
        self._closed = False
        self._next: tuple[T] | BaseException | None = None
        self._thread = threading.Thread(target=self._produce, args=[items], daemon=True)
        self._thread.start()

    def _produce(self, items: Iterator[T]) -> None:
        try:
            while self._free_slots.acquire() and not self._closed:
                self._queue.put((next(items),))
        except BaseException as error:  # This passes on StopIteration too.
            self._queue.put(error)

    def is_ready(self, seconds: float | None) -> bool:
        """Whether the next item, or the end, arrives within `seconds`. None waits for it."""
        with suppress(Empty):
            if self._next is None:
                self._next = self._queue.get(timeout=seconds)
        return self._next is not None

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> T:
        self.is_ready(None)
        if isinstance(self._next, BaseException):
            raise self._next
        assert self._next
        (item,) = self._next
        self._next = None
        self._free_slots.release()
        return item

    def close(self) -> None:
        self._closed = True
        self._free_slots.release()
        # Python can abort if it exits while a thread is in a tokenizer.
        self._thread.join(timeout=2)
