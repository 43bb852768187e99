"""`mtqe check` takes its settings from the project, and its options override them."""

import re
from pathlib import Path

import pytest

from tests.support import ROOT, write_files

HEADER = 'msgid ""\nmsgstr "Language: de\\n"\n'
ERROR = f'{HEADER}\n#, c-format\nmsgid "Open %s"\nmsgstr "Öffnen"\n'
WARNING = f'{HEADER}\nmsgid "Wait 20 days."\nmsgstr "Warte 30 Tage."\n'
RULES_ALONE = 'model = "none"\n'


@pytest.fixture
def found(cli, tmp_path, monkeypatch):
    """Check a project with an error and a warning, and give the status and each file's level."""
    monkeypatch.chdir(tmp_path)
    write_files({"po/error.po": ERROR, "web/po/warning.po": WARNING, "mtqe.toml": RULES_ALONE})

    def run(*arguments):
        status, out, _ = cli("check", *arguments)
        return status, dict(re.findall(r"(?m)^(\S+?):\d+: (\w+):", out))

    return run


BOTH = {"po/error.po": "error", "web/po/warning.po": "warning"}
ONLY_WARNING = {"web/po/warning.po": "warning"}


@pytest.mark.parametrize(
    ("settings", "options", "expected"),
    [
        ("", [], (1, BOTH)),
        ('paths = ["web"]', [], (0, ONLY_WARNING)),
        ('paths = "web"', ["."], (0, ONLY_WARNING)),
        ('paths = ["web"]', ["po"], (1, {"po/error.po": "error"})),
        ('exclude = ["/po"]\nstrict = true', [], (1, ONLY_WARNING)),
        ('exclude = ["./po/"]\nstrict = true', ["--no-strict"], (0, ONLY_WARNING)),
        ('exclude = ["po/*.po"]', ["po/error.po", "web"], (0, ONLY_WARNING)),
        ('exclude = ["**/po/error.po"]', [], (0, ONLY_WARNING)),
        ('exclude = ["warning.*"]', ["--changed", *BOTH], (1, {"po/error.po": "error"})),
        ('paths = ["web"]', ["--changed", *BOTH, "mtqe.toml"], (0, ONLY_WARNING)),
        ('[rules]\nplaceholders-differ = "off"', [], (0, ONLY_WARNING)),
        ('rules.placeholders_differ = "warning"', [], (0, dict.fromkeys(BOTH, "warning"))),
        ('rules.numbers_differ = "error"', ["web"], (1, {"web/po/warning.po": "error"})),
        ('rules.numbers_differ = "error"', ["web", "--ignore", "numbers_differ"], (0, {})),
    ],
)
def test_settings_and_options(found, settings, options, expected):
    write_files({"mtqe.toml": RULES_ALONE + settings})
    assert found(*options) == expected


def test_paths_start_at_the_settings_wherever_it_is_run(found, monkeypatch):
    Path("mtqe.toml").unlink()
    settings = f'[tool.mtqe]\n{RULES_ALONE}exclude = ["/po"]\nglossary = "terms.csv"'
    settings += '\nsource-language = "en"'
    write_files({"pyproject.toml": settings, "web/pyproject.toml": "[not valid, nor ours"})
    write_files({"terms.csv": "en,de\nwait,gedulden"})
    monkeypatch.chdir("web")
    assert found("--ignore", "numbers_differ") == (0, {"../web/po/warning.po": "warning"})
    assert found("../po/error.po") == (0, {})


def test_the_nearest_settings_apply(found):
    write_files({"web/mtqe.toml": RULES_ALONE + 'rules.numbers_differ = "error"'})
    assert found() == found(*BOTH) == (1, dict.fromkeys(BOTH, "error"))
    assert found("--config", "mtqe.toml") == (1, BOTH)


def test_settings_outside_the_repository_do_not_apply(found, monkeypatch):
    write_files({"mtqe.toml": 'paths = ["po"]', "web/.git/HEAD": ""})
    monkeypatch.chdir("web")
    assert found("--flags-only") == (0, {"po/warning.po": "warning"})


def test_the_model_is_a_path_from_the_settings(found, cli, monkeypatch):
    Path("model").symlink_to(ROOT / "tests/promises/format-2/models/graded")
    write_files({"mtqe.toml": 'model = "model"\nmax-risk = 0.01'})
    monkeypatch.chdir("web")
    assert "major_error" in cli("check", ".").out
    assert "major_error" not in cli("check", ".", "--flags-only").out


def test_the_source_language_chooses_the_base(found):
    write_files({"mtqe.toml": RULES_ALONE + 'paths = ["locales"]\nsource_language = "de"'})
    write_files({"locales/de.json": '{"a": "Hallo {{name}}"}', "locales/en.json": '{"a": "Hello"}'})
    assert list(found()[1]) == ["locales/en.json"]
    assert list(found("--source-language", "en")[1]) == ["locales/de.json"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ('exlude = ["a"]', "Did you mean 'exclude'"),
        ('rules.copy = "off"', "Did you mean 'copied'"),
        ('rules.copied = "warn"', "Did you mean 'warning'"),
        ("rules.copied = false", "The choices are error, warning, off"),
        ("[rules]\nstrict = true", "Move it above"),
        ('source_language = "English"', "such as en or pt-BR"),
        ("model = false", '"none"'),
        ("max_risk = 50", "max_risk"),
        ('paths = ["op"]', "op does not exist"),
        ("[tool.mtqe]\nstrict = true", "needs no [tool.mtqe]"),
        ("paths = [po]", "line 1"),
    ],
)
def test_a_wrong_setting_is_named(found, refusal, settings, message):
    write_files({"mtqe.toml": settings})
    error = refusal("check", "--flags-only")
    assert "mtqe.toml" in error and message in error
