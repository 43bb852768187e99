"""A synthetic English-German sample, so that everything runs with no download.

A small grammar writes software-manual sentences. Their "machine translations" are the German
side with random mistakes, and each label is the true HTER against the clean text.
"""

import inspect
from pathlib import Path
from random import Random
from typing import NamedTuple

from mtqe import caches
from mtqe.files import cache_home, fingerprint, sha256
from mtqe.texts.edits import changed, hter
from mtqe.texts.spans import as_tags


class _Noun(NamedTuple):
    english: str
    english_plural: str
    gender: str
    german: str
    german_plural: str


class _Verb(NamedTuple):
    english: str
    english_participle: str
    stem: str  # The German infinitive without its particle.
    particle: str
    participle: str

    @property
    def infinitive(self) -> str:
        return self.particle + self.stem

    @property
    def with_zu(self) -> str:
        return f"{self.particle}zu{self.stem}" if self.particle else f"zu {self.stem}"


def _rows(table: str) -> list[list[str]]:
    return [[cell.strip() for cell in row.split(",")] for row in table.split(";")]


_NOUNS = [
    _Noun(*row)
    for row in _rows("""
        file, files, f, Datei, Dateien; folder, folders, m, Ordner, Ordner;
        layer, layers, f, Ebene, Ebenen; image, images, n, Bild, Bilder;
        document, documents, n, Dokument, Dokumente; table, tables, f, Tabelle, Tabellen;
        column, columns, f, Spalte, Spalten; row, rows, f, Zeile, Zeilen;
        filter, filters, m, Filter, Filter; template, templates, f, Vorlage, Vorlagen;
        profile, profiles, n, Profil, Profile; account, accounts, n, Konto, Konten;
        message, messages, f, Nachricht, Nachrichten; comment, comments, m, Kommentar, Kommentare;
        report, reports, m, Bericht, Berichte; chart, charts, n, Diagramm, Diagramme;
        page, pages, f, Seite, Seiten; font, fonts, f, Schriftart, Schriftarten;
        bookmark, bookmarks, n, Lesezeichen, Lesezeichen; script, scripts, n, Skript, Skripte;
        entry, entries, m, Eintrag, Einträge; rule, rules, f, Regel, Regeln;
        password, passwords, n, Kennwort, Kennwörter; backup, backups, f, Sicherung, Sicherungen;
        attachment, attachments, m, Anhang, Anhänge; path, paths, m, Pfad, Pfade;
        certificate, certificates, n, Zertifikat, Zertifikate; task, tasks, f, Aufgabe, Aufgaben;
        draft, drafts, m, Entwurf, Entwürfe; package, packages, n, Paket, Pakete
    """)
]
_VERBS = [
    _Verb(*row)
    for row in _rows("""
        open, opened, öffnen, , geöffnet; close, closed, schließen, , geschlossen;
        save, saved, speichern, , gespeichert; delete, deleted, löschen, , gelöscht;
        copy, copied, kopieren, , kopiert; move, moved, verschieben, , verschoben;
        print, printed, drucken, , gedruckt; edit, edited, bearbeiten, , bearbeitet;
        export, exported, exportieren, , exportiert; import, imported, importieren, , importiert;
        lock, locked, sperren, , gesperrt; check, checked, prüfen, , geprüft;
        update, updated, aktualisieren, , aktualisiert; send, sent, senden, , gesendet;
        select, selected, wählen, aus, ausgewählt; add, added, fügen, hinzu, hinzugefügt;
        rename, renamed, benennen, um, umbenannt; hide, hidden, blenden, aus, ausgeblendet;
        show, shown, zeigen, an, angezeigt; upload, uploaded, laden, hoch, hochgeladen;
        reset, reset, setzen, zurück, zurückgesetzt; share, shared, geben, frei, freigegeben
    """)
]
# Each German adjective is a stem, to which an ending is added.
_ADJECTIVES = _rows("""
    new, neu; old, alt; current, aktuell; empty, leer; first, erst; last, letzt; next, nächst;
    active, aktiv; local, lokal; large, groß; small, klein; damaged, beschädigt;
    temporary, temporär; protected, geschützt; previous, vorherig; external, extern
""")
_PLACES = _rows("""
    in the sidebar, in der Seitenleiste; in the main window, im Hauptfenster;
    on the server, auf dem Server; in the editor, im Editor; in the preview, in der Vorschau;
    in the library, in der Bibliothek; on the desktop, auf dem Desktop; in the archive, im Archiv;
    in the browser, im Browser; on this device, auf diesem Gerät
""")
_TIMES = _rows("""
    automatically, automatisch; again, erneut; later, später; immediately, sofort;
    every day, täglich; manually, manuell; at startup, beim Start; permanently, dauerhaft
""")
_BUTTONS = _rows("""
    Apply, Anwenden; Cancel, Abbrechen; Next, Weiter; Back, Zurück; Finish, Fertig; Help, Hilfe;
    Settings, Einstellungen; Tools, Werkzeuge; View, Ansicht; Options, Optionen
""")

