"""Parallel corpora, in the formats that localisation teams keep them in."""

import gzip
import json

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pydantic import ValidationError

from mtqe.datasets import reader
from mtqe.datasets.reader import Corpus
from mtqe.errors import UserError
from mtqe.formats.options import DEFAULT_OPTIONS

TEXTS = {"en": "Size", "de": "Größe", "fr": "Taille"}
PAIR = ["Size", "Größe"]
TMX = '<tmx><header srclang="en"/><body><tu>{}</tu></body></tmx>'.format(
    "".join(f'<tuv xml:lang="{tag}"><seg>{text}</seg></tuv>' for tag, text in TEXTS.items())
)
PO = """\
msgid ""
msgstr "Content-Type: text/plain; charset={charset}\\n"

msgid "Size"
msgstr "Größe"

#, c-format, fuzzy
msgid "Open"
msgstr "Schließen"

msgid "Save"
msgstr ""

#~ msgid "Old"
#~ msgstr "Alt"
"""


@pytest.fixture
def corpus(tmp_path):
    def written(name, content, saved_as="utf-8", **settings):
        content = content.encode(saved_as)
        (tmp_path / name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
        return Corpus(data=str(tmp_path / name), **settings)

    return written


def unit(state="", attributes=""):
    state = state and f'state="{state}"'
    sides = f"<source>Size</source><target {state}>Größe</target>"
    return f"<trans-unit {attributes}>{sides}</trans-unit>"


def xliff(**units):
    files = (
        f'<file source-language="en-US" target-language="{tag}"><body>{body}</body></file>'
        for tag, body in units.items()
    )
    return f"<xliff>{''.join(files)}</xliff>"


@pytest.mark.parametrize("name", ["a.tmx", "a.tmx.gz"])
def test_each_pair_of_a_tmx_is_its_own_corpus(corpus, name):
    german, french = (corpus(name, TMX, lang_pair=pair) for pair in ("en-de", "fr-en"))
    assert list(german.pairs()) == [PAIR]
    assert list(french.pairs()) == [["Taille", "Size"]]
    assert str(german) == f"{german.data} (en-de)"
    assert str(corpus(name, TMX)) == german.data


@pytest.mark.parametrize("name", ["de.po", "de.po.gz"])
def test_fuzzy_and_obsolete_messages_are_left_out(corpus, name):
    assert list(corpus(name, PO.format(charset="UTF-8")).pairs()) == [PAIR, ["Save", ""]]


def test_a_declared_charset_counts_in_a_stored_recipe_unless_an_encoding_is_given(corpus):
    declared = corpus("a.po", PO.format(charset="ISO-8859-1"), "latin-1")
    assert next(Corpus.from_stored(declared.model_dump(mode="json")).pairs()) == PAIR
    mislabelled = corpus("b.po", PO.format(charset="UTF-8"), "cp1252", encoding="cp1252")
    assert next(mislabelled.pairs()) == PAIR


@pytest.mark.parametrize("state", ["", "translated", "signed-off", "final", "x-checked"])
def test_finished_xliff_units_are_kept(corpus, state):
    assert list(corpus("a.xlf.gz", xliff(de=unit(state))).pairs()) == [PAIR]


@pytest.mark.parametrize(
    "body",
    [
        *map(unit, ["new", "needs-translation", "needs-adaptation", "needs-l10n"]),
        *(unit(f"needs-review-{kind}") for kind in ("translation", "adaptation", "l10n")),
        unit(attributes='translate="no"'),
        f'<group translate="no">{unit("final")}</group>',
    ],
)
def test_unfinished_xliff_units_are_scored_but_not_learnt_from(corpus, body):
    job = corpus("a.xlf", xliff(de=body))
    assert list(job.pairs()) == []
    assert [row.values for row in reader.read(job.data, DEFAULT_OPTIONS.pair)] == [PAIR]


def test_only_a_stated_initial_counts_in_xliff_2(corpus):
    states = ["", 'state="initial"', 'state="reviewed"']
    segments = "".join(
        f"<segment {state}><source>{n}</source><target>x</target></segment>"
        for n, state in enumerate(states)
    )
    job = corpus("a.xlf", f'<xliff version="2.0"><file><unit>{segments}</unit></file></xliff>')
    assert [source for source, _ in job.pairs()] == ["0", "2"]


def test_drafts_and_rejected_segments_of_trados_are_left_out(corpus):
    states = ["Draft", "Translated", "RejectedTranslation", "ApprovedSignOff"]
    marks = "".join(f'<mrk mtype="seg" mid="{n}">{state}</mrk>' for n, state in enumerate(states))
    definitions = "".join(f'<seg id="{n}" conf="{state}"/>' for n, state in enumerate(states))
    body = (
        f"<trans-unit><source/><seg-source>{marks}</seg-source><target>{marks}</target>"
        f'<seg-defs xmlns="http://sdl.com/FileTypes/SdlXliff/1.0">{definitions}</seg-defs>'
        "</trans-unit>"
    )
    kept = [source for source, _ in corpus("a.sdlxliff", xliff(de=body)).pairs()]
    assert kept == ["Translated", "ApprovedSignOff"]


def test_a_pair_is_chosen_from_an_xliff_with_several(corpus):
    both = xliff(de=unit(), fr=unit().replace("Größe", "Taille"))
    assert list(corpus("a.xlf", both, lang_pair="en-de").pairs()) == [PAIR]
    with pytest.raises(UserError, match="has no en-it, only en-de, en-fr"):
        list(corpus("a.xlf", both, lang_pair="en-it").pairs())


@pytest.mark.parametrize("settings", [{"lang_pair": "en-de"}, {"columns": ("en", "de")}])
def test_a_nested_translation_is_a_corpus(corpus, tmp_path, settings):
    row = {"translation": TEXTS}
    pq.write_table(pa.Table.from_pylist([row]), tmp_path / "a.parquet")
    assert list(Corpus(data=str(tmp_path / "a.parquet"), **settings).pairs()) == [PAIR]
    assert list(corpus("a.jsonl", json.dumps(row), **settings).pairs()) == [PAIR]


def test_aligned_files_take_an_encoding_and_state_their_pair(corpus):
    source, target = (corpus(tag, TEXTS[tag], "cp1252").data for tag in ("en", "de"))
    aligned = Corpus(source=source, target=target, lang_pair="en-de", encoding="cp1252")
    assert list(aligned.pairs()) == [PAIR]
    assert aligned.options.languages == ("en", "de")


def test_a_sheet_is_chosen(tmp_path):
    book = openpyxl.Workbook()
    for tag in ("de", "fr"):
        sheet = book.create_sheet(tag)
        sheet.append(["source", "target"])
        sheet.append(["Size", TEXTS[tag]])
    book.save(path := str(tmp_path / "a.xlsx"))
    assert list(Corpus(data=path, sheet="de").pairs()) == [PAIR]
    assert str(Corpus(data=path, sheet="de")) != str(Corpus(data=path, sheet="fr"))
    with pytest.raises(UserError, match="Choose one with `sheet`"):
        list(Corpus(data=path).pairs())


@pytest.mark.parametrize(
    ("name", "content", "setting"),
    [
        ("a.tmx", TMX, "lang_pair"),
        ("a.jsonl", json.dumps({"translation": TEXTS}), "lang_pair"),
        ("a.jsonl", json.dumps(TEXTS), "columns"),
        ("a.tsv", "de\ten\nJa\tYes\n", "columns"),
        ("a.tsv", "src\ttgt\nSize\tGröße\n", "encoding"),
    ],
)
def test_errors_advise_settings_and_no_flags(corpus, name, content, setting):
    with pytest.raises(UserError, match=f"`{setting}") as error:
        list(corpus(name, content, "utf-8" if name == "a.tmx" else "cp1252").pairs())
    assert " --" not in str(error.value)


@pytest.mark.parametrize(
    "settings", [{"lang_pair": "de"}, {"lang_pair": "pt-BR"}, {"encoding": "klingon"}]
)
def test_a_wrong_setting_is_refused(settings):
    with pytest.raises(ValidationError, match=r"is not (a language pair|an encoding)"):
        Corpus(data="a.tmx", **settings)


def test_a_corpus_that_an_earlier_release_stored_loads():
    stored = {"data": "a.tsv", "columns": None, "source": None, "target": None}
    assert Corpus.from_stored(stored) == Corpus(data="a.tsv")
    assert Corpus.from_stored(stored).options.changed == {}
