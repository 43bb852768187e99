"""A table with a column for each language, such as `key,en,de,fr`. Each translation is a row."""

from collections.abc import Sequence

from mtqe.formats.columns import ColumnFinder, matching
from mtqe.formats.options import GOOD_TRANSLATION, SOURCE, UNIT_ID
from mtqe.formats.rows import Row, Rules
from mtqe.languages import Languages, locale_of, tag_named, tags_by_own_name


class LanguageColumnFinder(ColumnFinder):
    """Finds the source and translation columns or, in a table without them, the languages."""

    _source = ""  # The source's column, if the table has a column for each language.
    _tags: dict[str, str]  # The language of each such column.

    def _languages(self, names: Sequence[str]) -> tuple[str, dict[str, str]]:
        """The name of the source's column, and the language tag of each column that has one.

        Both are empty unless the header `names` has a source and at least one other language.
        """
        tags = {name: tag for name in names if locale_of(tag := tag_named(name))}
        if "English" in names:  # Only then is `Deutsch` looked for, since such names load slowly.
            own = {name: tags_by_own_name().get(name.lower()) or tags.get(name) for name in names}
            tags = {name: tag for name, tag in own.items() if tag}
        stated = self.options.stated_source
        source_tags = matching(stated or "en", tags.values())[:1]
        source = next((name for name in tags if tags[name] in source_tags), SOURCE.among(names))
        if not source or any(name.strip().isdigit() for name in names):
            return "", {}
        if GOOD_TRANSLATION in self.columns and not stated and source in list(tags)[1:]:
            return "", {}  # A corpus of `de` and `en` may well be from German.
        # Before the source, `id` and `no` are likelier a key and a number than two languages.
        for position, name in enumerate(names):
            if position < names.index(source) and name.lower() == "no":
                tags.pop(name, None)
            elif name.lower() == "id" and 0 < names.index(source) < position:
                tags[name] = "id"
        tags[source] = source_tags[0] if source_tags else stated
        return (source, tags) if len(tags) > 1 else ("", {})

    def is_header(self, names: Sequence[str]) -> bool:
        return super().is_header(names) or bool(self._languages(names)[0])

    def header(self, line: int, cells: Sequence[str]) -> list[str]:
        names = super().header(line, cells)
        if not super().is_header(names):
            self._source, self._tags = self._languages(names)
            self._targets = [name for name in self._tags if name != self._source]
            if pair := self.options.languages:
                wanted = matching(pair[1], self._tags.values())
                self._targets = [name for name in self._targets if self._tags[name] in wanted]
                if not self._targets:
                    raise self.error(line, f"has no column for {pair[1]}.")
        return names

    def rows(self, line: int, cells: dict[str, str]) -> list[Row]:
        if not self._source:
            return super().rows(line, cells)
        source, first_column = cells[self._source], next(iter(cells))
        if not source.strip():
            return []
        others = {name: cell for name, cell in cells.items() if name not in self._tags}
        if first_column in others and not UNIT_ID.among(others):
            others["key"] = cells[first_column]
        rows = []
        for name in self._targets:
            languages = Languages(self._tags[self._source], self._tags[name])
            own = {"lang_pair": languages.written_pair, "source": source, "target": cells[name]}
            is_blank = not cells[name].strip()
            row = self.row(line, others | own, rules=Rules(is_unfinished=is_blank))
            rows.append(row._replace(languages=languages, doubtful=is_blank))
        return rows
