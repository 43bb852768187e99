"""Files that go to a reviewer, and come back as labels."""

import csv
import json
import re
import shutil
import subprocess

import openpyxl
import pytest

import mtqe
from mtqe.datasets import reader
from mtqe.formats.options import SOURCE, TRANSLATION
from mtqe.labels.labelled import LabelledPairs
from mtqe.scoring.assessment import Assessment
from mtqe.texts.segment import Segment
from tests.support import ROOT, columns, train, write_lines

GRADED = ROOT / "tests/promises/format-2/models/graded"
PAIRS = [
    ("Wait 20 days.", "Warte 30 Tage."),
    ("Wait 40 days.", "Warte 50 Tage."),
    ("Wait 60 days.", "Warte 70 Tage."),
]
PO = ['msgid ""', 'msgstr "Content-Type: text/plain; charset=UTF-8\\n"']
PO += [
    f'\n#: a.c:1\n{flags}msgid "{s}"\nmsgstr "{t}"'
    for (s, t), flags in zip(PAIRS, ["#, c-format\n", "", ""], strict=True)
]
XLIFF_1 = [
    '<xliff version="1.2" xmlns="urn:oasis:names:tc:xliff:document:1.2"><file><body>',
    *(
        f"<trans-unit><source>{s}</source><target a='>' state='new'>{t}</target></trans-unit>"
        for s, t in PAIRS
    ),
    "</body></file></xliff>",
]
XLIFF_2 = [
    '<xliff version="2.0" xmlns="urn:oasis:names:tc:xliff:document:2.0"><file id="f">',
    *(
        f'<unit id="{s}"><segment><source>{s}</source><target>{t}</target></segment></unit>'
        for s, t in PAIRS
    ),
    "</file></xliff>",
]
# Each file, its mark for review, and the mark that a reviewer's tool puts in its place.
FILES = {
    "a.po": (PO, "#, fuzzy\n", ""),
    "a.xlf": (
        XLIFF_1,
        """<target a='>' state="needs-review-translation">""",
        '<target state="final">',
    ),
    "b.xlf": (
        XLIFF_2,
        '<segment state="translated" subState="mtqe:needs-review">',
        '<segment state="reviewed">',
    ),
}


def assert_labels(path):
    """The first row was corrected, the second confirmed, and the third not looked at."""
    rows = LabelledPairs.read([str(path)], None)
    assert (rows.column, rows.pairs) == ("hter", PAIRS[:2])
    assert list(rows.labels) == [0.25, 0] and rows.spans == [((6, 8),), ()]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("name", FILES)
def test_a_bilingual_file_comes_back_as_labels(cli, model, tmp_path, name, encoding):
    lines, mark, approved = FILES[name]
    encoding = "utf-8" if name.endswith("po") else encoding
    path = tmp_path / name
    path.write_text("\n".join(lines) + "\n", encoding=encoding)
    assert cli("score", path, "-m", model, "-o", path, "--for-review").status == 0
    with pytest.raises(mtqe.UserError, match="no row that has been reviewed"):
        LabelledPairs.read([str(path)], None)
    sent = path.read_text(encoding=encoding)
    assert sent.count(mark) + sent.count("#, fuzzy, c-format\n") == 3
    before, _, after = sent.rpartition("Warte 30")
    if name == "a.xlf":  # Its notes follow the target.
        before, _, after = sent.partition("Warte 30")
    start, second = (corrected := f"{before}Warte 20{after}"), corrected.index("Wait 40")
    at = corrected.rindex(mark, 0, second) if name == "a.po" else corrected.index(mark, second)
    path.write_text(start[:at] + approved + start[at + len(mark) :], encoding=encoding)
    assert_labels(path)
    assert cli("score", path, "-m", model, "-o", path).status == 0  # That loses no draft.
    assert_labels(path)


