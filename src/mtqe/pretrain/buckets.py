"""Shuffle a corpus and drop its duplicates on disk, with one bucket in memory at a time.

A pair's key picks its bucket. So duplicates meet, and each bucket is a random sample of the whole,
however the corpus was sorted.
"""

from collections.abc import Iterable, Iterator
from pathlib import Path

from mtqe.pretrain.filters import KEY_LENGTH

BUCKET_PAIRS = 250_000
_PENDING_PAIRS = 100_000


class Buckets:
    def __init__(self, folder: Path, most_pairs: int) -> None:
        folder.mkdir()
        self._paths = [folder / str(n) for n in range(most_pairs // BUCKET_PAIRS + 1)]

    def __len__(self) -> int:
        return len(self._paths)

    def fill(self, keyed_pairs: Iterable[tuple[str, str, str]]) -> None:
        # Appending in rounds keeps one file open, however many buckets there are.
        pending: list[list[str]] = [[] for _ in self._paths]
        for count, (key, *sides) in enumerate(keyed_pairs, 1):
            line = "\t".join(side.replace("\t", " ").replace("\n", " ") for side in sides)
            pending[int(key[:8], 16) % len(pending)].append(f"{key}{line}\n")
            if count % _PENDING_PAIRS == 0:
                self._append(pending)
        self._append(pending)

    def _append(self, pending: list[list[str]]) -> None:
        for path, lines in zip(self._paths, pending, strict=True):
            with path.open("ab") as file:
                file.write("".join(lines).encode())
            lines.clear()

    def shuffle(self, drop_duplicates: bool) -> int:
        """Order each bucket by key, which is to say at random. Gives the number of pairs left."""
        left = 0
        for path in self._paths:
            with path.open("rb") as file:
                lines = (
                    {line[:KEY_LENGTH]: line for line in file}.values() if drop_duplicates else file
                )
                ordered = sorted(lines)
            path.write_bytes(b"".join(ordered))
            left += len(ordered)
        return left

    def __iter__(self) -> Iterator[list[list[str]]]:
        for path in self._paths:
            with path.open("rb") as file:
                yield [line[KEY_LENGTH:-1].decode().split("\t") for line in file]
