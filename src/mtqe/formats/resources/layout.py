"""Where a project keeps each language: the language that a path names, and that file's base."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from mtqe.formats import plain_suffix
from mtqe.formats.options import ReadOptions
from mtqe.formats.rows import plain_language
from mtqe.languages import is_named_language, language, subtags

_TAG = r"([a-z]{2,3}(?:[-_](?:r?[A-Z]{2}|[a-z]{2}|[A-Za-z]{4}|\d{3}))*(?:@[a-z]+)?)"
_TAG_IN_NAME = re.compile(rf"(?<![^._-])(?={_TAG}\.)")  # Finds overlapping tags too.
_TAG_AS_FOLDER = re.compile(rf"{_TAG}(?:\.lproj)?")
# A language comes before Android's other qualifiers, such as `land`. `car` is one of those.
_ANDROID_FOLDER = re.compile(
    r"values(?:-m[cn]c\d+)*-(b(?:\+\w+)+|(?!car)[a-z]{2,3}(?:-r[A-Z]{2})?)(?:-.+)?"
)
_BASE_FOLDERS = "Base.lproj", "base", "default"
_FOLDER_LEVELS = 4  # A language's folder may be this far above its file.
_TRANSLATION_WORD = re.compile(
    r"(?i)(?<![a-z])(locali[sz]ations?|locales?|i18n|l10n|intl|nls|langs?|languages?"
    r"|translations?|messages|strings)(?![a-z])"
)


class Placement(NamedTuple):
    """A language that a path names, and where the same file is in other languages."""

    language: str
    folder: Path  # It holds the file or the folder whose name has the language.
    siblings: dict[str, Path]  # By language, this file included.
    unlabelled: list[Path]  # The files that name no language, such as `values/strings.xml`.

    def source(self, options: ReadOptions) -> str:
        """The language among the siblings that is the source, or an empty string."""
        wanted = plain_language(options.stated_source or "en")
        by_plain_tag = {plain_language(tag): tag for tag in self.siblings}
        choices = [wanted, f"{wanted}-us"]
        if not self.unlabelled:
            choices += [tag for tag in by_plain_tag if language(tag) == language(wanted)]
        return next((by_plain_tag[tag] for tag in choices if tag in by_plain_tag), "")

    def bases(self, options: ReadOptions) -> list[Path]:
        """The files that hold this one's sources. Of two that have a key, the first counts."""
        source = self.source(options)
        if source == self.language:  # English may itself be a translation of a default language.
            return [] if options.stated_source else self.unlabelled
        labelled = [self.siblings[source]] if source else []
        return labelled + self.unlabelled if options.stated_source else self.unlabelled + labelled


def _tag(written: str) -> str:
    """The tag that a path spells as `de`, `zh-rCN` or `b+sr+Latn`, if it is a language's."""
    tag = re.sub(r"-r(?=[A-Z]{2})", "-", written.removeprefix("b+").replace("+", "-"))
    return tag if is_named_language(tag) else ""


def _names_in(folder: Path) -> list[str]:
    with suppress(OSError):
        return sorted(os.listdir(folder))  # noqa: PTH208
    return []


def _existing(*paths: Path) -> list[Path]:
    return list(filter(os.path.isfile, paths))


def _in_folders(path: Path) -> Iterator[Placement]:
    """The placements of a file in folders such as `values-de`, `de.lproj` and `locales/de`."""
    for own in path.parents[:_FOLDER_LEVELS]:
        folder, rest = own.parent, path.relative_to(own).as_posix()
        if (match := _ANDROID_FOLDER.fullmatch(own.name)) and _tag(match[1]):
            # Android merges a folder's files, so a key's source may be in any of them.
            bases = sorted((folder / "values").glob("*.xml"), key=lambda one: one.name != rest)
            if folder.name == "res" and folder.parent.name != "main":  # A flavour's resources.
                bases += sorted(folder.parent.parent.glob("main/res/values/*.xml"))
            yield Placement(_tag(match[1]), folder, {_tag(match[1]): path}, bases)
        elif (match := _TAG_AS_FOLDER.fullmatch(own.name)) and _tag(match[1]):
            siblings = {}
            for other in filter(None, map(_TAG_AS_FOLDER.fullmatch, _names_in(folder))):
                # The file's name may repeat the language, as in `de/messages_de.json`.
                renamed = re.sub(rf"(?<![^/._-]){match[1]}(?=\.)", other[1], rest)
                for file in _existing(folder / other[0] / renamed, folder / other[0] / rest):
                    siblings[_tag(other[1])] = file
            siblings.pop("", None)
            unlabelled = _existing(*(folder / name / rest for name in _BASE_FOLDERS))
            yield Placement(_tag(match[1]), folder, siblings, unlabelled)