@pytest.mark.skipif(not shutil.which("msgfmt"), reason="gettext is not installed")
def test_gettext_takes_only_the_marked_entries_for_fuzzy(cli, tmp_path):
    exempt = "\n# mtqe-ignore\n" + 'msgid "Open 20"\nmsgstr "Öffne 30"'
    path = write_lines(tmp_path / "a.po", [*PO, exempt])
    cli("score", path, "-m", GRADED, "-o", path, "--for-review")
    command = ["msgfmt", "--statistics", "-o", tmp_path / "a.mo", path]
    counts = subprocess.run(command, capture_output=True, text=True, env={"LANG": "C"}).stderr
    assert counts == "1 translated message, 3 fuzzy translations.\n"


def test_without_the_option_no_state_changes(cli, model, tmp_path):
    path = write_lines(tmp_path / "a.xlf", XLIFF_1)
    cli("score", path, "-m", model, "-o", path)
    assert "needs-review" not in path.read_text() and "mtqe-draft" not in path.read_text()


def test_a_workbook_has_coloured_words_and_a_filter_and_comes_back_as_labels(cli, tmp_path):
    job, out = (
        write_lines(tmp_path / "job.tsv", ["src\tmt", *map("\t".join, PAIRS)]),
        tmp_path / "out.xlsx",
    )
    cli("score", job, "-m", GRADED, "-o", out, "--for-review")
    book = openpyxl.load_workbook(out, rich_text=True)
    sheet, (estimate,) = book.active, mtqe.load(GRADED).score(*zip(PAIRS[0]))
    assert [cell.value for cell in sheet[1]][:4] == ["src", "mt", "post_edit", "mtqe_review"]
    assert sheet.auto_filter.ref == sheet.dimensions and str(sheet["B2"].value) == PAIRS[0][1]
    coloured = "".join(run.text for run in sheet["B2"].value if not isinstance(run, str))
    marked = "".join(PAIRS[0][1][start:end] for start, end in estimate.spans)
    assert coloured.replace(" ", "") == marked.replace(" ", "") != ""
    sheet["C2"], sheet["D3"] = "Warte 20 Tage.", "OK"
    book.save(out)
    assert_labels(out)


@pytest.fixture
def reviewed(text, tmp_path):
    sources, translations, _ = columns(text, "train")
    edits = (text / "train.pe").read_text().splitlines()
    rows = zip(sources, translations, edits, strict=True)
    lines = (
        json.dumps({"src": f"{s} {n}", "mt": f"{t} {n}", "post_edit": f"{p} {n}"})
        for n, (s, t, p) in enumerate(rows)
    )
    return write_lines(tmp_path / "reviewed.jsonl", lines)


def test_post_edits_train_a_model(mono, reviewed, tmp_path):
    run = train("finetune", mono, tmp_path / "run", f"data.train={reviewed}", "data.dev=null")
    model = mtqe.load(run.model)
    assert model.label == "hter" and model.score(["a"], ["b"])[0].spans is not None


def test_post_edits_calibrate_a_model_of_another_label(cli, refusal, reviewed, tmp_path):
    command = "calibrate", GRADED, "--data", reviewed, "--out", tmp_path / "out"
    assert "Add --worse-than with an HTER" in refusal(*command)
    assert cli(*command, "--worse-than", "0.9", "--risk", "0.2").status == 0
    estimates = mtqe.load(tmp_path / "out").score(
        *zip(*LabelledPairs.read([str(reviewed)], None).pairs, strict=True)
    )
    assert {one.interval for one in estimates} == {None}
    assert sum(one.decision == "accept" for one in estimates) > 100


def test_a_table_with_scores_of_its_own_still_trains_on_those(tmp_path):
    path = write_lines(tmp_path / "a.tsv", ["src\tmt\tpe\tscore", "a\tb\tc\t70"])
    assert list(LabelledPairs.read([str(path)], None).labels) == [70]
    assert list(LabelledPairs.read([str(path)], "hter").labels) == [1]


