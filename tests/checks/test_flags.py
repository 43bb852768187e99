import os
import unicodedata
from pathlib import Path

import pytest

from mtqe.checks.flags import flags_of
from mtqe.data import reader
from mtqe.formats import text
from mtqe.formats.options import SOURCE, TRANSLATION
from mtqe.languages import Languages, languages_of


@pytest.mark.parametrize(
    ("source", "translation", "flags"),
    [
        ("Open the file.", "Öffnen Sie die Datei.", ""),
        ("Open 3 files.", " ", "empty"),
        ("Open the file.", "open the file .", "copied"),
        ("打开文件", "打开文件", "copied"),
        ("1,024.5", "1,024.5", ""),
        ("https://example.org/a?b=1", "https://example.org/a?b=1", ""),
        ("%s: <b>{name}</b>", "%s: <b>{name}</b>", ""),
        ("Open the file.", "Öffnen Sie die Datei Datei Datei Datei Datei.", "repeated"),
        ("Open the file.", "Öffnen Sie die Datei. Öffnen Sie die Datei.", "repeated"),
        ("Open the file.", "打开文件打开文件打开文件", "repeated"),
        ("No, no, no, no, no!", "Nein, nein, nein, nein, nein!", ""),
        ("Wait 15 minutes.", "Warten Sie 50 Minuten.", "numbers_differ"),
        ("Wait 15 minutes.", "Warten Sie Minuten.", "numbers_differ"),
        ("Wait 5 minutes.", "Warten Sie 6 Minuten.", "numbers_differ"),
        ("Take 1.5 mg.", "Nehmen Sie 15 mg.", "numbers_differ"),
        ("Take 0.05 mg.", "Nehmen Sie 0,5 mg.", "numbers_differ"),
        ("Pay 1,000.", "Zahlen Sie 1.000.000.", "numbers_differ"),
        ("Pay 10,000.", "Zahlen Sie 10.", "numbers_differ"),
        ("Wait 5 minutes.", "Warten Sie fünf Minuten.", ""),
        ("It costs 12,500.75 on 3/07.", "Am 7.3. kostet es 12 500,75.", ""),
        ("2.5 million in May", "5月有250万", ""),
        ("सन् १९९० मा", "In 1990", ""),
        ("Copy %s to %d", "Nach %2$d kopiere %1$s", ""),
        ("Copy %s to {folder}", "Kopiere %s nach {Ordner}", "placeholders_differ"),
        ("Copy %(name)s", "Kopiere", "placeholders_differ"),
        ('See <a href="x1">this</a>', 'Siehe <a href="x2">dies', "placeholders_differ"),
        ("A 50% share, if a < b", "Ein 50%iger Anteil, wenn a kleiner ist", ""),
    ],
)
def test_flags(source, translation, flags):
    assert flags_of((source, translation)) == tuple(flags.split())


CLOSED = "The old bridge was closed after the flood."


@pytest.mark.parametrize(
    ("pair", "source", "translation", "flags"),
    [
        ("en-de", CLOSED, "Die alte Brücke wurde nach der Flut gesperrt.", ""),
        ("en-de", CLOSED, "Старый мост закрыли после наводнения.", "wrong_language"),
        ("en-de", CLOSED, "De oude brug werd na de overstroming gesloten.", "wrong_language"),
        ("en-de", CLOSED, "After the flood, they shut the old bridge.", "wrong_language"),
        ("en-de", CLOSED, CLOSED, "copied"),
        ("ro-en", "Die alte Brücke wurde nach der Flut gesperrt.", CLOSED, "wrong_language"),
        ("en-de", "File", "Файл", "wrong_language"),
        ("en-de", "Layer name", "Layer-Name", "copied"),
        ("en-ru", "Use Unicode", "Unicode", ""),
        ("en-zh_Hant", CLOSED, "洪水過後，舊橋被封閉了。", ""),
        ("en-bs", CLOSED, "Stari most je zatvoren nakon poplave prošlog tjedna.", ""),
        ("en-nb", CLOSED, "Den gamle broen ble stengt etter flommen.", ""),
        ("en-hi_Latn", CLOSED, "Baadh ke baad purana pul band kar diya gaya.", ""),
        ("en-be@latin", CLOSED, "Stary most byŭ začynieny paśla pavodki.", ""),
        ("en-haw", CLOSED, "Ua pani ʻia ke alahaka kahiko.", ""),  # The identifier lacks it.
        ("fr-de", "Déjà vu", unicodedata.normalize("NFD", "Déjà vu"), "copied"),
    ],
)
def test_languages(pair, source, translation, flags):
    assert flags_of((source, translation), languages_of(pair)) == (*flags.split(),)


@pytest.mark.real_data
def test_right_translations_are_seldom_taken_for_another_language():
    """A sample of the rows. `benchmarks/flag_rates.py` reads them all."""
    data, pairs = Path(os.environ["MTQE_DATA"]), []
    for path in sorted(data.glob("godot/editor/*.po.gz"))[::3]:
        rows = list(reader.read(str(path), [SOURCE, TRANSLATION]))[::10]
        pairs += [(row.values, Languages("en", row.target_language)) for row in rows]
    (sources,) = data.glob("ntrex/*/*src.eng*")
    for path in data.glob("ntrex/*/*-ref.*"):
        languages = Languages("en", path.name.split(".")[1])
        pairs += [(pair, languages) for pair in list(text.aligned([sources, path]))[::20]]
    raised = ["wrong_language" in flags_of(*pair) for pair in pairs]
    assert len(raised) > 5000
    assert sum(raised) <= 0.005 * len(raised)
