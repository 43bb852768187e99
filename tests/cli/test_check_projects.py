"""The commands take a project's resource files as they are."""

import re
from pathlib import Path

import pytest

from mtqe.datasets.reader import Corpus
from mtqe.formats.options import ReadOptions
from mtqe.gate.listing import Listing
from tests.support import write_files

STRINGS = '<resources>\n<string name="hi">{}</string></resources>'
FILES = {
    "locales/en.json": '{"hi": "Hello {{name}}", "bye": "Goodbye"}',
    "locales/de.json": '{"bye": "Tschüss",\n"hi": "Hallo"}',
    "res/values/strings.xml": STRINGS.format("Hello %1$s"),
    "res/values-de/strings.xml": STRINGS.format("Hallo"),
    "res/values-fr/strings.xml": STRINGS.format("Bonjour %1$s"),
    "po/en.po": 'msgid "cart.hi"\nmsgstr "Hello {name}"',
    "po/de.po": '\nmsgid "cart.hi"\nmsgstr "Hallo"',
}
OTHERS = {
    "package.json": '{"name": "a"}',
    "tsconfig.json": '{"a": "b"}',
    "tsconfig.es.json": '{"a": "c"}',
    "my-app.json": "{}",
    "ci/test.yml": "on: push",
    "application.properties": "a=1",
    "application-it.properties": "a=2",
    "mail.ftl": "<#if a>${a}</#if>",
    "mail_de.ftl": "<#if a>${a}</#if>",
    "Form.resx": "<root/>",
    "src/main.ts": "export {}",
    "locales/languages.json": '{"de": {"name": "Deutsch"}}',
    "res/layout/main.xml": "<LinearLayout/>",
    "res/values-de/dimens.xml": '<resources><dimen name="a">1dp</dimen></resources>',
    "res/values-night/strings.xml": STRINGS.format("Good night"),
    "res/values-car/strings.xml": STRINGS.format("Drive safely"),
    "requirements.txt": "a,b\nc,d",
    **{
        f"{copy}/{name}": FILES[name] for copy in ("build", "node_modules", "out") for name in FILES
    },
}


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_files(FILES | OTHERS)


def listed(*names, changed=None):
    listing = Listing(names, ReadOptions(), lambda _: False, changed and [*map(Path, changed)])
    return sorted(listing.files), [one.message for one in listing.unchecked]


def test_a_project_is_checked_with_no_settings(cli):
    status, out, err = cli("check", ".", "--flags-only")
    assert status == 1 and "not checked" not in err
    assert re.findall(r"(?m)^(\S+): .*placeholders_differ.*\[(.+?)\]", out) == [
        ("locales/de.json:2", "hi"),
        ("po/de.po:1", "cart.hi"),
        ("res/values-de/strings.xml:2", "hi"),
    ]


def test_a_base_stands_for_its_translations():
    android = ["res/values-de/strings.xml", "res/values-fr/strings.xml"]
    assert listed("res/values/strings.xml") == (android, [])
    assert listed("locales/en.json", "po/en.po") == (["locales/de.json", "po/de.po"], [])
    assert listed(".", changed=["res/values/strings.xml", "package.json"]) == (android, [])
    assert listed(".", changed=["locales/de.json"]) == (["locales/de.json"], [])
    assert listed(".", changed=["package.json"]) == ([], [])


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("i18n/de.json", '{"hi": "Hallo"}', "in the language en"),
        ("locales/fr.json", '{"a": "b"}', "none of its keys is in its base, locales/en.json"),
        ("locales/it.json", "{}", "it has no translations"),
        ("locales/all.yml", "en:\n  a: b\nde:\n  a: c", "its languages are keys within it"),
        ("texts/A.strings", '"a" = "b";', "has a language"),
        ("keyed.po", FILES["po/de.po"], "its ids are keys"),
        ("deploy/es.yaml", "{{- if .Values.on }}\nkind: Job\n", "cannot be read"),
        ("locales/de.ts", "export default {}", "messages in source code"),
        ("texts.txt", "key\ten\tde\na\tSave\tSpeichern", "may be a table"),
        (
            "texts.csv",
            "A,B\nOpen file,Datei öffnen\nSave changes,Änderungen speichern\n"
            "Close the window,Fenster schließen\nNew folder,Neuer Ordner\nTry again,Noch einmal",
            "may hold translations",
        ),
    ],
)
def test_what_cannot_be_paired_is_named_with_the_cause(name, content, cause):
    write_files({name: content})
    files, (message,) = listed(".")
    assert name not in files and message.startswith(f"{name} is not checked") and cause in message


def test_a_damaged_translation_with_no_base_is_not_skipped():
    write_files({"web/locales/de/common.json": '{"Open file": "Datei öffnen",'})
    files, messages = listed(".")
    assert "web/locales/de/common.json" in files and not messages


def test_other_commands_read_them_and_never_write_them(cli, refusal, model):
    header, *rows = cli("score", "locales/de.json", "-m", model).out.splitlines()
    assert header.startswith("key\tlang_pair\tstate\tsource\ttarget") and len(rows) == 2
    keep = "filter", "locales/de.json", "-m", model, "--best-share", "1"
    for output in ([], ["-o", "kept.json"], ["-o", "kept.txt"]):
        assert "only reads" in refusal(*keep, *output)
    assert cli(*keep, "-o", "kept.tsv").status == 0 and "Tschüss" in Path("kept.tsv").read_text()
    for output in ("locales/de.json", "locales/en.json"):
        assert output in refusal("score", "locales/de.json", "-m", model, "-o", output)
    corpus = Corpus(data="locales/de.json")
    assert list(corpus.pairs()) == [["Goodbye", "Tschüss"], ["Hello {{name}}", "Hallo"]]
    assert corpus.files() == [Path("locales/de.json"), Path("locales/en.json")]