def labels(path, column=None):
    rows = LabelledPairs.read([str(path)], column)
    return dict(zip(rows.translations, rows.labels.tolist(), strict=True))


def assert_unreviewed(path):
    with pytest.raises(mtqe.UserError, match="no row that has been reviewed"):
        labels(path)


def replace_in(path, old, new, count=-1):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, count))


@pytest.fixture
def send(cli):
    """Mark a file for review in place, with a model that gives risks unless another is named."""

    def run(path, *options, model=GRADED):
        status, _, messages = cli("score", path, "-m", model, "-o", path, "--for-review", *options)
        assert status == 0, messages
        return messages

    return run


@pytest.fixture
def calibrated(cli, model, reviewed, tmp_path):
    """A model that decides for English to German alone."""
    options = "--lang-pair", "en-de", "--worse-than", "0.9", "--risk", "0.2"
    cli("calibrate", model, "--data", reviewed, *options, "--out", tmp_path / "calibrated")
    return tmp_path / "calibrated"


SPANISH = [
    'msgid ""\nmsgstr "Language: es\\nX-Source-Language: en\\n"',
    '\nmsgid "the red table"\nmsgstr "la mesa roja"',
    '\nmsgid "wait 20 days"\nmsgstr "espera 30 dias"',
    '\nmsgid "not translated yet"\nmsgstr ""',
]


@pytest.mark.parametrize(("marking", "marked"), [(None, 1), ("unaccepted", 2), ("all", 2)])
def test_only_evidence_marks_a_row_unless_more_is_asked(
    send, calibrated, tmp_path, marking, marked
):
    path = write_lines(tmp_path / "es.po", SPANISH)
    messages = send(path, *(["--mark", marking] if marking else []), model=calibrated)
    assert f"{marked} of 3 rows are marked" in messages
    assert path.read_text().count("#, fuzzy\n") == path.read_text().count("mtqe-draft") == marked
    assert '#, fuzzy\nmsgid "wait 20' in path.read_text()


def test_a_model_that_cannot_decide_marks_only_flagged_rows(send, refusal, model, tmp_path):
    path = write_lines(tmp_path / "es.po", SPANISH)
    assert "1 of 3 rows are marked" in send(path, model=model)
    command = "score", path, "-m", model, "--mark", "unaccepted"
    assert "Add --for-review" in refusal(*command)
    assert "makes no decisions" in refusal(*command, "--for-review")


def test_the_limits_of_a_model_are_no_evidence():
    def evidence_of_errors(reasons):
        return Assessment(Segment("Open", "Zu"), reasons).without_limits_of_the_model().reasons

    reasons = dict.fromkeys(["too_long", "not_accepted", "major_error", "cut_off"], "why")
    assert list(evidence_of_errors(reasons)) == ["major_error", "cut_off"]
    assert list(evidence_of_errors(reasons | {"unknown_script": "why"})) == ["cut_off"]


def xliff(path, unit="", state="translated", target="Warte 30 Tage.", note=""):
    sides = f'<source>Wait 20 days.</source><target state="{state}">{target}</target>'
    return write_lines(
        path, [XLIFF_1[0], f"<trans-unit{unit}>{sides}{note}</trans-unit>", XLIFF_1[-1]]
    )


@pytest.mark.parametrize(
    "unit",
    [{"unit": ' approved="yes"'}, {"state": "signed-off"}, {"state": "new", "target": ""}],
)
def test_an_approved_or_untranslated_unit_keeps_its_state(send, tmp_path, unit):
    path = xliff(tmp_path / "a.xlf", **unit)
    before = path.read_text()
    send(path, "--mark", "all")
    assert re.sub('<note from="mtqe">mtqe: score.*?</note>', "", path.read_text()) == before