# {a} and {b} are objects, {s} a subject, {v} and {w} verbs, and {how} a place, a time or nothing.
_TEMPLATES = [
    ("{v.english} {a} {how}.", "{v.stem} Sie {a} {how} {v.particle}."),
    ("Do not {v.english} {a} {how}.", "{v.stem} Sie {a} nicht {how} {v.particle}."),
    ("You can {v.english} {a} {how}.", "Sie können {a} {how} {v.infinitive}."),
    ("Do you want to {v.english} {a} {how}?", "Möchten Sie {a} {how} {v.infinitive}?"),
    ("{s} {is} {v.english_participle} {how}.", "{s} {is} {how} {v.participle}."),
    (
        "{s} could not be {v.english_participle} {how}.",
        "{s} {could} nicht {how} {v.participle} werden.",
    ),
    (
        'To {v.english} {a} {how}, click "{button}".',
        "Um {a} {how} {v.with_zu}, klicken Sie auf „{button}“.",
    ),
    (
        "{v.english} {a} before you {w.english} {b} {how}.",
        "{v.stem} Sie {a} {v.particle}, bevor Sie {b} {how} {w.infinitive}.",
    ),
    (
        "If you {v.english} {a}, {s} {is} {w.english_participle} {how}.",
        "Wenn Sie {a} {v.infinitive}, {is} {s} {how} {w.participle}.",
    ),
    (
        "Press Ctrl+{key} to {v.english} {a} {how}.",
        "Drücken Sie Strg+{key}, um {a} {how} {v.with_zu}.",
    ),
    (
        "Error {number}: you may not {v.english} {a}.",
        "Fehler {number}: Sie dürfen {a} nicht {v.infinitive}.",
    ),
    (
        'Choose "{button}", and then {v.english} {a} {how}.',
        "Wählen Sie „{button}“ und {v.stem} Sie dann {a} {how} {v.particle}.",
    ),
    (
        "After {number} seconds, {s} {is} {v.english_participle}.",
        "Nach {number} Sekunden {is} {s} {v.participle}.",
    ),
]


def _noun_phrase(rng: Random, accusative: bool) -> tuple[str, str, bool]:
    """A random noun phrase in English and in German, and whether it is plural."""
    noun, plural = rng.choice(_NOUNS), rng.random() < 0.35
    if plural:
        count = str(rng.randint(2, 20))
        articles = [("the", "die", "en"), ("all", "alle", "en"), (count, count, "e")]
    elif accusative and noun.gender == "m":
        articles = [("the", "den", "en"), ("a", "einen", "en"), ("this", "diesen", "en")]
    else:
        the, a, ending, this = {
            "m": ("der", "ein", "er", "dieser"),
            "f": ("die", "eine", "e", "diese"),
            "n": ("das", "ein", "es", "dieses"),
        }[noun.gender]
        articles = [("the", the, "e"), ("a", a, ending), ("this", this, "e")]
    article, german_article, ending = rng.choice(articles)
    english = noun.english_plural if plural else noun.english
    german = noun.german_plural if plural else noun.german
    if rng.random() < 0.5:
        adjective, stem = rng.choice(_ADJECTIVES)
        english, german = f"{adjective} {english}", f"{stem}{ending} {german}"
    if article == "a" and english[0] in "aeiou":
        article = "an"
    return f"{article} {english}", f"{german_article} {german}", plural


