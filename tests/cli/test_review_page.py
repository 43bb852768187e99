"""The reviewer's page, in a real browser that can reach no host."""

import json
import shutil
from pathlib import Path

import pytest

from mtqe import Estimate
from mtqe.scoring.assessment import Assessment
from mtqe.scoring.review_page import ReviewPage
from mtqe.texts.segment import Place, Segment
from tests.support import ROOT, scores, write_lines

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")

GRADED = ROOT / "tests/promises/format-2/models/graded"
HOSTILE = '</script><img src=x onerror="document.title=1"><!-- 😀'


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        offline = ["--host-resolver-rules=MAP * ~NOTFOUND", "--no-proxy-server"]
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=offline)


@pytest.fixture
def opened(browser):
    page, problems = browser.new_page(), []
    page.on("pageerror", lambda error: problems.append(error))
    page.on("console", lambda message: problems.append(message.text))
    page.on("request", lambda one: one.url.startswith("file:") or problems.append(one.url))

    def open_page(path):
        page.goto(path.as_uri(), timeout=120_000)
        return page

    yield open_page
    page.close()
    assert problems == []


def cells(page, selector):
    return page.locator(f"#rows tbody {selector}").all_text_contents()


def test_every_flagged_row_is_listed_worst_first_and_text_stays_text(cli, opened, model, tmp_path):
    pairs = [
        (f"{HOSTILE} Wait {n + 20} days", f"Warte {n + 500} Tage" + " Sie" * (n % 9))
        for n in range(150)
    ]
    job = write_lines(
        tmp_path / "job.tsv",
        ["id\tsrc\tmt", *(f"u{n}\t{s}\t{t}" for n, (s, t) in enumerate(pairs))],
    )
    cli("score", job, "-m", model, "--report", tmp_path / "a.html")
    page, found = opened(tmp_path / "a.html"), scores(model, *zip(*pairs, strict=True))
    listed = [int(name[1:]) for name in cells(page, ".id")]
    assert [found[n] for n in listed] == pytest.approx(sorted(found, reverse=True), abs=1e-5)
    assert cells(page, ".text")[:2] == list(pairs[listed[0]])
    assert all("numbers differ" in reason for reason in cells(page, ".reason"))
    assert page.locator("img").count() == 0 and page.title() == "Review of job.tsv"


def test_it_filters_by_file_reason_language_and_text(cli, opened, tmp_path):
    for pair, word in {"en-de": "Warte", "en-fr": "Attends"}.items():
        rows = [f"{pair},Wait 20,{word} 30", f"{pair},Wait %s,{word}", f"{pair},Wait,"]
        write_lines(tmp_path / f"{pair}.csv", ["lp,src,mt", *rows])
    cli("check", tmp_path, "--flags-only", "--report", tmp_path / "a.html")
    page = opened(tmp_path / "a.html")
    assert page.locator("output").text_content() == "6 of 6 rows"
    assert not page.locator("th.score").is_visible()
    page.select_option("[name=languages]", "en-fr")
    page.select_option("[name=reason]", "numbers_differ")
    assert cells(page, ".text") == ["Wait 20", "Attends 30"]
    page.select_option("[name=file]", str(tmp_path / "en-de.csv"))
    assert cells(page, ".text") == []
    page.select_option("[name=languages]", "")
    page.select_option("[name=reason]", "")
    page.fill("[name=text]", "wait %S")
    assert cells(page, ".text") == ["Wait %s", "Warte"]


def test_spans_are_shown_by_their_severity(cli, opened, tmp_path):
    job = write_lines(tmp_path / "job.tsv", ["src\tmt", "Wait 20 days\t😀 Warte 30 Tage"])
    row = cli("score", job, "-m", GRADED, "--format", "jsonl", "--report", tmp_path / "a.html").out
    page, spans = opened(tmp_path / "a.html"), json.loads(row)["spans"]
    for severity in ("minor", "major"):
        expected = [span["text"] for span in spans if span["severity"] == severity]
        assert cells(page, f"mark.{severity}") == expected
    assert spans and cells(page, ".risk")[0].endswith("%")


def test_100_000_rows_come_a_page_at_a_time(opened, tmp_path):
    review = ReviewPage("z_mean")
    for n in range(100_000):
        segment = Segment(f"Source {n}", "Text", place=Place(Path("a.tsv"), n, f"u{n}"))
        review.add(Assessment(segment, {"not_accepted": "why"}, Estimate(n / 1000)))
    review.write(tmp_path / "a.html", "a.tsv")
    page = opened(tmp_path / "a.html")
    page.click("button")
    assert cells(page, ".id") == [f"u{n}" for n in range(400)]
    page.fill("[name=text]", "source 99999")
    assert cells(page, ".id") == ["u99999"]
