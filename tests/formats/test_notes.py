"""mtqe's notes in a bilingual file, after editors and people have been at it."""

import io
import json
import textwrap
from functools import partial

import pytest
from babel.messages import pofile

from mtqe.datasets import reader
from mtqe.errors import UserError
from mtqe.formats.options import DEFAULT_OPTIONS, SOURCE, TRANSLATION
from mtqe.labels.labelled import LabelledPairs
from tests.support import write_lines

DRAFTS = [
    'Die E-Mail-Adresse für das Ein- und Ausschalten wurde in "C:\\neu" gefunden.  Bitte 1 prüfen.',
    "Файл не удалось сохранить, потому что диск переполнен. Освободите 1 место и повторите.",
    "无法保存文件，因为磁盘已满。请释放 1 空间后重试，或者选择另一个位置保存文件。",
]
HEADER = 'msgid ""\nmsgstr "Content-Type: text/plain; charset=UTF-8\\n"\n'


def annotate(path, is_marked=True):
    """Write notes that quote the translation, as its words to check would."""
    parts = []
    for record in reader.open_file(path, [SOURCE, TRANSLATION], DEFAULT_OPTIONS)[1]:
        notes = [
            "score 0.5 (z_mean, higher is better); risk 0.9; cut_off, numbers_differ; review; "
            f"check: {' '.join(row.values[1].split()[:9])} (major) | 1 (minor)"
            for row in record.rows
        ]
        part = record.with_notes(notes, [is_marked] * len(notes)) if notes else record.raw
        parts.append(part.encode() if isinstance(part, str) else part)
    path.write_bytes(b"".join(parts))
    return path.read_text()


def sent_out(path):
    entries = (
        f'# Ask Kim.\nmsgid "Text {number}"\nmsgstr {json.dumps(draft, ensure_ascii=False)}\n'
        for number, draft in enumerate(DRAFTS)
    )
    return annotate(write_lines(path, [HEADER, *entries]))


def with_textwrap(content, width, **options):
    fill = partial(textwrap.fill, width=width, subsequent_indent="# ", **options)
    return "\n".join(fill(x) if x.startswith("# ") else x for x in content.split("\n"))


def with_babel(content, width):
    written = io.BytesIO()
    pofile.write_po(written, pofile.read_po(io.StringIO(content)), width=width)
    return written.getvalue().decode()


EDITORS = [with_textwrap, partial(with_textwrap, break_long_words=False), with_babel]


@pytest.mark.parametrize("width", [30, 47, 76, 79])
@pytest.mark.parametrize("editor", EDITORS)
def test_wrapped_notes_are_read_and_replaced_whole(tmp_path, editor, width):
    path = tmp_path / "a.po"
    sent = sent_out(path)
    wrapped = editor(sent, width)
    path.write_text(wrapped)
    with pytest.raises(UserError, match="no row that has been reviewed"):
        LabelledPairs.read([str(path)], None)
    corrected = (x.replace(" 1 ", " 2 ") if x.startswith("msgstr") else x for x in sent.split("\n"))
    path.write_text(editor("\n".join(corrected), width))
    rows = LabelledPairs.read([str(path)], None)
    assert [text.split() for text in rows.translations] == [text.split() for text in DRAFTS]
    assert all(0 < label < 0.2 for label in rows.labels)
    others = [x for x in annotate(path).split("\n") if x[:2] == "# " and x[:6] != "# mtqe"]
    assert others[-3:] == ["# Ask Kim."] * 3


def test_a_damaged_draft_is_reported_when_labels_are_read(tmp_path):
    path = tmp_path / "a.po"
    path.write_text(sent_out(path).replace('"]\n', "\n", 1))
    with pytest.raises(UserError, match="line 4 has a damaged `mtqe-draft:` note"):
        LabelledPairs.read([str(path)], None)
    assert len(list(reader.read(str(path), [SOURCE, TRANSLATION]))) == 3


def test_what_a_person_wrote_in_or_like_a_note_outlives_it(tmp_path):
    path = tmp_path / "a.po"
    path.write_text(sent_out(path).replace("Ask Kim", "mtqe: false alarm").replace('"]', '"] Why?'))
    assert annotate(path, False).count("# mtqe: false alarm.\n") == 3
    assert path.read_text().count("# Why?\n") == 3
    unit = "<source>a</source><target>b</target><note>mtqe: score 0.5; review\nI agree.</note>"
    path = write_lines(tmp_path / "a.xlf", [f"<xliff><trans-unit>{unit}</trans-unit></xliff>"])
    assert annotate(path).count("mtqe: score") == path.read_text().count("<note>I agree.<") == 1


def test_merged_segments_are_read_and_split_ones_reported(tmp_path):
    def labels(*targets):
        note = '<notes><note>mtqe-draft: ["Eins zwei.", "Drei vier."]</note></notes>'
        segments = "".join(
            f"<segment><source>a</source><target>{target}</target></segment>" for target in targets
        )
        path = write_lines(tmp_path / "a.xlf", [f"<xliff><unit>{note}{segments}</unit></xliff>"])
        return LabelledPairs.read([str(path)], None).translations

    assert labels("Eins zwei, drei vier.") == ["Eins zwei. Drei vier."]
    with pytest.raises(UserError, match="split or merged"):
        labels("Eins", "zwei.", "Drei vier.")


def test_the_flag_goes_where_every_version_of_gettext_reads_it(tmp_path):
    lines = ["#= fuzzy", "#, c-format", "#, no-wrap", 'msgid "a"', 'msgstr "b"']
    assert "#, c-format\n#, fuzzy, no-wrap\n" in annotate(write_lines(tmp_path / "a.po", lines))
