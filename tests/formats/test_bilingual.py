"""XLIFF, TMX and PO."""

import os
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest

from mtqe import UserError
from mtqe.datasets import reader
from mtqe.formats import xml_units
from mtqe.formats.options import Column, ReadOptions
from tests.support import numbers

XLIFF_1 = """<?xml version="1.0"?>
<xliff version="1.2" xmlns="urn:oasis:names:tc:xliff:document:1.2">
<file original="app" source-language="en" target-language="de"><body><group>
  <trans-unit id="a"><source>Open <bpt id="1">&lt;b></bpt>it<ept id="1">&lt;/b></ept>
      now</source><target><![CDATA[Öffnen & ]]><g id="2">los</g></target><note>Hi</note>
  </trans-unit>
  <trans-unit id="b"><source>Close</source>
    <alt-trans><source>Closed</source><target>Geschlossen</target></alt-trans></trans-unit>
  <trans-unit id="c" translate="no"><source><x id="3"/></source></trans-unit>
  <trans-unit id="d"><source>One. Two.</source>
    <seg-source><mrk mtype="seg" mid="1">One.</mrk> <mrk mtype="seg" mid="2">Two.</mrk></seg-source>
    <target><mrk mtype="seg" mid="1"><mrk mtype="x-sdl-deleted">Ein</mrk>Eins.</mrk>
      <mrk mtype="seg" mid="2"/></target></trans-unit><trans-unit id="e"><source>a</source><target/>
  </trans-unit>
</group></body></file></xliff>"""
XLIFF_2 = """<x:xliff xmlns:x="urn:oasis:names:tc:xliff:document:2.0" xmlns:m="urn:matches"
  version="2.0" srcLang="en" trgLang="de"><x:file id="f">
  <x:unit id="a"><m:matches><m:match><x:source>No</x:source><x:target>Nein</x:target></m:match>
    </m:matches><x:originalData><x:data id="d">&lt;br/></x:data></x:originalData>
    <x:segment id="1"><x:source>Yes<x:ph id="1" subType="xlf:lb"/>sir</x:source></x:segment>
    <x:ignorable><x:source> </x:source></x:ignorable>
    <x:segment id="2"><x:source><x:pc id="2">Go</x:pc></x:source>
      <x:target>Los</x:target></x:segment>
  </x:unit>
  <x:unit id="b"><x:notes><x:note>Hi</x:note></x:notes>
    <x:segment><x:source>Up</x:source><x:target>Auf</x:target></x:segment></x:unit>
</x:file></x:xliff>"""
TMX = """<!DOCTYPE tmx SYSTEM "tmx14.dtd"><tmx version="1.4"><header srclang="en"/><body>
<tu tuid="a"><prop type="hter">0.5</prop><tuv xml:lang="de-DE"><seg>Größe<ph>{1}</ph></seg></tuv>
  <tuv xml:lang="EN-US"><seg><hi>Size</hi></seg></tuv></tu>
<tu><prop type="hter">1</prop><tuv xml:lang="EN-US"><seg>Alone</seg></tuv></tu>
</body></tmx>"""
THREE = TMX.replace("Alone</seg></tuv>", 'Alone</seg></tuv><tuv lang="de-CH"><seg>Eis</seg></tuv>')
PO = r"""msgid ""
msgstr "Language: pl\n"

#: main.c:1
#, fuzzy
#| msgid "Earlier"
msgctxt "menu"
msgid ""
"Say \"hi\"\n"
"again"
msgstr "Cześć\\n"
msgid "%d file"
msgid_plural "%d files"
msgstr[0] "%d plik"
msgstr[1] "%d pliki"
msgstr[2] ""

#, fuzzy
#~ msgid "Gone"
#~ msgstr "Poszło"

msgid "Last"
msgstr "Ostatni"
"""
EXPECTED = {
    "a.sdlxliff": (
        XLIFF_1,
        [
            ["Open it now", "Öffnen & los"],
            ["Close", ""],
            ["One.", "Eins."],
            ["Two.", ""],
            ["a", ""],
        ],
    ),
    "a.xlf": (XLIFF_2, [["Yes sir", ""], ["Go", "Los"], ["Up", "Auf"]]),
    "a.tmx": (TMX, [["Size", "Größe"], ["Alone", ""]]),
    "a.po": (
        PO,
        [
            ['Say "hi"\nagain', "Cześć\\n"],
            ["%d file", "%d plik"],
            ["%d files", "%d pliki"],
            ["%d files", ""],
            ["Last", "Ostatni"],
        ],
    ),
}