@pytest.mark.parametrize(
    ("name", "old", "new", "is_confirmed"),
    [
        ("a.xlf", "needs-review-translation", "translated", True),
        ("a.xlf", "<trans-unit>", '<trans-unit approved="yes">', True),
        ("a.xlf", "needs-review-translation", "needs-translation", False),
        ("a.xlf", "needs-review-translation", "x-rejected", False),
        ("a.xlf", ' state="needs-review-translation"', "", False),
        ("b.xlf", 'state="translated"', 'state="final"', True),
        ("b.xlf", 'state="translated"', 'state="initial"', False),
        ("b.xlf", ' subState="mtqe:needs-review"', "", False),
    ],
)
def test_only_a_state_that_says_right_confirms(send, tmp_path, name, old, new, is_confirmed):
    path = write_lines(tmp_path / name, FILES[name][0])
    send(path)
    replace_in(path, old, new)
    if is_confirmed:
        assert list(labels(path).values()) == [0, 0, 0]
    else:
        assert_unreviewed(path)


def test_an_approval_that_came_before_an_older_mark_confirms_nothing(tmp_path):
    note = '<note from="mtqe">mtqe-draft: ["Warte 30 Tage."]</note>'
    path = xliff(tmp_path / "a.xlf", ' approved="yes"', "needs-review-translation", note=note)
    assert_unreviewed(path)


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [("a.po", "#, fuzzy", "#,"), ("a.xlf", "needs-review-translation", "translated")],
)
def test_a_confirmed_row_is_not_sent_again(send, tmp_path, name, old, new):
    path = write_lines(tmp_path / name, FILES[name][0])
    send(path)
    replace_in(path, old, new)
    assert "0 of 3 rows are marked" in send(path)
    assert list(labels(path).values()) == [0, 0, 0]


@pytest.mark.skipif(not shutil.which("msgmerge"), reason="gettext is not installed")
def test_msgmerge_keeps_corrections_and_makes_up_none(send, tmp_path):
    path = write_lines(tmp_path / "a.po", PO)
    send(path)
    replace_in(path, 'msgstr "Warte 30', 'msgstr "Warte 20')
    sources = "Wait 20 days.", "Wait 20 days more."
    template = write_lines(tmp_path / "a.pot", [f'msgid "{s}"\nmsgstr ""\n' for s in sources])
    subprocess.run(["msgmerge", "-qU", "--width=20", path, template], check=True)
    assert path.read_text().count('mtqe-draft: ["Warte 30') == 2
    rows = LabelledPairs.read([str(path)], None)
    assert (rows.pairs, list(rows.labels)) == (PAIRS[:1], [0.25])


def table(path, rows=None):
    """A CSV file's rows. With `rows`, it is saved as a spreadsheet would save them."""
    if rows is None:
        with path.open(newline="") as file:
            return list(csv.DictReader(file))
    with path.open("w", newline="", encoding="utf-8-sig") as file:
        writer = csv.DictWriter(file, rows[0], delimiter=";")
        writer.writeheader()
        writer.writerows(rows)
    return path


@pytest.fixture
def job(tmp_path):
    return write_lines(tmp_path / "job.csv", ["src,mt", *map(",".join, PAIRS)])


@pytest.mark.parametrize("form", ["tsv", "csv", "jsonl", "xlsx", "parquet"])
def test_an_unopened_table_has_no_labels(cli, refusal, job, tmp_path, form):
    out = tmp_path / f"out.{form}"
    cli("score", job, "-m", GRADED, "-o", out, "--for-review")
    for column in (None, "hter", "score", "mqm_from_spans"):
        with pytest.raises(mtqe.UserError, match=r"has been reviewed|never a label"):
            labels(out, column)
    assert "has been reviewed" in refusal("evaluate", "-m", GRADED, "--gold", out)
    command = "calibrate", GRADED, "--data", out, "--out", tmp_path / "model"
    assert "has been reviewed" in refusal(*command, "--label", "mqm_from_spans")


