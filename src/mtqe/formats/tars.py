"""Reading WebDataset shards of plain text, one pair a sample. Nothing is run or unpickled."""

import tarfile
from collections.abc import Iterator, Sequence
from glob import escape
from itertools import groupby
from pathlib import Path, PurePosixPath
from typing import Self

from braceexpand import braceexpand

from mtqe.errors import UserError
from mtqe.files import parse_json, user_path
from mtqe.formats import plain_suffix, text
from mtqe.formats.options import Column, describe_columns

_MAX_MEMBER_BYTES = 2**20  # Larger members, such as audio or images, are skipped.


def is_tar(data: str) -> bool:
    return plain_suffix(Path(data)) in (".tar", ".tgz")


def files(pattern: str) -> list[Path]:
    """Expand a pattern. All of `part-{00..99}.tar` must exist, and `part-*.tar` is a glob."""
    paths: list[Path] = []
    for path in (user_path(name) for name in braceexpand(pattern)):
        matches = sorted(path.parent.glob(escape(path.name).replace("[*]", "*")))
        paths += [text.existing(match) for match in matches or [path]]
    return paths


class _StrictTarInfo(tarfile.TarInfo):
    """Raises on a missing or broken header, which tarfile would take for the end of the shard."""

    @classmethod
    def fromtarfile(cls, tar: tarfile.TarFile) -> Self:
        try:
            return super().fromtarfile(tar)
        except tarfile.EOFHeaderError:  # type: ignore[attr-defined]
            raise  # This is the block of zeros that ends a whole archive.
        except tarfile.HeaderError:
            raise tarfile.ReadError("it is cut short or damaged") from None


def _members(path: Path) -> Iterator[tuple[str, str, bytes]]:
    """Yield each member's sample key, extension and content."""
    with (
        text.opened(path) as file,
        tarfile.open(fileobj=file, mode="r|", tarinfo=_StrictTarInfo) as tar,
    ):
        while member := tar.next():
            tar.members.clear()  # type: ignore[attr-defined]
            name = PurePosixPath(member.name)
            key, _, extension = name.name.partition(".")
            content = tar.extractfile(member) if member.isfile() else None
            if content and key and member.size <= _MAX_MEMBER_BYTES:  # macOS adds `._name` files.
                yield str(name.with_name(key)), extension, content.read()


def _pair(parts: dict[str, bytes], columns: Sequence[Column]) -> list[str] | None:
    """A sample's two texts: from named members or JSON fields, or else a tab-separated member."""
    cells: dict[str, bytes | str] = {key.removesuffix(".txt"): part for key, part in parts.items()}
    if "json" in parts and isinstance(fields := parse_json(parts["json"]), dict):
        cells = {key: value for key, value in fields.items() if isinstance(value, str)} | cells
    sides = [cells.get(column.among(cells) or "") for column in columns]
    if present := [side for side in sides if side is not None]:
        encoded = [side.encode() if isinstance(side, str) else side for side in present]
        pair = [side.decode("utf-8-sig").strip() for side in encoded]
    else:
        line = parts.get("txt", parts.get("tsv", b"")).decode("utf-8-sig")
        pair = line.rstrip("\r\n").split("\t")
    return pair if len(pair) == len(columns) else None


def pairs(paths: Sequence[Path], columns: Sequence[Column]) -> Iterator[list[str]]:
    """Yield the texts of the two `columns` for each sample in these shards."""
    for path in paths:
        for key, members in groupby(_members(path), lambda member: member[0]):
            parts = {extension: content for _, extension, content in members}
            try:
                pair = _pair(parts, columns)
            except ValueError as error:
                raise UserError(f"{path}, sample {key} is not UTF-8 or not JSON: {error}") from None
            if pair is None:
                raise UserError(
                    f"{path}, sample {key} has {', '.join(parts)}, and needs "
                    f"{describe_columns(columns)}. Name its two parts with `columns`."
                )
            yield pair
