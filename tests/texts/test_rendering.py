import pytest
from hypothesis import given
from hypothesis import strategies as st

from mtqe.texts.parts import sentence_parts
from mtqe.texts.spans import Span


def read(source, translation):
    return [f"{one.text} = {other.text}" for one, other in sentence_parts(source, translation)]


@pytest.mark.parametrize(
    ("source", "translation", "expected"),
    [
        ("<b>S</b>ave<br/>all", "<b>A</b>lle <br> sichern", "Save all = Alle sichern"),
        ("[url=a.org]Help[/url]", "[url=a.org]Hilfe[/url]", "Help = Hilfe"),
        ("Q &amp; A &#x21;", "F &amp; A&nbsp;!", "Q & A ! = F & A\xa0!"),
        ("See [the **guide**](a_b.md)", "Siehe [`Hilfe`](a_b.md)", "See the guide = Siehe Hilfe"),
        ("## Do *not* go", "## 请**不要**走", "Do not go = 请不要走"),
        ("Save &As", "Speichern &unter", "Save As = Speichern unter"),
        ("E&xit", "終了(&X)", "Exit = 終了"),
        ("_Open", "Ö_ffnen", "Open = Öffnen"),
        ("Open\\nfile", "Datei\\nöffnen", "Open file = Datei öffnen"),
        ("%s has %d files", "%2$d Dateien hat %1$s", "Anna has 5 files = 5 Dateien hat Anna"),
        ("Move {a} to {b}", "{b} nach {a}", "Move Anna to Tom = Tom nach Anna"),
        ("{} or {}", "{1} oder {0}", "Anna or Tom = Tom oder Anna"),
        ("%1 of %2 items", "Von %2: %1", "Anna of 5 items = Von 5: Anna"),
        (
            "Hi {{ user }} ({{count}})",
            "Hallo {{user}} ({{ count }})",
            "Hi Anna (5) = Hallo Anna (5)",
        ),
        ("%(n)d%% done", "%(n)d %% fertig", "5% done = 5 % fertig"),
        ("Volume: {level}%", "Ses: %{level}", "Volume: 5% = Ses: %5"),
        ("1 second", "%s seconde", "1 second = 1 seconde"),
        ("%d file", "Eine Datei", "1 file = Eine Datei"),
    ],
)
def test_markup_is_read_as_a_person_reads_it(source, translation, expected):
    assert read(source, translation) == [expected]


@pytest.mark.parametrize(
    ("source", "translation"),
    [
        ("If a < b and c > d", "Wenn a < b und c > d"),
        ("50% of them, 100% sure", "50%ig, 100 % sicher"),
        ("Sales grew by 3%", "Satışlar %3 arttı"),
        ("AT&T; R&D & more", "AT&T; F&E & mehr"),
        ("Call _ready or get_node", "Rufe _ready auf"),
        ("2*3*4, *.txt, *.md, f**k s**t", "2 * 3 * 4"),
        ("It costs $5 in $USD {laughs}", "Es kostet 5 $ in $USD {lacht}"),
        ("Open C:\\new [sic] <Untitled>", "Öffne C:\\new [sic] <Unbenannt>"),
        ("See a.org/?a=1&b=2", "Siehe a.org/?a=1&b=3"),
        ("Some text", "<b></b>"),
    ],
)
def test_prose_stays_as_it_is(source, translation):
    assert read(source, translation) == [f"{source} = {translation}"]


def test_block_tags_end_sentences():
    found = read("<h1>Help</h1><p>Ask us.</p>", "<h1>Hilfe</h1><p>Frag uns.</p>")
    assert found == ["Help = Hilfe", "Ask us. = Frag uns."]


def test_each_plural_form_is_read_beside_the_matching_one():
    source = "Done. {user} has {n, plural, =1 {a file} other {# files}}."
    translation = "Готово. {user}: {n, plural, one {# файл} few {{n} файла} other {# файлов}}."
    assert read(source, translation) == [
        "Done. = Готово.",
        "Anna has a file. = Anna: 1 файл.",
        "Anna has 3 files. = Anna: 3 файла.",
        "Anna has 100 files. = Anna: 100 файлов.",
    ]
    wrong_word = sentence_parts(source, translation)[2].translation.to_original(Span(8, 13))
    assert wrong_word == (translation.index("файла"), translation.index("файла") + 5)


def test_nested_choices_and_a_translation_without_any():
    source = "{g, select, f {She has {n, plural, one {one} other {#}}} other {They''re here}}"
    translation = "{g, select, f {Sie hat {n, plural, one {eins} other {#}}} other {Sie sind da}}"
    assert read(source, translation) == [
        "She has one = Sie hat eins",
        "She has 100 = Sie hat 100",
        "They're here = Sie sind da",
    ]
    assert read("{n, plural, one {# day} other {# days}}", "{n}日") == ["100 days = 100日"]


def test_a_message_with_very_many_forms_is_read_once_and_whole():
    message = "{c, select, " + " ".join(f"c{n} {{land number {n}}}" for n in range(200)) + "}"
    assert read(message, message) == [f"{message} = {message}"]


PIECES = ["a", "B. ", " ", "<b>", "</b>", "<p>", "%s", "%d", "{n}", "&amp;", "&", "_", "**", "`"]
PIECES += ["[", "](x)", "\\n", "{n, plural, one {# a} other {", "}}", "#", "'", "{", "}"]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=12).map("".join)


@given(TEXTS, TEXTS)
def test_every_character_that_is_read_has_a_place_in_the_original(source, translation):
    for part in sentence_parts(source, translation):
        for text, excerpt in zip((source, translation), part, strict=True):
            assert excerpt.text.strip() or not text.strip()
            for at in range(len(excerpt.text)):
                original = excerpt.to_original(Span(at, at + 1))
                assert 0 <= original.start < original.end <= len(text)
                back = excerpt.from_original(original)
                assert back.start <= at < back.end
