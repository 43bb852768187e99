"""`mtqe evaluate` on several systems and language pairs, and both reports."""

import json
from html.parser import HTMLParser

import numpy as np
import pytest

from tests.support import columns, write_lines

HOSTILE = '<script>alert("x")</script> & <img src=//a>'


@pytest.fixture
def files(tmp_path):
    gold, first, second = np.random.default_rng(0).normal(size=(3, 200))
    gold[100:] += 10
    rows = (
        f"{'ab-cd' if at < 100 else 'ef-gh'}\t{HOSTILE}{at}\tשלום {at}\t{one}"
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
    assert rival["bootstrap_p"] < 0.01 and rival["williams_p"] is None  # That is for one pair.
    same = [
        a == b
        for a, b in zip(*(one["signature"].split("|") for one in (weak, strong)), strict=True)
    ]
    assert same == [True, True, False, True]
    assert f"{files[2]} over {files[1]}" in cli("evaluate", "--gold", *files).out


GOLD = ["id\ten\tde\thter", "0\ta\tw\t0.1", "1\ta\tx\t0.4", "2\tc\ty  z\t0.2", "3\td\tz\t0.3"]
NAMED = "--source-column", "en", "--translation-column", "de"


@pytest.mark.parametrize("header", ["src,mt,score", "en,de,score"])
def test_predictions_are_matched_to_the_gold_by_their_text(cli, refusal, tmp_path, header):
    start = "evaluate", *NAMED, "--gold", write_lines(tmp_path / "gold.tsv", GOLD)
    rows = [header, "a,w,0.1", "c,y z,0.2", "d,z,0.3"]
    found = cli(*start, write_lines(tmp_path / "a.csv", [*rows, "a,x,0.4"]), "--json").out
    assert json.loads(found)["mae"] == 0
    other = write_lines(tmp_path / "a.csv", [*rows, "a,other,0.4"])
    assert "gold.tsv, line 3: 'x'" in refusal(*start, other)


def test_only_the_reviewed_rows_of_a_table_are_evaluated(cli, tmp_path):
    rows = ["a,eins zwei,eins drei", "b,vier,", "c,fünf,sechs", "d,acht,"]
    gold = write_lines(tmp_path / "back.csv", ["src,mt,post_edit", *rows])
    scored = ["src,mt,score", "a,eins zwei,0.5", "b,vier,0", "c,fünf,1", "d,acht,0"]
    out = cli("evaluate", "--json", "--gold", gold, write_lines(tmp_path / "a.csv", scored)).out
    assert (json.loads(out)["n"], json.loads(out)["mae"]) == (2, 0)


@pytest.mark.parametrize(
    "rows", [["id,score", "0,1", "2,2", "3,3", "1,4"], ["src,score", "a,1", "c,2", "d,3", "a,4"]]
)
def test_another_order_with_no_translations_is_refused(refusal, tmp_path, rows):
    files = write_lines(tmp_path / "gold.tsv", GOLD), write_lines(tmp_path / "a.csv", rows)
    assert "Sort them alike" in refusal("evaluate", *NAMED, "--gold", *files)


@pytest.mark.parametrize("last", ["\t\t\t0.25", "\tAverage:\t\t0.25", "Total\t\t\t1"])
def test_a_row_of_totals_is_named(refusal, tmp_path, last):
    files = write_lines(tmp_path / "gold.tsv", [*GOLD, last]), write_lines(tmp_path / "a", range(5))
    assert "line 6 has a label but no pair of texts" in refusal(
        "evaluate", *NAMED, "--gold", *files
    )


@pytest.fixture
def labelled(text, tmp_path):
    """Writes the dev rows with some labels. Their `z_mean` falls in a line with their `hter`."""

    def write(*labels):
        rows = (
            {"src": source, "mt": mt, "hter": float(hter), "z_mean": 1 - 4 * float(hter)}
            for source, mt, hter in zip(*columns(text, "dev"), strict=True)
        )
        kept = (json.dumps({key: row[key] for key in ("src", "mt", *labels)}) for row in rows)
        return write_lines(tmp_path / f"{'-'.join(labels)}.jsonl", kept)

    return write


@pytest.mark.parametrize("given", ["model", "scores.hter", "notes.po"])
def test_predictions_of_hter_are_turned_to_meet_z_mean(
    cli, refusal, model, labelled, text, tmp_path, given
):
    entries = (
        "msgid {}\nmsgstr {}".format(*(json.dumps(side, ensure_ascii=False) for side in pair))
        for *pair, _ in zip(*columns(text, "dev"), strict=True)
    )
    job = write_lines(tmp_path / "job.po", entries) if given == "notes.po" else text / "dev"
    cli("score", job, "-m", model, "-o", tmp_path / given)
    system = ["-m", model] if given == "model" else [tmp_path / given]
    start = "evaluate", *system, "--json", "--report", tmp_path / "a.html", "--gold"
    same, other = (json.loads(cli(*start, labelled(one)).out) for one in ("hter", "z_mean"))
    assert other["pearson"] == pytest.approx(same["pearson"]) != 0
    assert same["mae"] > 0
    assert (other["mae"], other["rmse"]) == (None, None)
    assert "predicts hter, but" in refusal(*start, labelled("z_mean", "hter"))


def test_predictions_that_do_not_say_their_label(cli, refusal, labelled, text, tmp_path):
    start = "evaluate", write_lines(tmp_path / "a", columns(text, "dev")[2]), "--json", "--gold"
    assert "both z_mean and hter" in refusal(*start, labelled("z_mean", "hter"))
    assert json.loads(cli(*start, labelled("z_mean", "hter"), "--label", "hter").out)["mae"] == 0
    assert "seem to be of another label" in refusal(*start, labelled("z_mean"))
    insisted = cli(*start, labelled("z_mean"), "--label", "z_mean").out
    assert json.loads(insisted)["pearson"] == pytest.approx(-1)
    assert "Leave --better out" in refusal(*start, labelled("hter"), "--better", "higher")


SCALES = {
    "z": lambda quality: quality,
    "share": lambda quality: 1 / (1 + np.exp(-quality)),
    "percent": lambda quality: 100 / (1 + np.exp(-quality)),
    "stars": lambda quality: (3 + quality).round().clip(1, 5),
}


@pytest.mark.parametrize("of_gold", SCALES)
@pytest.mark.parametrize("of_scores", SCALES)
def test_errors_are_given_only_on_one_scale(cli, tmp_path, of_gold, of_scores):
    quality, noise = np.random.default_rng(0).normal(size=(2, 100))
    gold = write_lines(tmp_path / "gold", SCALES[of_gold](quality))
    scores = write_lines(tmp_path / "scores", SCALES[of_scores](0.2 + (quality + noise) / 2))
    _, out, err = cli("evaluate", "--json", "--gold", gold, scores)
    found, differ = json.loads(out), of_gold != of_scores
    assert found["pearson"] > 0.5
    assert [found["mae"] is None, found["rmse"] is None, "different scales" in err] == [differ] * 3


@pytest.mark.parametrize(("name", "factor"), [("effort", 1), ("hter", 100)])
def test_a_model_has_no_errors_against_another_label_or_unit(
    cli, model, text, tmp_path, name, factor
):
    rows = (f"{s}\t{t}\t{factor * float(x)}" for s, t, x in zip(*columns(text, "dev"), strict=True))
    gold = write_lines(tmp_path / "gold.tsv", [f"src\tmt\t{name}", *rows])
    found = json.loads(cli("evaluate", "--json", "--gold", gold, "--label", name, "-m", model).out)
    assert (found["mae"], found["rmse"]) == (None, None) and found["pearson"]


def test_a_few_repeated_sources_give_no_test(cli, tmp_path):
    rows = [f"source {n}\ttranslation {n}\t{n}" for n in range(4)] * 50
    gold = write_lines(tmp_path / "gold.tsv", ["src\tmt\tlabel", *rows])
    files = [write_lines(tmp_path / order, order * 50) for order in ("0213", "0123")]
    _, out, err = cli("evaluate", "--json", "--gold", gold, *files)
    (test,) = json.loads(out.splitlines()[1])["against"]
    assert [test["bootstrap_p"], test["williams_p"], *test["interval"]] == [None] * 4
    assert "need 10 different sources" in err
    assert "nan" not in cli("evaluate", "--gold", gold, *files).out


def test_a_model_is_told_the_golds_language_pair(cli, model, text, tmp_path):
    sources, translations, labels = columns(text, "dev")
    translations[:20] = ["Старый мост закрыли после сильного наводнения."] * 20
    rows = map("\t".join, zip(sources, translations, labels, strict=True))
    gold = write_lines(tmp_path / "gold.tsv", ["lp\tsrc\tmt\thter", *(f"en-de\t{r}" for r in rows)])
    cli("score", gold, "-m", model, "-o", tmp_path / "scores.hter")
    out = cli("evaluate", "--json", "--gold", gold, tmp_path / "scores.hter", "-m", model).out
    of_file, of_model = map(json.loads, out.splitlines())
    assert of_model["mae"] == pytest.approx(of_file["mae"], abs=1e-5)


def test_a_report_does_not_replace_an_input(refusal, files):
    assert "would overwrite" in refusal("evaluate", "--report", files[1], "--gold", *files)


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
    assert page.tags.count("svg") == 3
    assert "".join(page.texts).count(HOSTILE) == 20
    errors = np.loadtxt(files[1]) - np.loadtxt(
        files[0], skiprows=1, usecols=3, delimiter="\t", encoding="utf-8"
    )
    misses = [text for text in page.texts if text.startswith("שלום")]
    assert misses[::10] == [f"שלום {errors.argmax()}", f"שלום {errors.argmin()}"]
