"""The reports' pages, in a real browser that can reach no host."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from mtqe import Estimate
from mtqe.formats.rows import Rules
from mtqe.formats.rule_names import Reason
from mtqe.languages import Languages
from mtqe.scoring.assessment import Assessment
from mtqe.scoring.review_page import ReviewPage
from mtqe.texts.segment import Place, Segment
from mtqe.texts.spans import Span
from tests.support import ROOT, columns, scores, write_lines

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

    def open_page(path, width=1280):
        page.set_viewport_size({"width": width, "height": 720})
        page.goto(path.as_uri(), timeout=120_000)
        return page

    yield open_page
    page.close()
    assert problems == []


def cells(page, selector):
    return page.locator(f"#rows tbody {selector}").all_text_contents()


def options(page, menu):
    return page.locator(f"[name={menu}] option").all_text_contents()[1:]


def assessed(name, *rules, texts=("Source", "Text"), pair="en de", estimate=None, **settings):
    """A row with the id `name`, which breaks these rules. Its line is the number in its name."""
    place = Place(Path(f"po/{pair.split()[1]}.po"), int(name[1:]), name)
    segment = Segment(*texts, Languages(*pair.split()), Rules(**settings), place)
    reasons = {rule: Reason("why") for rule in rules}
    return Assessment(segment, reasons, estimate or Estimate(0))


@pytest.fixture
def review(opened, tmp_path):
    """Open a review page that lists these assessments."""

    def open_review(*assessments, **settings):
        page = ReviewPage("z_mean", **settings)
        for assessment in assessments:
            page.add(assessment)
        page.write(tmp_path / "a.html", "po")
        return opened(tmp_path / "a.html")

    return open_review


def left_edge(page, text):
    """How far from the left the first translation's `text` is drawn."""
    script = """(cell, text) => {
      const nodes = document.createTreeWalker(cell, NodeFilter.SHOW_TEXT);
      while (!nodes.nextNode().data.includes(text));
      const range = new Range(), start = nodes.currentNode.data.indexOf(text);
      range.setStart(nodes.currentNode, start);
      range.setEnd(nodes.currentNode, start + text.length);
      return range.getBoundingClientRect().left;
    }"""
    return page.locator(".translation").first.evaluate(script, text)


