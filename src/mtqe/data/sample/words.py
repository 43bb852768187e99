"""The sample's dictionary."""

from typing import NamedTuple


class Noun(NamedTuple):
    english: str
    english_plural: str
    gender: str
    german: str
    german_plural: str


class Verb(NamedTuple):
    english: str
    english_participle: str
    stem: str  # The German infinitive less its particle.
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


THINGS = [
    Noun(*row)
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
VERBS = [
    Verb(*row)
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
# The German is the stem, before its ending.
ADJECTIVES = _rows("""
    new, neu; old, alt; current, aktuell; empty, leer; first, erst; last, letzt; next, nächst;
    active, aktiv; local, lokal; large, groß; small, klein; damaged, beschädigt;
    temporary, temporär; protected, geschützt; previous, vorherig; external, extern
""")
PLACES = _rows("""
    in the sidebar, in der Seitenleiste; in the main window, im Hauptfenster;
    on the server, auf dem Server; in the editor, im Editor; in the preview, in der Vorschau;
    in the library, in der Bibliothek; on the desktop, auf dem Desktop; in the archive, im Archiv;
    in the browser, im Browser; on this device, auf diesem Gerät
""")
TIMES = _rows("""
    automatically, automatisch; again, erneut; later, später; immediately, sofort;
    every day, täglich; manually, manuell; at startup, beim Start; permanently, dauerhaft
""")
BUTTONS = _rows("""
    Apply, Anwenden; Cancel, Abbrechen; Next, Weiter; Back, Zurück; Finish, Fertig; Help, Hilfe;
    Settings, Einstellungen; Tools, Werkzeuge; View, Ansicht; Options, Optionen
""")