def pieces(path, content=None, **settings):
    if content is not None:
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    how = ReadOptions(**settings)
    return list(reader.open_file(path, how.pair, how)[1])


def values(found):
    return [row.values for row in reader.rows_of(found)]


def joined(parts):
    return b"".join(part.encode() if isinstance(part, str) else part for part in parts)


def noted(found, note):
    return joined(
        p.with_notes([note] * len(p.rows), [False] * len(p.rows)) if p.rows else p.raw
        for p in found
    )


@pytest.mark.parametrize("block", [7, 2**16])
@pytest.mark.parametrize("saved", ["utf-8", "windows", "utf-16"])
@pytest.mark.parametrize("name", EXPECTED)
def test_rows_are_read_and_notes_change_nothing_else(tmp_path, monkeypatch, name, saved, block):
    monkeypatch.setattr(xml_units, "_BLOCK", block)
    (content, expected), path = EXPECTED[name], tmp_path / name
    if saved == "windows":
        content = "\ufeff" + content.replace("\n", "\r\n")
    encoding = "utf-16" if saved == "utf-16" and name != "a.po" else "utf-8"
    found = pieces(path, content.encode(encoding))
    assert values(found) == expected
    assert joined(piece.raw for piece in found) == path.read_bytes()

    first = noted(found, "score 0.25 (<&ü)")
    again = noted(pieces(path, first), "score 0.75")
    assert again == noted(found, "score 0.75")
    assert values(pieces(path, again)) == expected
    assert numbers(str(path), Column.named("score")) == [0.75] * len(expected)
    ours = r"(<x:notes>)?(<(x:)?note[^>]*>mtqe: [^<]*</(x:)?note>)+(?(1)</x:notes>)|# mtqe: .*\n"
    assert re.sub(ours, "", first.decode(encoding)) == content


def test_notes_go_where_the_schemas_allow_them(tmp_path):
    def order(name, tag):
        root = ElementTree.fromstring(noted(pieces(tmp_path / name, EXPECTED[name][0]), "n"))
        return " ".join(child.tag.split("}")[-1] for child in root.find(f".//{{*}}{tag}"))

    assert order("a.sdlxliff", "trans-unit") == "source target note note"
    assert order("a.xlf", "unit") == "matches notes originalData segment ignorable segment"
    assert order("a.tmx", "tu") == "prop note tuv tuv"


def test_ids_and_differing_codes_are_kept(tmp_path):
    rows = list(reader.rows_of(pieces(tmp_path / "a.xlf", XLIFF_1)))
    assert [row.cells["id"] + row.cells["segment"] for row in rows] == ["a", "b", "d1", "d2", "e"]
    assert [row.rules.is_unfinished for row in rows] == [False, True, False, False, False]
    assert not any(any(row.rules.codes) for row in rows[1:])
    bold = '<bpt id="1"><b></bpt>', '<ept id="1"></b></ept>'
    assert rows[0].rules.codes == (
        ((5, bold[0]), (7, bold[1])),
        ((9, '<g id="2">'), (12, "</g>")),
        bold,
        ('<g id="2">',),
    )
    rows = list(reader.rows_of(pieces(tmp_path / "a.po", PO)))
    assert [row.cells["context"] + row.cells["state"] for row in rows] == ["menufuzzy", *[""] * 4]


@pytest.mark.parametrize(
    ("source", "text", "offsets"),
    [
        (' <x id="1"/> a <x id="2"/>\n b <x id="3"/> ', "a b", [0, 2, 3]),
        ('a&amp;<x id="1" equiv-text="%s"/>b', "a&%sb", [2]),
        ("{1&gt;a&lt;1} b {2}", "a b ", [0, 1, 4]),
    ],
)
def test_codes_keep_their_places_when_white_space_is_collapsed(tmp_path, source, text, offsets):
    content = f"""<xliff xmlns:m="http://www.memsource.com/mxlf/2.0" m:version="2"><file><body>
    <trans-unit id="a"><source>{source}</source><target>c</target></trans-unit>
    </body></file></xliff>"""
    (row,) = reader.rows_of(pieces(tmp_path / "a.xlf", content))
    codes = row.rules.codes
    assert (row.source, [code.offset for code in codes.source]) == (text, offsets)
    assert codes.lost == tuple(code.spelling for code in codes.source)


