"""What a file says about its own rows: formats, plurals, limits, protected text, exemptions."""

import json
import re
import shutil
import subprocess
from random import Random

import pytest

from mtqe.checks.flags import reasons
from mtqe.datasets import reader
from mtqe.errors import UserError
from mtqe.formats.options import SOURCE, TRANSLATION, ReadOptions
from mtqe.formats.rule_names import level_of
from mtqe.texts.segment import Segment
from tests.support import write_lines

RUSSIAN = "nplurals=3; plural=(n%10==1 && n%100!=11 ? 0 : n%10>=2 && n%10<=4 ? 1 : 2);"
GERMAN = "nplurals=2; plural=(n != 1);"
ARABIC = "nplurals=3; plural=(n==0 ? 0 : n==1 ? 1 : 2);"


def rows(path):
    return list(reader.read(str(path), [SOURCE, TRANSLATION]))


def flags(path):
    return list(
        map(" ".join, reasons([Segment(*row.values, rules=row.rules) for row in rows(path)]))
    )


def po(path, entries, plural_forms=GERMAN):
    header = f'"Content-Type: text/plain; charset=UTF-8\\nPlural-Forms: {plural_forms}\\n"'
    return write_lines(path, ['msgid ""', f"msgstr {header}", "", *entries])


def plural(*forms):
    lines = (
        "#, c-format",
        'msgid "One file of %2$s is gone."',
        'msgid_plural "%1$d files of %2$s are gone."',
    )
    return [*lines, *(f'msgstr[{n}] "{form}"' for n, form in enumerate(forms))]


@pytest.mark.parametrize(
    ("rule", "first", "flag"),
    [
        (RUSSIAN, "%1$d Datei von %2$s", ""),
        (RUSSIAN, "Eine Datei von %2$s", "placeholders_differ"),  # It serves 21 too.
        (GERMAN, "Eine Datei von %2$s", ""),
        (GERMAN, "%1$d Datei von %2$s", ""),
        (GERMAN, "%1$d Datei", "placeholders_differ"),
    ],
)
def test_a_plural_form_needs_its_number_if_it_serves_several(tmp_path, rule, first, flag):
    others = ["%1$d Dateien von %2$s"] * (1 + (rule == RUSSIAN))
    assert flags(po(tmp_path / "a.po", plural(first, *others), rule)) == [flag, *[""] * len(others)]


def test_the_singular_is_the_source_of_the_form_that_serves_one(tmp_path):
    read = rows(po(tmp_path / "a.po", plural("a", "b", "c"), ARABIC))
    assert [row.values[0].startswith("One") for row in read] == [False, True, False]


PIECES = {
    "c": [
        "%d",
        "%s",
        "%ld",
        "%u",
        "%5.2f",
        "%*d",
        "%c",
        "%1$d",
        "%2$s",
        "%%",
        "%",
        "% d",
        "%y",
        "%zu",
    ],
    "python": ["%d", "%s", "%r", "%(a)s", "%(b)d", "%(a)d", "%%", "%", "%(c)"],
    "python-brace": ["{a}", "{b}", "{0}", "{a:d}", "{a.b}", "{{", "}}", "{", "}"],
    "php": ["%d", "%s", "%1$s", "%2$d", "%%", "%"],
    "javascript": ["%d", "%s", "%j", "%1$s", "%%", "%"],
    "qt": ["%1", "%2", "%L1", "%12"],
    "csharp": ["{0}", "{1}", "{0:N2}", "{{", "}}", "{", "}"],
    "java": ["{0}", "{1}", "{0,number}", "{", "}"],
    "sh": ["$a", "$name", "${name}", "${b}"],
    "perl-brace": ["{a}", "{b}", "{"],
}