def _tidy(text: str) -> str:
    text = " ".join(text.split()).replace(" .", ".").replace(" ,", ",").replace(" ?", "?")
    return text[0].upper() + text[1:]


def _sentence_pair(rng: Random) -> tuple[str, str]:
    *subject, plural = _noun_phrase(rng, accusative=False)
    by_language = {
        "a": _noun_phrase(rng, accusative=True),
        "b": _noun_phrase(rng, accusative=True),
        "s": subject,
        "is": ("are", "werden") if plural else ("is", "wird"),
        "could": ("could", "konnten" if plural else "konnte"),
        "how": rng.choice(rng.choice([_PLACES, _TIMES, [["", ""]]])),
        "button": rng.choice(_BUTTONS),
    }
    v, w = rng.sample(_VERBS, 2)
    shared = {"v": v, "w": w, "key": rng.choice("ACDEFKNOPRSTW"), "number": rng.randint(2, 99)}
    english, german = (
        _tidy(template.format(**shared, **{slot: both[side] for slot, both in by_language.items()}))
        for side, template in enumerate(rng.choice(_TEMPLATES))
    )
    return english, german


_WRONG_WORDS = [
    *(noun.german for noun in _NOUNS),
    *(verb.infinitive for verb in _VERBS),
    *("der", "die", "das", "den", "nicht", "und", "7", "42"),
]


def _mistranslated(source: str, translation: str, rng: Random) -> str:
    """Leave a quarter of translations alone, and make up to five mistakes in the others."""
    words = translation.split()
    for _ in range(rng.choice([0, 0, 1, 1, 2, 3, 4, 5])):
        i = rng.randrange(len(words))
        match rng.choice(["wrong", "wrong", "wrong", "drop", "repeat", "swap", "english", "cut"]):
            case "wrong":
                words[i] = rng.choice(_WRONG_WORDS)
            case "drop" if len(words) > 2:
                del words[i]
            case "repeat":
                words.insert(i, words[i])
            case "swap" if i:
                words[i - 1], words[i] = words[i], words[i - 1]
            case "english":
                words[i] = rng.choice(source.split())
            case "cut" if i > len(words) // 2:
                del words[i:]
    return " ".join(words)


SPLITS = {"parallel": 16_000, "train": 2_000, "dev": 300, "test": 300}


def generate(seed: int = 0) -> dict[str, dict[str, list[str]]]:
    """Generate each split's columns. No source occurs twice, within a split or across them."""
    rng = Random(seed)
    german: dict[str, str] = {}
    while len(german) < sum(SPLITS.values()):
        german.setdefault(*_sentence_pair(rng))
    english = list(german)
    rng.shuffle(english)
    splits = {}
    for split, size in SPLITS.items():
        sources, english = english[:size], english[size:]
        clean = [german[source] for source in sources]
        splits[split] = {"src": sources, "pe": clean}
        if split != "parallel":
            wrong = [_mistranslated(source, german[source], rng) for source in sources]
            labels = [f"{hter(mt, pe):.6f}" for mt, pe in zip(wrong, clean, strict=True)]
            tags = [as_tags(mt, changed(mt, pe)) for mt, pe in zip(wrong, clean, strict=True)]
            splits[split] |= {"mt": wrong, "hter": labels, "tags": tags}
    return splits


def _write(folder: Path) -> None:
    for split, columns in generate().items():
        for column, lines in columns.items():
            content = "".join(f"{line}\n" for line in lines)
            (folder / f"{split}.{column}").write_text(content, encoding="utf-8")


def version() -> str:
    """A hash of the code that makes the sample."""
    files = __file__, inspect.getfile(hter), inspect.getfile(as_tags)
    return fingerprint([sha256(Path(file)) for file in files])


def prefix(split: str) -> Path:
    """The prefix of a split's aligned files, which are written on first use."""
    return caches.built(cache_home() / f"sample-{version()}", _write) / split