def test_a_lost_code_of_tmx_is_told_from_those_that_are_kept(tmp_path):
    content = TMX.replace("<hi>Size</hi>", "<ph>{1}</ph>Size<ph>{2}</ph>")
    assert next(reader.rows_of(pieces(tmp_path / "a.tmx", content))).rules.codes.lost == (
        "<ph>{2}</ph>",
    )


def test_po_rows_have_the_languages_of_the_header(tmp_path):
    content = PO.replace("Language: pl", r"Language: sr@latin\nX-Source-Language: en_US")
    rows = reader.rows_of(pieces(tmp_path / "a.po", content))
    assert {row.languages for row in rows} == {("en_US", "sr@latin")}


def test_units_of_another_pair_are_not_rows(tmp_path):
    french = (
        '<tu><tuv xml:lang="EN-US"><seg>a</seg></tuv><tuv xml:lang="fr"><seg>b</seg></tuv></tu>'
    )
    found = pieces(tmp_path / "a.tmx", TMX.replace("<body>", f"<body>{french}"), lang_pair="en-de")
    assert values(found) == [["Size", "Größe"], ["Alone", ""]]


@pytest.mark.parametrize(
    ("escaped", "text"),
    [(r"\303\226ffnen \x41", "Öffnen A"), ('\\303"\n"\\226', "Ö"), (r"C:\dir\\101", r"C:\dir\101")],
)
def test_escapes_in_po(tmp_path, escaped, text):
    assert values(pieces(tmp_path / "a.po", f'msgid "a"\nmsgstr "{escaped}"')) == [["a", text]]


def declaring(name, encoding, text):
    if name == "a.po":
        header = f'msgid ""\nmsgstr ""\n"Content-Type: text/plain; charset={encoding}\\n"\n\n'
        return f'# A translator\n{header}msgid "Size"\nmsgstr "{text}"\n'
    return f'<?xml version="1.0" encoding="{encoding}"?>\n' + TMX.replace("Größe", text)


@pytest.mark.parametrize("name", ["a.po", "a.tmx"])
@pytest.mark.parametrize(
    ("encoding", "text"), [("ISO-8859-1", "Größe"), ("Shift_JIS", "表示"), ("UTF-16", "Größe")]
)
def test_a_file_is_read_and_written_in_the_encoding_that_it_declares(
    tmp_path, monkeypatch, name, encoding, text
):
    monkeypatch.setattr(xml_units, "_BLOCK", 1)
    content = declaring(name, encoding, text).encode(encoding)
    found = pieces(tmp_path / name, content)
    assert values(found)[0] == ["Size", text]
    assert joined(piece.raw for piece in found) == content
    assert values(pieces(tmp_path / name, noted(found, text)))[0] == ["Size", text]


@pytest.mark.parametrize(
    ("declared", "flags"), [("CHARSET", {}), ("ASCII", {}), ("latin1", {"encoding": "utf-8"})]
)
def test_a_po_header_may_be_wrong_about_utf8(tmp_path, declared, flags):
    found = pieces(tmp_path / "a.po", declaring("a.po", declared, "Größe"), **flags)
    assert values(found) == [["Size", "Größe"]]


def test_po_may_end_its_lines_with_cr(tmp_path):
    found = pieces(tmp_path / "a.po", PO.replace("\n", "\r"))
    assert values(pieces(tmp_path / "a.po", noted(found, "n"))) == EXPECTED["a.po"][1]


@pytest.mark.parametrize(
    ("content", "old", "new", "text"),
    [
        (XLIFF_1, ">Close<", '>Ctrl<x id="1" equiv-text="+"/>C<', "Ctrl+C"),
        (XLIFF_1, ">Close<", '><x id="1" equiv-text="&lt;b>"/>Go<', "Go"),
        (XLIFF_1, ">Close<", '>Go<x id="1" equiv-text="{{ user?.name }}"/><', "Go"),
        (XLIFF_2, ">Up<", '>a<x:cp hex="0001"/>b<x:ph id="1" equiv=" "/>c<', "a\x01b c"),
        (XLIFF_2, ">Up<", '><x:pc id="1" equivStart="(" equivEnd=")">a</x:pc><', "(a)"),
    ],
    ids=["equiv-text", "markup", "template", "cp", "pc"],
)
def test_a_code_gives_the_text_that_it_stands_for(tmp_path, content, old, new, text):
    assert text in [row[0] for row in values(pieces(tmp_path / "a.xlf", content.replace(old, new)))]


