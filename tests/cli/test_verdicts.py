"""A row that was passed stays quiet until its source or translation changes."""

import re
from pathlib import Path

import pytest

from mtqe.scoring.verdicts import Verdicts
from mtqe.texts.segment import Segment
from tests.support import ROOT, read_lines

GRADED = ROOT / "tests/promises/format-2/models/graded"
PO = """msgid ""
msgstr "Language: de\\nContent-Type: text/plain; charset=UTF-8\\n"

msgid "Wait 20 days."
msgstr "Warte 30 Tage."

#, c-format
msgid "Open %s"
msgstr "Öffnen"
"""


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("de.po").write_text(PO)


@pytest.fixture
def found(cli):
    """The file and the rule of each finding."""

    def run(*arguments):
        out = cli("check", "--flags-only", *arguments).out
        return re.findall(r"(?m)^(\S+?):\d+: \w+: (\w+)", out)

    return run


@pytest.fixture
def send(cli):
    """Send a file for review, and give the number of marked rows."""

    def run(output="de.po"):
        err = cli("score", "de.po", "-m", GRADED, "--for-review", "-o", output).err
        return int(re.search(r"(\d+) of \d+ rows are marked", err)[1])

    return run


def edit(name, pattern, new):
    text, count = re.subn(pattern, new, Path(name).read_text())
    assert count
    Path(name).write_text(text)


def verdicts():
    return read_lines(Path("mtqe-passed.txt"))[1:]


def test_a_stored_verdict_keeps_its_meaning(found):
    Path("mtqe-passed.txt").write_text("\ufeff2e151dc687f3-29e73115462b de\r\n")
    assert found() == [("de.po", "placeholders_differ")]


@pytest.mark.parametrize("place", ["de.po:7", "de.po:7:", "de.po:Open %s"])
def test_one_finding_is_passed_by_its_place(cli, found, send, place):
    assert cli("pass", place).status == 0
    assert found() == [("de.po", "numbers_differ")] and send("review.tsv") == 1


@pytest.mark.parametrize(("old", "new"), [("30 Tage", "40 Tage"), ("20 days", "50 days")])
def test_a_verdict_ends_when_either_text_changes(cli, found, old, new):
    assert cli("check", "--flags-only", "--pass-all")[:2] == (0, "") and not found()
    edit("de.po", old, new)
    assert found() == [("de.po", "numbers_differ")]


def test_a_verdict_follows_its_row_but_not_into_another_language(cli, found):
    cli("check", "--flags-only", "--pass-all")
    Path("de.po").rename("moved.po")
    Path("nl.po").write_text(PO.replace("Language: de", "Language: nl"))
    assert {file for file, _ in found()} == {"nl.po"}


def test_a_file_that_is_only_read_takes_verdicts_for_one_language(cli, refusal, found):
    Path("de.po").unlink()
    Path("texts.csv").write_text("key,en,de,fr\nhi,Hello %s,Hallo,Bonjour\n")
    assert "--lang-pair en-de" in refusal("pass", "texts.csv:2")
    assert cli("pass", "texts.csv:2", "--lang-pair", "en-de").status == 0
    (line,) = cli("check", "--flags-only").out.splitlines()
    assert line.endswith('fr: "Bonjour"')


def test_only_a_whole_run_removes_outdated_verdicts(cli):
    Path("fr.po").write_text(PO.replace("Language: de", "Language: fr"))
    pass_all = "check", "--flags-only", "--pass-all"
    cli(*pass_all)
    before = verdicts()
    assert len(before) == 4 and before == sorted(before)
    edit("de.po", "30 Tage", "20 Tage")
    for partial in (["de.po"], ["--exclude", "fr.po"], ["--since", "fr.po"]):
        cli(*pass_all, *partial)
    Path("broken.po").write_text("no PO at all")
    assert cli(*pass_all).status == 2 and verdicts() == before
    Path("broken.po").unlink()
    cli(*pass_all, "--ignore", "placeholders_differ")
    (removed,) = set(before) - set(verdicts())
    assert 'de de.po: [Wait 20 days.] "Warte 30 Tage."' in removed


def test_two_runs_at_once_keep_both_verdicts_and_any_comment():
    path = Path("mtqe-passed.txt")
    path.write_text("# Ask Kim.\n")
    runs = {text: Verdicts(path) for text in "ab"}
    for text, run in runs.items():
        run.add([Segment(text, text)])
        run.save()
    assert all(Verdicts(path).passing(Segment(text, text)) for text in runs)
    assert read_lines(path)[0] == "# Ask Kim."


@pytest.mark.parametrize(
    ("place", "message"),
    [("de.po:99", "no row"), ("fr.po:4", "not a file"), ("de.po", "--pass-all")],
)
def test_a_place_without_a_verdict_is_refused(refusal, place, message):
    assert message in refusal("pass", place) and not Path("mtqe-passed.txt").exists()


def test_a_merge_conflict_is_named(cli):
    Path("mtqe-passed.txt").write_text("<<<<<<< HEAD\n")
    status, _, err = cli("check", "--flags-only", "--pass-all")
    assert (
        status == 2
        and "line 1 is not a verdict" in err
        and "<<<" in read_lines(Path("mtqe-passed.txt"))[0]
    )


def test_a_row_that_awaits_review_is_listed_and_fails_nothing(cli, send):
    send()
    status, out, _ = cli("check", "--flags-only", "--strict")
    assert status == 0 and out.count(": warning: ") == out.count("(unfinished)") == 2


def test_a_confirmation_outlasts_the_files_notes(found, send):
    assert send() == 2
    edit("de.po", "#, fuzzy\n|fuzzy, ", "")
    assert not found() and send() == 0
    Path("de.po").write_text(PO)
    assert not found() and send() == 0


def test_a_confirmation_ends_with_its_source(found, send):
    send()
    edit("de.po", "#, fuzzy\n|fuzzy, ", "")
    edit("de.po", "20 days", "50 days")
    assert found() == [("de.po", "numbers_differ")] and send() == 1


def test_a_correction_is_passed_once_and_never_with_an_error(found, send):
    send()
    edit("de.po", "#, fuzzy\n|fuzzy, ", "")
    edit("de.po", '(?m)^(msgstr "(?:Warte|Öffnen))', r"\1 bitte")
    assert send() == 1 and found() == [("de.po", "placeholders_differ")]
    edit("de.po", "Warte bitte", "Warte noch")
    assert send() == 2
    edit("de.po", "#, fuzzy\n|fuzzy, ", "")  # The reviewer confirms both in the second round.
    assert not found() and send() == 0


@pytest.mark.parametrize("is_named", [True, False])
def test_a_sheets_verdicts_reach_the_file_that_it_was_made_from(cli, found, send, is_named):
    assert send("review.tsv") == 2
    edit("review.tsv", "(Tage.\t\t)pending", r"\1ok")
    if is_named:
        assert cli("pass", "review.tsv").status == 0
        Path("review.tsv").unlink()
    assert send("review.tsv") == 1 and found("de.po") == [("de.po", "placeholders_differ")]


def test_a_reviewed_output_that_cannot_be_read_is_not_overwritten(refusal, send):
    send("review.tsv")
    returned = Path("review.tsv").read_text().replace("pending", "ok").encode("cp1252")
    Path("review.tsv").write_bytes(returned)
    error = refusal("score", "de.po", "-m", GRADED, "--for-review", "-o", "review.tsv")
    assert "would lose its verdicts" in error and Path("review.tsv").read_bytes() == returned