@pytest.mark.parametrize(
    ("corrected", "confirmed"),
    [
        ({"post_edit": "Warte 20 Tage."}, {"post_edit": "Warte 50 Tage."}),
        ({"post_edit": "Warte 20 Tage.", "mtqe_review": "fixed"}, {"post_edit": "ok"}),
        ({"mt": "Warte 20 Tage."}, {"mtqe_review": " Ok"}),
    ],
)
def test_a_table_is_read_however_it_was_corrected(cli, send, job, tmp_path, corrected, confirmed):
    send(job)
    rows = table(job)
    assert {(row["post_edit"], row["mtqe_review"]) for row in rows} == {("", "pending")}
    table(job, [rows[0] | corrected, rows[1] | confirmed, rows[2] | {"mt": "Warte  70 Tage. "}])
    assert_labels(job)
    cli("score", job, "-m", GRADED, "-o", tmp_path / "again.xlsx", "--for-review")
    assert_labels(tmp_path / "again.xlsx")


def test_a_verdict_that_is_not_understood_is_not_dropped(send, job):
    send(job)
    table(job, [row | {"mtqe_review": "passt"} for row in table(job)])
    with pytest.raises(mtqe.UserError, match="line 2 has 'passt' in mtqe_review"):
        labels(job)


def test_another_systems_column_is_no_correction(send, tmp_path):
    path = write_lines(tmp_path / "a.csv", ["src,mt,other", "Wait 20,Warte 20,Warte 30"])
    send(path, "--translation-column", "other")
    with pytest.raises(mtqe.UserError, match="translations in 'other'"):
        labels(path)


def test_copies_in_a_table_that_was_sent_with_them_are_no_labels(cli, tmp_path):
    lines = [
        "src,mt,post_edit,score,flags,decision,risk",
        "a,corrected,right,0.1,numbers_differ,review,0.2",
        "b,flagged,flagged,0.1,numbers_differ,review,0.2",
        "c,at risk,at risk,0.1,,accept,0.7",
        "d,filled in by a person,filled in by a person,0.1,,accept,0.1",
    ]
    path = write_lines(tmp_path / "old.csv", lines)
    assert_unreviewed(write_lines(tmp_path / "unopened.csv", [lines[0], *lines[2:4]]))
    cli("score", path, "-m", GRADED, "-o", tmp_path / "again.csv", "--for-review")
    expected = {"corrected": 1, "filled in by a person": 0}
    assert labels(path) == labels(tmp_path / "again.csv") == expected


@pytest.mark.parametrize("times", [1, 2])
def test_scoring_neither_hides_nor_replaces_peoples_labels(cli, tmp_path, times):
    def scored(name, *lines):
        path = write_lines(tmp_path / name, lines)
        for _ in range(times):
            assert cli("score", path, "-m", GRADED, "-o", path).status == 0
        return path

    path = scored("a.csv", "src,mt,score,spans,severities", "Wait 20,Warte 30,70,[6:8],major")
    assert labels(path) == {"Warte 30": 70} and labels(path, "mqm_from_spans") == {"Warte 30": -5}
    assert LabelledPairs.read([str(path)], None).spans == [((6, 8),)]
    rated = LabelledPairs.read([str(scored("b.csv", "src,mt,z_mean", "Wait 20,Warte 30,1"))], None)
    assert rated.spans == [None] and not rated.major_errors[0] >= 0
    assert labels(scored("c.csv", "src,mt,pe", "Wait 20,Warte 30,Warte 30")) == {"Warte 30": 0}
    with pytest.raises(mtqe.UserError, match="never a label"):
        labels(scored("d.csv", "src,mt", "Wait 20,Warte 30"))


def test_a_column_of_other_flags_does_not_make_scores_mtqes(tmp_path):
    path = write_lines(tmp_path / "a.csv", ["src,mt,score,flags", "a,b,70,urgent", "c,d,20,"])
    assert labels(path) == {"b": 70, "d": 20}