def test_a_targets_code_stands_for_what_the_sources_does(tmp_path):
    content = XLIFF_2.replace(">Up<", '>a<x:ph id="1" equiv="-"/>b<')
    content = content.replace(">Auf<", '>c<x:ph id="1"/>d<')
    assert values(pieces(tmp_path / "a.xlf", content))[-1] == ["a-b", "c-d"]


def test_a_tmx_property_can_be_a_label(tmp_path):
    (tmp_path / "a.tmx").write_text(TMX, encoding="utf-8")
    assert numbers(str(tmp_path / "a.tmx"), Column.named("hter")) == [0.5, 1]


@pytest.mark.parametrize("pair", ["de_CH-en", "de-CH-en", "de-ch-en-us"])
def test_a_language_pair_chooses_among_several(tmp_path, pair):
    found = pieces(tmp_path / "a.tmx", THREE, lang_pair=pair)
    assert values(found) == [["Eis", "Alone"]]


@pytest.mark.parametrize(
    ("name", "content", "pair", "message"),
    [
        ("a.tmx", THREE, None, "more than two languages.*de-CH.*--lang-pair"),
        ("a.tmx", THREE, "en-de", "several variants of 'de'"),
        ("a.tmx", TMX, "en-fr", "has no 'fr'"),
        ("a.tmx", TMX, "english", "not a language pair"),
        ("a.tmx", TMX.replace('"en"', '"*all*"'), None, "which language is the source"),
        ("a.tmx", TMX.replace("<tu>", '<tu srclang="de">'), None, "both directions"),
        ("a.tmx", XLIFF_1, None, "begins with <xliff>"),
        ("a.tmx", TMX.replace("Alone", "&nbsp;"), None, "line 4 has the XML entity 'nbsp'"),
        ("a.xlf", '<!DOCTYPE xliff [<!ENTITY a "aa">]><xliff/>', None, "entity 'a'"),
        ("a.xlf", '<!DOCTYPE xliff [<!ENTITY a SYSTEM "a.xlf">]><xliff/>', None, "entity 'a'"),
        ("a.xlf", "<xliff>" + "<g>" * 1000, None, "nested more than 100"),
        ("a.xlf", XLIFF_1[:-20], None, "not well-formed"),
        ("a.xlf", XLIFF_1.encode("cp1252"), None, "not in the encoding"),
        ("a.xlf", XLIFF_2.replace("Up", '<x:cp hex="D800"/>'), None, "line 11 has a <cp>"),
        ("a.tmx", declaring("a.tmx", "klingon", "a"), None, "unknown encoding 'klingon'"),
        ("a.po", declaring("a.po", "klingon", "a"), None, "unknown encoding 'klingon'"),
        ("a.po", 'msgid "a"\nmsgstr "\\326"', None, "escaped bytes that are not UTF-8"),
        ("a.po", 'msgid "a"b"\nmsgstr ""', None, "line 1 is not valid PO"),
        ("a.po", 'msgid "a"\nmsgstr ""\n\nmsgid "b"', None, "line 4 begins an entry that lacks"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_a_bad_or_ambiguous_file_is_refused(tmp_path, name, content, pair, message):
    with pytest.raises(UserError, match=message):
        pieces(tmp_path / name, content, lang_pair=pair)


def test_a_unit_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(xml_units, "LARGEST_UNIT", 1000)
    with pytest.raises(UserError, match="over 1,000 bytes"):
        pieces(tmp_path / "a.tmx", TMX.replace("Alone", "a" * 200_000))


@pytest.mark.real_data
def test_other_tools_files_have_their_true_numbers_of_rows():
    paths = sorted(Path(os.environ["MTQE_DATA"], "formats").iterdir())
    assert paths
    for path in paths:
        found = pieces(path, lang_pair="en_US-fr" if path.name.startswith("en-US_") else None)
        if path.suffix == ".po":
            true = len(re.findall(rb"^msgstr", path.read_bytes(), re.MULTILINE)) - 1
        else:
            tags = [element.tag.split("}")[-1] for element in ElementTree.parse(path).iter()]
            true = sum(map(tags.count, ["tu", "trans-unit", "segment"]))
        assert len(values(found)) == true, path
        assert joined(piece.raw for piece in found) == path.read_bytes()
