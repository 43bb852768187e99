"""WebDataset shards of plain text, with one pair a sample. Nothing in them is run or unpickled."""

import tarfile
from collections.abc import Iterator, Sequence
from glob import escape
from itertools import groupby
from pathlib import Path, PurePosixPath
from typing import Self

from braceexpand import braceexpand
from xopen import xopen

from mtqe.errors import UserError
from mtqe.files import parse_json, user_path
from mtqe.formats import plain_suffix, text
from mtqe.formats.options import Column, describe_columns

LARGEST_MEMBER = 2**20  # Bytes. Larger ones, such as sound or pictures, are passed over.


def is_tar(data: str) -> bool:
    return plain_suffix(Path(data)) in (".tar", ".tgz")


def files(pattern: str) -> list[Path]:
    """`part-{00..99}.tar` names each of its files, and `part-*.tar` those that there are."""
    found: list[Path] = []
    for path in (user_path(name) for name in braceexpand(pattern)):
        matches = sorted(path.parent.glob(escape(path.name).replace("[*]", "*")))
        found += [text.existing(match) for match in matches or [path]]
    return found


class _Member(tarfile.TarInfo):
    """tarfile takes a missing or broken header for the end, so a cut shard would look whole."""

    @classmethod
    def frombuf(cls, buf: bytes | bytearray, encoding: str, errors: str) -> Self:
        if buf != bytes(tarfile.BLOCKSIZE):
            try:
                return super().frombuf(buf, encoding, errors)
            except tarfile.HeaderError:
                raise tarfile.ReadError("it is cut short or damaged") from None
        return super().frombuf(buf, encoding, errors)


def _members(path: Path) -> Iterator[tuple[str, str, bytes]]:
    """Each one's sample, ending and content."""
    with (
        text.reading(path),
        xopen(path, "rb", threads=0) as file,
        tarfile.open(fileobj=file, mode="r|", tarinfo=_Member) as tar,
    ):
        while member := tar.next():
            tar.members.clear()  # type: ignore[attr-defined]
            name = PurePosixPath(member.name)
            key, _, ending = name.name.partition(".")
            content = tar.extractfile(member) if member.isfile() else None
            if content and key and member.size <= LARGEST_MEMBER:  # macOS adds `._name` files.
                yield str(name.with_name(key)), ending, content.read()


def _cells(parts: dict[str, bytes]) -> dict[str, bytes | str]:
    cells: dict[str, bytes | str] = {key.removesuffix(".txt"): part for key, part in parts.items()}
    if "json" in parts and isinstance(fields := parse_json(parts["json"]), dict):
        return {key: value for key, value in fields.items() if isinstance(value, str)} | cells
    return cells


def _pair(parts: dict[str, bytes], columns: Sequence[Column]) -> list[str] | None:
    cells = _cells(parts)
    sides = [cells.get(column.among(cells) or "") for column in columns]
    if found := [side for side in sides if side is not None]:
        decoded = [side.encode() if isinstance(side, str) else side for side in found]
        pair = [side.decode("utf-8-sig").strip() for side in decoded]
    else:
        pair = (
            parts.get("txt", parts.get("tsv", b"")).decode("utf-8-sig").rstrip("\r\n").split("\t")
        )
    return pair if len(pair) == len(columns) else None


def pairs(paths: Sequence[Path], columns: Sequence[Column]) -> Iterator[list[str]]:
    for path in paths:
        for key, members in groupby(_members(path), lambda member: member[0]):
            parts = {ending: content for _, ending, content in members}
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
