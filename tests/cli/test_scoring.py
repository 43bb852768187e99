import csv
import gzip
import json

import pytest

import mtqe
from tests.support import read_lines, write_lines


def test_two_files_give_one_score_a_line(cli, model, text):
    status, out, _ = cli("score", "-s", text / "dev.src", "-t", text / "dev.mt", "-m", model)
    estimates = mtqe.load(model).score(read_lines(text / "dev.src"), read_lines(text / "dev.mt"))
    assert status == 0
    assert all(len(line.partition(".")[2]) == 6 for line in out.splitlines())
    # On a GPU, the last digit may depend on the batch.
    expected = pytest.approx([estimate.score for estimate in estimates], abs=2e-6)
    assert list(map(float, out.splitlines())) == expected


def test_a_table_keeps_its_columns_and_its_text_stays_text(cli, model, tmp_path):
    rows = ["id,Source,MT,score", '7,"Open, now",=1+1,-0.5', "8,Close,,3"]
    cli("score", write_lines(tmp_path / "in.csv", rows), "-m", model, "-o", tmp_path / "out.csv")
    header, first, second = csv.reader(read_lines(tmp_path / "out.csv"))
    assert header == ["id", "Source", "MT", "input_score", "score", "flags"]
    assert first[:4] == ["7", "Open, now", "'=1+1", "-0.5"]
    assert (first[5], second[5]) == ("", "empty")


def test_json_lines_can_be_compressed(cli, model, text, tmp_path):
    cli("score", text / "dev", "-m", model, "-o", tmp_path / "out.jsonl.gz")
    rows = gzip.decompress((tmp_path / "out.jsonl.gz").read_bytes()).splitlines()
    assert len(rows) == 60
    assert list(json.loads(rows[0])) == ["src", "mt", "score", "flags"]


@pytest.mark.parametrize("form", ["scores", "tsv", "csv", "jsonl"])
def test_evaluate_reads_what_score_writes(cli, model, text, tmp_path, form):
    out = tmp_path / f"out.{form}"
    cli("score", text / "dev", "-m", model, "-o", out)
    figures = json.loads(cli("evaluate", "--gold", text / "dev", out, "--json").out)
    saved = json.loads((model / "model.json").read_text())["provenance"]["figures"]
    assert figures["pearson"] == pytest.approx(saved["dev_pearson"], abs=1e-3)


def test_evaluate_gives_the_four_figures(cli, tmp_path):
    gold = write_lines(tmp_path / "gold", [1, 2, 3, 4])
    predicted = write_lines(tmp_path / "predicted", [1, 3, 2, 8])
    figures = json.loads(cli("evaluate", "--gold", gold, predicted, "--json").out)
    expected = {"pearson": 10 / 145**0.5, "spearman": 0.8, "mae": 1.5, "rmse": 4.5**0.5, "n": 4}
    assert {name: figures[name] for name in expected} == pytest.approx(expected)
    assert "0.8305    0.8000  1.5000  2.1213" in cli("evaluate", "--gold", gold, predicted).out


def test_constant_predictions_have_no_correlation(cli, tmp_path):
    gold, flat = write_lines(tmp_path / "gold", [1, 2]), write_lines(tmp_path / "flat", [1, 1])
    _, out, err = cli("evaluate", "--gold", gold, flat, "--json")
    assert json.loads(out)["pearson"] is None
    assert "constant" in err


def test_a_failure_leaves_the_earlier_output(refusal, model, tmp_path):
    out = write_lines(tmp_path / "out.tsv", ["earlier"])
    table = write_lines(tmp_path / "in.tsv", ["src\tmt", "a\tb", "a\tb\tc"])
    assert "line 3 has 3 cells" in refusal("score", table, "-m", model, "-o", out)
    assert read_lines(out) == ["earlier"]
    assert len(list(tmp_path.iterdir())) == 2


def test_json_values_keep_their_types(cli, model, tmp_path):
    row = {"id": 7, "tags": ["a"], "note": None, "src": "Open", "mt": "Öffnen"}
    out = cli("score", write_lines(tmp_path / "in.jsonl", [json.dumps(row)]), "-m", model).out
    assert row.items() <= json.loads(out).items()


def test_an_output_that_links_to_the_input_loses_no_row(cli, model, tmp_path):
    table = write_lines(tmp_path / "in.tsv", ["src\tmt", "a\tb"])
    (tmp_path / "link.tsv").symlink_to(table)
    cli("score", table, "-m", model, "-o", tmp_path / "link.tsv")
    assert read_lines(table)[1].startswith("a\tb\t0.")
