import pytest

from mtqe import Estimate
from mtqe.scoring.flags import flagged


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
    assert flagged(Estimate(0.5), (source, translation)) == Estimate(0.5, tuple(flags.split()))