@pytest.mark.skipif(not shutil.which("msgfmt"), reason="gettext is not installed")
@pytest.mark.parametrize("kind", PIECES)
def test_whatever_msgfmt_refuses_is_flagged(tmp_path, kind):
    rng, entries = Random(0), []
    for number in range(400):
        source = rng.choices(PIECES[kind], k=rng.randint(0, 3))
        target = rng.sample(source, len(source))[: rng.choice([1, 3, 3])]
        target += rng.choices([*PIECES[kind], "\n"], k=rng.randint(0, 1))
        texts = (" x ".join(["x", *side]) for side in (source, target))
        strings = [
            f"{key} {json.dumps(text)}"
            for key, text in zip(("msgid", "msgstr"), texts, strict=True)
        ]
        entries += [f"#, {kind}-format", f'msgctxt "{number}"', *strings, ""]
    path = po(tmp_path / "a.po", entries)
    command = ["msgfmt", "--check-format", "-o", tmp_path / "a.mo", path]
    errors = subprocess.run(command, capture_output=True, text=True).stderr
    refused = {(int(line) - 4) // 5 for line in re.findall(r"a\.po:(\d+)", errors)}
    found, read = flags(path), rows(path)
    assert len(refused) > 30
    assert [read[n].values for n in sorted(refused) if "placeholders" not in found[n]] == []
    assert [
        row.values
        for row, flag in zip(read, found, strict=True)
        if flag and len(set(row.values)) == 1 and "place" in flag
    ] == []


def xliff(path, units, namespace=""):
    start = f'<xliff version="1.2" xmlns="urn:oasis:names:tc:xliff:document:1.2" {namespace}>'
    body = (f'<trans-unit id="{n}" {unit}</trans-unit>' for n, unit in enumerate(units))
    return write_lines(path, [start, "<file><body>", *body, "</body></file></xliff>"])


def sides(source, target, attributes="", note=""):
    return f"{attributes}><source>{source}</source><target>{target}</target>{note}"


@pytest.mark.parametrize(
    ("unit", "flag"),
    [
        (sides("Acme in the cloud", "Acme in the cloud", 'translate="no"'), ""),
        (sides("Acme in the cloud", "Acme in der Wolke", 'translate="no"'), "protected_changed"),
        (sides('Open <mrk mtype="protected">Cloud</mrk>', "Cloud öffnen"), ""),
        (sides('Open <mrk mtype="protected">Cloud</mrk>', "Wolke öffnen"), "protected_changed"),
        (sides("Save", "Speichern", 'maxwidth="9" size-unit="char"'), ""),
        (sides("Save", "Speichern", 'maxwidth="8" size-unit="char"'), "too_wide"),
        (sides("Open", "Öffnen", 'maxwidth="6" size-unit="byte"'), "too_wide"),
        (sides("Open", "Öffnen", 'maxwidth="2" size-unit="em"'), ""),
        (sides('Open <x id="locked1" xid="a"/>', '<x id="locked2" xid="b"/> öffnen'), ""),
        (sides("{N, select, on {on} off {off}}", "{N, select, on {an} off {aus}}"), ""),
        (
            sides("Wait 20 %s", "Warte 30", note="<note>mtqe-ignore: numbers_differ</note>"),
            "placeholders_differ",
        ),
        (sides("Wait 20 %s", "Warte 30", note="<note>It is right. mtqe-ignore</note>"), ""),
    ],
)
def test_an_xliff_unit(tmp_path, unit, flag):
    assert flags(xliff(tmp_path / "a.xlf", [unit])) == [flag]


def test_phrase_writes_its_codes_as_text(tmp_path):
    targets = "{1&gt;Speichern&lt;1}", "Speichern", "{1&gt;Speichern"
    units = [sides("{1&gt;Save&lt;1}", target) for target in targets]
    path = xliff(
        tmp_path / "a.mxliff", units, 'xmlns:m="http://www.memsource.com/mxlf/2.0" m:version="2"'
    )
    assert {tuple(row.values) for row in rows(path)} == {("Save", "Speichern")}
    assert flags(path) == ["", "placeholders_differ", "placeholders_differ"]


def test_a_po_comment_and_a_column_exempt_a_row(tmp_path):
    entry = 'msgid "Wait 20"', 'msgstr "Warte 30"'
    assert flags(po(tmp_path / "a.po", ["#. mtqe-ignore: numbers_differ", *entry])) == [""]
    table = [
        "src,mt,mtqe_ignore",
        *(f"Wait 20,Warte 30,{cell}" for cell in ("all", "yes", "copied", "")),
    ]
    assert flags(write_lines(tmp_path / "a.csv", table)) == ["", "", *["numbers_differ"] * 2]


WRONG_NUMBER = 'msgid "Wait 20"', 'msgstr "Warte 30"'
MALFORMED = [
    "mtqe-ignore copied",
    "mtqe-ignore=copied",
    "mtqe-ignore[copied]",
    "mtqe-ignore : copied",
    "mtqe-ignore - copied",
    "mtqe-ignore (copied)",
    "mtqe-ignore:",
    "mtqe-ignore: it is all right",
    "mtqe-ignore: all but numbers_differ",
    "mtqe-ignore: all (but not numbers)",
    "mtqe-ignore: numbers-differ",
    "mtqe-ignore-next-line",
    "mtqe-ignore?",
    "do not add mtqe-ignore",
    "See src/mtqe-ignore",
    "mtqe-ignore.c",
]
WELL_FORMED = [
    "mtqe-ignore",
    "mtqe-ignore: all",
    "TRANSLATORS: mtqe-ignore",
    "Legal asked for this. mtqe-ignore.",
    "mtqe-ignore: Copied, numbers_differ (the law differs)",
]


@pytest.mark.parametrize("comment", MALFORMED + WELL_FORMED)
def test_only_a_well_formed_exemption_turns_a_rule_off(tmp_path, capsys, comment):
    note = f"<note>{comment}</note>"
    variants = '<tuv xml:lang="en"><seg>Wait 20</seg></tuv><tuv xml:lang="de"><seg>Warte 30</seg>'
    memory = f'<tmx><body><tu srclang="en">{note}{variants}</tuv></tu></body></tmx>'
    for path in (
        po(tmp_path / "a.po", [f"# {comment}", *WRONG_NUMBER]),
        po(tmp_path / "b.po", [f"#. {comment}", *WRONG_NUMBER]),
        xliff(tmp_path / "a.xlf", [sides("Wait 20", "Warte 30", note=note)]),
        write_lines(tmp_path / "a.tmx", [memory]),
    ):
        assert flags(path) == ["numbers_differ" if comment in MALFORMED else ""]
        assert ("turns no rule off" in capsys.readouterr().err) == (comment in MALFORMED)


@pytest.mark.parametrize(
    "lines",
    [
        "#: mtqe-ignore",
        '#| msgid "Stop. mtqe-ignore"',
        "# mtqe: score 0.5; check: it. mtqe-ignore",
        '# mtqe-draft: ["Warte\n# mtqe-ignore\n# 30"]',
        '# mtqe: score 0.5; check:\n# mtqe-ignore\n# (major)\n# mtqe-draft: ["mtqe-ignore"]',
    ],
)
def test_a_path_and_mtqes_own_notes_exempt_nothing(tmp_path, capsys, lines):
    assert flags(po(tmp_path / "a.po", [lines, *WRONG_NUMBER])) == ["numbers_differ"]
    assert capsys.readouterr().err == ""


def test_own_notes_and_those_of_a_suggested_match_exempt_no_xliff_unit(tmp_path):
    notes = (
        "<note>mtqe: score 0.5; check: it. mtqe-ignore</note>",
        "<alt-trans><target>a</target><note>mtqe-ignore</note></alt-trans>",
    )
    units = [sides("Wait 20", "Warte 30", note=note) for note in notes]
    assert flags(xliff(tmp_path / "a.xlf", units)) == ["numbers_differ"] * 2


def test_a_malformed_cell_exempts_nothing(tmp_path):
    cells = "not at all", "all but copied", "no", "never numbers_differ"
    table = ["src,mt,mtqe_ignore", *(f"Wait 20,Warte 30,{cell}" for cell in cells)]
    assert flags(write_lines(tmp_path / "a.csv", table)) == ["numbers_differ"] * 4


@pytest.mark.parametrize(
    ("line", "source", "target", "flag"),
    [
        ("max-length:10", "Save", "Alles speichern", "too_wide"),
        ('priority:1, max-length:"15"', "Save", "Alles speichern", ""),
        ("max-length:10, ignore-max-length", "Save", "Alles speichern", ""),
        ("ignore-same", "Acme backup for teams", "Acme backup for teams", ""),
        ('regex:"a, ignore-same, b"', "Acme backup for teams", "Acme backup for teams", "copied"),
        ("c-format", "%s is 100%% done", "%s ist zu 100% fertig", "placeholders_differ"),
        ("possible-c-format", "%s is 100%% done", "%s ist zu 100% fertig", "placeholders_differ"),
        ("no-c-format", "%s is 100%% done", "%s ist zu 100% fertig", ""),
    ],
)
def test_the_flags_of_gettext_and_weblate(tmp_path, line, source, target, flag):
    entry = f'msgid "{source}"', f'msgstr "{target}"'
    for path in (
        po(tmp_path / "a.po", [f"#, {line}", *entry]),
        po(tmp_path / "b.po", [f"#= {line}", *entry]),
        xliff(tmp_path / "a.xlf", [sides(source, target, f"weblate-flags='{line}'")]),
    ):
        assert flags(path) == [flag]


@pytest.mark.parametrize(
    ("rule", "forms"), [(RUSSIAN, 2), (RUSSIAN, 3), (GERMAN, 1), (GERMAN, 3), ("", 3)]
)
def test_an_entry_needs_as_many_plural_forms_as_its_header_says(tmp_path, rule, forms):
    path = po(tmp_path / "a.po", plural(*["%1$d Dateien von %2$s"] * forms), rule)
    first = "" if (rule, forms) == (RUSSIAN, 3) else "placeholders_differ"
    assert flags(path) == [first, *[""] * (forms - 1)]


def catalogue(path, **messages):
    return po(path, [f'msgid "{id_}"\nmsgstr "{text}"\n' for id_, text in messages.items()])


@pytest.mark.parametrize(
    "ids",
    [
        ["cart.greeting"],
        ["CART_GREETING", "CART_EMPTY", "OK"],
        ["cartGreeting", "save", "menu.file"],
        ["cart-greeting", "cart-empty", "sign-in", "sign-out", "menu-file"],
    ],
)
def test_a_catalogue_whose_ids_are_keys_is_refused(tmp_path, ids):
    path = catalogue(tmp_path / "a.po", **dict.fromkeys(ids, "Guten Tag"))
    with pytest.raises(UserError, match="its ids are keys"):
        rows(path)
    named = ReadOptions(source_column="source")
    assert len(list(reader.read(str(path), named.pair, named))) == len(ids)


@pytest.mark.parametrize(
    "messages",
    [
        {"Save": "Speichern", "read-only": "schreibgeschützt", "e.g.": "z. B.", "_Open": "Ö_ffnen"},
        {"README.md": "LIESMICH.md", "example.com": "example.com"},
        {"Save_As": "Speichern _unter", "E_xit": "_Beenden", "Cu_t": "_Ausschneiden"},
        {"Yes/No": "Ja oder nein", "and/or": "und oder"},
        {"user_name": "Name", "page.title": "Titel", "Open the file": "Datei öffnen"},
    ],
)
def test_an_ordinary_catalogue_is_not_taken_for_keys(tmp_path, messages):
    assert len(rows(catalogue(tmp_path / "a.po", **messages))) == len(messages)


@pytest.mark.parametrize(("last", "level"), [("Dateien", None), ("Dateis", "warning")])
def test_a_surplus_form_is_reported_only_if_its_text_is_never_shown(tmp_path, last, level):
    forms = (f"%1$d {noun} von %2$s" for noun in ("Datei", "Dateien", last))
    first = rows(po(tmp_path / "a.po", plural(*forms)))[0]
    ((rule, reason),) = reasons([Segment(*first.values, rules=first.rules)])[0].items()
    assert level_of(rule, reason) == level
