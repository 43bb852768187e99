"""`mtqe evaluate` on several systems and language pairs, and both reports."""

import json
from html.parser import HTMLParser

import numpy as np
import pytest

from tests.support import write_lines

HOSTILE = '<script>alert("x")</script> & <img src=//a>'


@pytest.fixture
def files(tmp_path):
    gold, first, second = np.random.default_rng(0).normal(size=(3, 200))
    gold[100:] += 10
    rows = (
        f"{'ab-cd' if at < 100 else 'ef-gh'}\t{HOSTILE}\tשלום {at}\t{one}"
        for at, one in enumerate(gold)
    )
    return (
        write_lines(tmp_path / "gold.tsv", ["lp\tsrc\tmt\tz_mean", *rows]),
        write_lines(tmp_path / "weak", gold + 3 * first),
        write_lines(tmp_path / "strong", gold + second),
    )


def test_systems_are_compared_and_pairs_are_shown_apart(cli, files):
    weak, strong = map(json.loads, cli("evaluate", "--json", "--gold", *files).out.splitlines())
    low, high = weak["intervals"]["pearson"]
    assert low < weak["pearson"] < high < strong["pearson"]
    each = [weak["by_lang_pair"][pair]["pearson"] for pair in ("ab-cd", "ef-gh")]
    assert weak["mean_pearson"] == pytest.approx(np.mean(each))
    assert weak["mean_pearson"] < 0.5 < weak["pearson"]
    (rival,) = strong["against"]
    assert 0 < rival["interval"][0] < rival["pearson_gain"] < rival["interval"][1]
    assert max(rival["williams_p"], rival["bootstrap_p"]) < 0.01
    same = [
        a == b
        for a, b in zip(*(one["signature"].split("|") for one in (weak, strong)), strict=True)
    ]
    assert same == [True, True, False, True]
    assert f"{files[2]} over {files[1]}" in cli("evaluate", "--gold", *files).out


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, _):
        self.tags.append(tag)

    def handle_data(self, data):
        self.texts.append(data)


def test_the_evaluation_report_keeps_text_as_text(cli, files, tmp_path):
    cli("evaluate", "--report", tmp_path / "a.html", "--gold", *files[:2])
    page = Page(tmp_path / "a.html")
    assert not {"script", "img", "link"} & set(page.tags)
    assert (page.tags.count("svg"), page.texts.count(HOSTILE)) == (3, 20)
    errors = np.loadtxt(files[1]) - np.loadtxt(
        files[0], skiprows=1, usecols=3, delimiter="\t", encoding="utf-8"
    )
    misses = [text for text in page.texts if text.startswith("שלום")]
    assert misses[::10] == [f"שלום {errors.argmax()}", f"שלום {errors.argmin()}"]


def test_the_score_report_begins_with_the_worst_row(cli, model, files, tmp_path):
    out = cli(
        "score", files[0], "-m", model, "--format", "scores", "--report", tmp_path / "a.html"
    ).out
    page, found = Page(tmp_path / "a.html"), np.array(out.split(), float)
    rows = [int(text.split()[1]) for text in page.texts if text.startswith("שלום")]
    assert found[rows].tolist() == sorted(found, reverse=True)[:100]
    assert "script" not in page.tags
    assert "placeholders differ" in page.texts