def test_a_score_in_a_note_is_no_label(cli, tmp_path):
    sides = "".join(f'<tuv xml:lang="{x}"><seg>{x}</seg></tuv>' for x in ("en", "de"))
    tmx = f'<tmx><body><tu srclang="en"><prop type="score">70</prop>{sides}</tu></body></tmx>'
    memory, catalogue = write_lines(tmp_path / "a.tmx", [tmx]), write_lines(tmp_path / "a.po", PO)
    for path in (memory, catalogue):
        cli("score", path, "-m", GRADED, "-o", path)
    assert labels(memory) == {"de": 70}
    with pytest.raises(mtqe.UserError, match="no column for 'score'"):
        labels(catalogue, "score")


WITH_BREAKS = [(f"Wait {n}0\ndays. 上", f"Warte {n}5\nTage. 上") for n in range(2, 6)]
CATALOGUE = "".join(
    f"msgid {json.dumps(s, ensure_ascii=False)}\nmsgstr {json.dumps(t, ensure_ascii=False)}\n\n"
    for s, t in WITH_BREAKS
)
OLD_NOTE = "<note>\n  mtqe: score 0.5\n</note>"
DOCUMENT = "\n".join(XLIFF_1).replace("</target>", f"</target>\n{OLD_NOTE}")
UNITS = (
    f'<tu srclang="en">{OLD_NOTE}\n<tuv xml:lang="en"><seg>{s}</seg></tuv>'
    f'<tuv xml:lang="de"><seg>{t}</seg></tuv></tu>\n'
    for s, t in WITH_BREAKS
)
MEMORY = f"<tmx><body>\n{''.join(UNITS)}</body></tmx>"


@pytest.mark.parametrize(
    ("name", "content", "output"),
    [
        ("a.po", CATALOGUE.encode(), "a.po"),
        ("a.po", CATALOGUE.replace("\n", "\r").encode(), "b.po"),
        ("a.po", CATALOGUE.encode("utf-16"), "b.po"),
        ("a.xlf", DOCUMENT.encode("utf-16"), "a.xlf"),
        ("a.tmx", MEMORY.encode(), "a.tmx"),
        ("a.tmx", MEMORY.replace("\n", "\r\n").encode("utf-16"), "b.tmx"),
        *(
            ("a.po", CATALOGUE.encode(), f"b.{form}")
            for form in ("tsv", "csv", "jsonl", "xlsx", "parquet")
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_page_has_the_lines_of_the_reviewers_file(cli, tmp_path, name, content, output):
    path, out, page = tmp_path / name, tmp_path / output, tmp_path / "page.html"
    path.write_bytes(content)
    rank = ["--rank"] if output == "b.csv" else []
    marking = [] if name == "a.tmx" else ["--for-review"]  # TMX has no state to mark.
    cli("score", path, "-m", GRADED, "-o", out, *marking, "--report", page, *rank)
    listed = json.loads(re.search(r'application/json"[^>]*>(.*?)</script>', page.read_text())[1])
    rows = reader.read(str(out), [SOURCE, TRANSLATION])
    expected = [(str(out), row.line, [row.values[0]]) for row in rows]
    assert sorted((one[0], one[1], one[6][0]) for one in listed) == expected


def test_accents_that_are_saved_in_another_form_are_no_edits(tmp_path):
    composed, decomposed = "Öffne 20 Türen", "O\u0308ffne 20 Tu\u0308ren"
    lines = ["src,mt,pe", f"a,{composed},{decomposed}", f"b,{decomposed},{composed}"]
    assert list(labels(write_lines(tmp_path / "a.csv", lines)).values()) == [0, 0]


def test_the_column_for_corrections_cannot_be_the_one_under_review(refusal, tmp_path):
    path = write_lines(tmp_path / "a.csv", ["src,pe", "Wait 20,Warte 30"])
    command = "score", path, "-m", GRADED, "--for-review", "--translation-column", "pe"
    assert "another name" in refusal(*command)