def assert_fits_a_phone(page):
    page.locator("details").evaluate_all("all => all.forEach(one => one.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    script = "all => all.map(one => one.getBoundingClientRect().toJSON())"
    for box in page.locator("td.text, td.reason:not(:empty)").evaluate_all(script):
        assert box["width"] > 330 and box["right"] <= 390
    script = "all => all.filter(one => one.scrollWidth > one.clientWidth + 1).length"
    assert page.locator("td").evaluate_all(script) == 0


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
    page.keyboard.press("End")
    page.wait_for_selector("#rows tbody tr:nth-child(150)")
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


def test_100_000_rows_are_drawn_as_they_are_scrolled_to(review):
    page = review(*(assessed(f"u{n}", "copied", estimate=Estimate(n)) for n in range(100_000)))
    assert len(cells(page, ".id")) == 100
    page.locator("#end").evaluate("end => end.scrollIntoView()")
    page.wait_for_selector("#rows tbody tr:nth-child(200)")
    assert cells(page, ".id") == [f"u{n}" for n in range(200)]
    page.fill("[name=text]", "u99999")
    assert cells(page, ".id") == ["u99999"]


def risky(risk):
    return Estimate(0, risk=risk)


MIXED = (
    assessed("u1", "not_accepted", estimate=risky(0.4)),
    assessed("u2", "major_error", estimate=risky(0.9), pair="en zh_Hans"),
    assessed("u3", "placeholders_differ", "copied", estimate=risky(0.1), pair="en zh-hant"),
    assessed("u4", "copied", estimate=risky(0.2), is_unfinished=True),
    assessed("u5", "placeholders_differ", estimate=risky(0.05)),
)


def test_errors_come_first_and_a_reason_can_be_hidden(review):
    page = review(*MIXED)
    assert cells(page, ".id") == ["u3", "u5", "u2", "u4", "u1"]
    assert cells(page, "tr:has(.state:text-is('fuzzy')) .id") == ["u4"]
    page.check("[name=hide][value=placeholders_differ]")
    assert cells(page, ".id") == ["u2", "u3", "u4", "u1"]
    assert cells(page, ".error") == []
    page.click("[type=reset]")
    page.select_option("[name=state]", "finished")
    assert cells(page, ".id") == ["u3", "u5", "u2", "u1"]


def test_the_order_follows_the_levels_that_are_set(review):
    page = review(*MIXED, level_of=lambda _, rule, __: "error" if rule == "copied" else None)
    assert cells(page, ".id") == ["u3", "u4", "u2", "u5", "u1"]


def test_each_menu_counts_the_rows_that_the_other_filters_leave(review):
    page = review(*MIXED)
    assert options(page, "languages") == ["en-de (3)", "en-zh_Hans (1)", "en-zh_Hant (1)"]
    page.select_option("[name=level]", "error")
    page.select_option("[name=languages]", "en-de")
    assert options(page, "languages") == ["en-de (1)", "en-zh_Hans (0)", "en-zh_Hant (1)"]
    assert options(page, "level") == ["error (1)", "warning (2)"]
    assert options(page, "reason")[0] == "copied (0)"


def test_the_filters_are_applied_after_back_and_reload(review, tmp_path):
    page = review(*MIXED)
    page.select_option("[name=languages]", "en-de")
    page.check("[name=hide][value=copied]")
    page.fill("[name=text]", "text")
    page.goto(write_lines(tmp_path / "other.html", ["<!doctype html>"]).as_uri())
    for move in (page.go_back, page.reload):
        move()
        assert cells(page, ".id") == ["u5", "u1"]
        assert page.input_value("[name=languages]") == "en-de"
        assert page.is_checked("[name=hide][value=copied]")


def test_a_changed_filter_shows_its_first_row(review):
    page = review(*(assessed(f"u{n}", ["copied", "empty"][n % 2]) for n in range(200)))
    page.evaluate("scrollTo(0, 3000)")
    page.select_option("[name=reason]", "empty")
    filters, first = page.locator("form").bounding_box(), page.locator(".id").first.bounding_box()
    assert filters["y"] + filters["height"] < first["y"] < 400


def test_search_ignores_case_accents_and_spaces_and_finds_a_line(review):
    texts = {
        "u1": "Öffnen Sie die STRASSE",
        "u12": "Enregistrer\u00a0: e\u0301te\u0301\n  10\u202f%",
        "u120": "İptal ışık",
        "u7": "مُحَرِّر",
    }
    page = review(*(assessed(name, "copied", texts=("a", text)) for name, text in texts.items()))
    queries = {"offnen sie die straße": "u1", "enregistrer : ÉTÉ 10 %": "u12", "IPTAL isik": "u120"}
    queries |= {"محرر": "u7", "de.po:12": "u12", " po/de.po:1: ": "u1"}
    for query, name in queries.items():
        page.fill("[name=text]", query)
        assert cells(page, ".id") == [name], query
    page.fill("[name=text]", "fr.po:12")
    assert cells(page, ".id") == [] and "No row" in page.text_content("#end")


def test_the_keyboard_alone_searches_and_goes_through_the_rows(review):
    page = review(*MIXED)
    page.keyboard.type("/de.po\njjk")
    assert cells(page, ".id") == ["u5", "u4", "u1"] and cells(page, "tr:focus .id") == ["u4"]


@pytest.mark.parametrize("target", ["ar", "xx"])
def test_arabic_runs_from_the_right_and_its_placeholders_do_not(review, target):
    texts = "Godot opens %s", "Godot يفتح الملف %s"
    estimate = Estimate(0, spans=(Span(17, 18, "major"),))
    page = review(assessed("u1", "copied", texts=texts, pair=f"en {target}", estimate=estimate))
    edges = [left_edge(page, text) for text in ("%", "s", "الملف", "يفتح", "Godot")]
    assert edges == sorted(edges)
    assert cells(page, "mark") == ["%s"] and page.get_attribute(".source", "dir") == "ltr"


def test_the_words_that_are_left_out_are_marked_in_the_source(review):
    spans = Span(0, 4, "minor", "fluency"), Span(2, 6, "major", "addition"), Span(9, 9, "major")
    estimate = Estimate(0, spans=spans, source_spans=(Span(3, 6, "major", "omission"),))
    texts = "Do not go", "Geht fort"
    page = review(assessed("u1", "major_error", texts=texts, estimate=estimate))
    assert cells(page, ".source mark") == ["not"] and cells(page, ".text")[1] == "Geht fort"
    assert cells(page, ".translation mark") == ["Geht", " f", ""]
    assert page.get_attribute(".translation mark", "title") == "minor fluency"


def test_inline_codes_are_shown_and_a_lost_one_is_named(cli, opened, tmp_path):
    source = 'Press <g id="1">OK</g> <ph id="2">&lt;img/></ph>now'
    lines = [
        '<xliff version="1.2"><file source-language="en" target-language="de"><body>',
        f'<trans-unit id="a"><source>{source}</source>',
        '<target>Jetzt <g id="1">OK</g> drücken</target></trans-unit></body></file></xliff>',
    ]
    job = write_lines(tmp_path / "a.xlf", lines)
    cli("check", job, "--flags-only", "--report", tmp_path / "a.html")
    page, lost = opened(tmp_path / "a.html"), '<ph id="2"><img/></ph>'
    assert cells(page, ".text") == [source.replace("&lt;", "<"), 'Jetzt <g id="1">OK</g> drücken']
    assert cells(page, ".unmatched") == [lost] and cells(page, ".why") == [f"lacks {lost}"]
    page.fill("[name=text]", "press ok now")
    assert cells(page, ".id") == ["a"]
    assert_fits_a_phone(opened(tmp_path / "a.html", width=390))


def test_the_comparison_shows_the_two_best_against_each_other(cli, opened, model, text, tmp_path):
    sources, translations, _ = columns(text, "dev")
    systems = {"one": translations, "two": [f"{one} Sie" for one in translations]}
    systems["one"][::2], systems["two"][::2] = systems["two"][::2], systems["one"][::2]
    files = [write_lines(tmp_path / f"{name}.txt", lines) for name, lines in systems.items()]
    files.append(write_lines(tmp_path / "broken.txt", [""] * len(sources)))
    source = write_lines(tmp_path / "source.txt", sources)
    cli("compare", "-s", source, *files, "-m", model, "--report", tmp_path / "a.html")
    page = opened(tmp_path / "a.html", width=390)
    assert page.text_content("h2") == "en-de: 3 systems on 60 sources"
    assert str(model) in page.text_content("p")
    assert "cannot separate" in page.text_content(".notice")
    explained = page.locator("dt").all_text_contents()
    assert explained == page.locator(".scrolling th").all_text_contents()[1:]
    gaps = np.subtract(*(scores(model, sources, lines) for lines in systems.values()))
    for name, own in {"one": -gaps, "two": gaps}.items():  # The label is HTER.
        lead = page.locator(f".lead:has(summary :text-is('{name}'))")
        assert f"better on {np.count_nonzero(own > 0)} of" in lead.text_content()
        assert lead.locator(".source").first.text_content() == sources[own.argmax()]
        assert "broken" not in lead.locator(".system b").all_text_contents()
    assert_fits_a_phone(page)


def test_the_stack_names_its_dev_set_and_the_models_it_dropped(cli, opened, model, text, tmp_path):
    copies = [shutil.copytree(model, tmp_path / name) for name in ("a", "b")]
    command = "stack", model, *copies, "--dev", text / "dev", "--out"
    cli(*command, tmp_path / "small", "--max-members", 2)
    cli(*command, tmp_path / "given", "--weights", "1:0:1")
    for name, reason in {"small": "left no room", "given": "was given no weight"}.items():
        page = opened(tmp_path / name / "report.html", width=390)
        assert "the dev set dev (60 rows)" in page.text_content("p")
        dropped = page.locator(".dropped b").all_text_contents()
        assert set(dropped) < set(map(str, [model, *copies]))
        assert reason in page.text_content(".dropped li")
        assert_fits_a_phone(page)
    assert dropped == [str(copies[0])]


def test_the_evaluation_fits_a_phone_and_has_the_direction_of_its_language(cli, opened, tmp_path):
    rows = [f"en-ar,Open file {n},Godot يفتح %s,{n / 20}" for n in range(20)]
    gold = write_lines(tmp_path / "gold.csv", ["lp,src,mt,hter", *rows])
    predicted = write_lines(tmp_path / "scores.txt", [str(n % 7 / 7) for n in range(20)])
    cli("evaluate", "--gold", gold, predicted, "--report", tmp_path / "a.html")
    page = opened(tmp_path / "a.html", width=390)
    assert left_edge(page, "%") < left_edge(page, "s") < left_edge(page, "Godot")
    assert page.get_attribute(".translation", "lang") == "ar-Arab"
    assert_fits_a_phone(page)