def _in_name(path: Path) -> Iterator[Placement]:
    """The placements of a file by names such as `de.json`, `app_de.arb` and `Strings.de.resx`."""
    for match in _TAG_IN_NAME.finditer(path.name):
        if not _tag(match[1]):
            continue
        before, after = path.name[: match.start(1)], path.name[match.end(1) :]
        pattern = re.compile(re.escape(before) + _TAG + re.escape(after))
        others = filter(None, map(pattern.fullmatch, _names_in(path.parent)))
        siblings = {_tag(one[1]): path.with_name(one[0]) for one in others if _tag(one[1])}
        unlabelled = _existing(path.with_name((before[:-1] or "default") + after))
        yield Placement(_tag(match[1]), path.parent, siblings, unlabelled)


def _is_meant(path: Path, placement: Placement, options: ReadOptions) -> bool:
    """Whether the language in a path is meant. In `user_id.json` or `it/pom.xml` it is not."""
    ending, is_paired = plain_suffix(path), placement.source(options) or placement.unlabelled
    is_long = len(subtags(placement.language)[0]) > 2  # `src` and `bin` are languages too.
    if is_long and not is_paired and path.parent.suffix != ".lproj":
        return False
    if ending in (".arb", ".ftl", ".resx", ".resw", ".strings", ".stringsdict", ".po"):
        return True
    near = (*placement.folder.parts[-2:], *path.relative_to(placement.folder).parts)
    if _TRANSLATION_WORD.search("/".join(near)) or path.parent.name.startswith("values-"):
        return True
    if ending == ".properties" and path.stem.endswith(f"_{placement.language}"):
        return True
    if path.stem == placement.language != "id":
        return ending in (".json", ".yaml", ".yml", ".properties")
    # Settings too come in a version for each language, as in `train-de.yaml`.
    is_apart = placement.folder != path.parent or placement.language in path.name.split(".")
    return len(placement.siblings) > 1 and (is_apart or ending in (".json", ".xml"))


def placement_of(path: Path, options: ReadOptions) -> Placement | None:
    """The language that a path names. Of several, it is the first that has a base language."""
    path = Path(os.path.abspath(path))  # noqa: PTH100 (Links stay, as their names say the language.)
    found = [one for one in (*_in_folders(path), *_in_name(path)) if _is_meant(path, one, options)]
    paired = (one for one in found if one.source(options) or one.unlabelled)
    return next(paired, found[0] if found else None)


def bases_of(path: Path, options: ReadOptions) -> list[Path]:
    """The files that hold a translation's sources, named relatively if `path` is."""
    placement = placement_of(path, options)
    bases = placement.bases(options) if placement else []
    return bases if path.is_absolute() else [Path(os.path.relpath(base)) for base in bases]


def translations_of(base: Path, options: ReadOptions) -> list[Path]:
    """The files that take sources from `base`, named relatively if that is."""
    own, ending = Path(os.path.abspath(base)), f"*{base.suffix}"  # noqa: PTH100
    candidates = list(own.parent.glob(ending))
    for level, folder in enumerate(own.parents[:_FOLDER_LEVELS], 1):
        if folder.name in ("values", *_BASE_FOLDERS) or _TAG_AS_FOLDER.fullmatch(folder.name):
            candidates += folder.parent.glob("*/" * level + ending)
    found = sorted({one for one in candidates if own in bases_of(one, options)})
    return found if base.is_absolute() else [Path(os.path.relpath(one)) for one in found]
