import json

import numpy as np
import pytest

import mtqe
from mtqe.datasets import sample
from tests.support import ROOT, columns, read_lines, scores, train, write_lines


@pytest.fixture(scope="module")
def table(model, tmp_path_factory):
    """Labels that the model knows closely in en-de, and hardly in en-gsw, which is as German."""
    sources, translations, _ = (
        one[-600:] for one in columns(sample.prefix("train").parent, "train")
    )
    found = np.array(scores(model, sources, translations))
    noise = np.random.default_rng(0).normal(size=600) * found.std() * np.tile([0.1, 5], 300)
    rows = zip(
        ["en-US-de", "en-gsw"] * 300, sources, translations, map(str, found + noise), strict=True
    )
    path = tmp_path_factory.mktemp("calibration") / "rows.tsv"
    return write_lines(path, ["lang_pair\tsrc\tmt\thter", *map("\t".join, rows)]), np.median(found)


def test_each_language_pair_gets_its_interval_and_threshold(cli, model, table, tmp_path):
    rows, bar = table
    result = cli("calibrate", model, "--data", rows, "--out", tmp_path, "--worse-than", bar)
    assert "en-gsw has too few rows, or too few that the model can tell are good" in result.err
    out = cli("score", rows, "-m", tmp_path, "--format", "jsonl").out
    found = [json.loads(line) for line in out.splitlines()]
    for own in (found[::2], found[1::2]):
        covered = [row["interval"][0] <= float(row["hter"]) <= row["interval"][1] for row in own]
        assert np.mean(covered) == pytest.approx(0.9, abs=0.03)
    accepted = [row for row in found if row["decision"] == "accept"]
    assert len(accepted) > 100
    assert {row["lang_pair"] for row in accepted} == {"en-US-de"}
    assert np.mean([float(row["hter"]) > bar for row in accepted]) <= 0.05
    assert f"Kept {len(accepted)} of 600" in cli("filter", rows, "-m", tmp_path, "--accepted").err

    best, scorer = min(accepted, key=lambda row: row["score"]), mtqe.load(tmp_path)
    pair = [best["src"]], [best["mt"]]
    assert [scorer.score(*pair, lang_pair=p)[0].decision for p in ("en-de", "en-gsw")] == [
        "accept",
        "review",
    ]
    other = cli("score", "sample/dev", "-m", tmp_path, "--lang-pair", "en-it", "--format", "tsv")
    assert other.err.count("not calibrated on en-it") == 1
    assert not cli(
        "score", "sample/dev", "-m", tmp_path, "--lang-pair=en-it", "--format=scores"
    ).err


SOURCE = "The old bridge was closed after the flood."
GERMAN = "Die alte Brücke wurde nach der Flut gesperrt."
DUTCH = "De oude brug werd na de overstroming gesloten."


def test_rows_that_name_no_pair_are_calibrated_for_their_own(cli, model, table, tmp_path):
    lines = [line.partition("\t")[2] for line in read_lines(table[0])]
    unnamed = write_lines(tmp_path / "unnamed.tsv", lines)
    result = cli("calibrate", model, "--data", unnamed, "--out", tmp_path, "--worse-than", 1)
    assert "taken to be en-de" in result.err
    scorer = mtqe.load(tmp_path)
    for pairs in (None, ["en-de", "en-nl"]):
        found = scorer.score([SOURCE] * 2, [GERMAN, DUTCH], lang_pair=pairs)
        assert [one.decision for one in found] == ["accept", "review"]


def test_a_file_of_several_unnamed_pairs_is_identified_row_by_row(cli, model, tmp_path):
    rows = [f"{SOURCE} {n}\t{text} {n}\t0.2" for text in (GERMAN, DUTCH) for n in range(20)]
    path = write_lines(tmp_path / "rows.tsv", ["src\tmt\thter", *rows, "Yes\tJa\t0.2"])
    result = cli("calibrate", model, "--data", path, "--out", tmp_path)
    lines = [line.split()[:2] for line in result.out.splitlines()]
    assert lines[1:] == [["en-de", "20"], ["en-nl", "20"]]
    assert "1 rows of" in result.err


def test_rows_in_no_known_language_need_their_pair(cli, refusal, model, tmp_path):
    path = write_lines(tmp_path / "a.tsv", ["src\tmt\thter", *(f"{n}\t{n}\t0" for n in range(20))])
    command = "calibrate", model, "--data", path, "--out", tmp_path
    assert "Add --lang-pair" in refusal(*command)
    assert cli(*command, "--lang-pair", "en-de").status == 0


def test_labels_beyond_the_models_range_get_no_interval(cli, refusal, model, tmp_path):
    rows = [f"{SOURCE} {n}\t{GERMAN} {n}\t{n / 40}" for n in range(80)]
    path = write_lines(tmp_path / "rows.tsv", ["src\tmt\thter", *rows])
    command = "calibrate", model, "--data", path, "--out", tmp_path
    assert "outside the model's range" in refusal(*command)
    assert "gets no intervals" in cli(*command, "--worse-than", 2).err
    (estimate,) = mtqe.load(tmp_path).score([SOURCE], [GERMAN])
    assert estimate.interval is None and estimate.decision


def test_what_cannot_be_promised_is_refused(refusal, model, table, text, tmp_path):
    command = "calibrate", model, "--out", tmp_path, "--data"
    assert "too few for that promise" in refusal(
        *command, table[0], "--worse-than", 1, "--risk", 0.001
    )
    assert "too few for that coverage" in refusal(*command, table[0], "--coverage", 0.9999)
    assert "between 0 and 1" in refusal(*command, table[0], "--coverage", 90)
    for seen in ("train", "dev"):
        assert "would overstate" in refusal(*command, text / seen)
    assert "makes no decisions" in refusal("filter", table[0], "-m", model, "--accepted")
    assert not list(tmp_path.iterdir())


def test_rows_are_recognised_after_a_split_and_more_training(
    refusal, finetuning, model, text, table, tmp_path
):
    settings = f"init={model}", f"data.train={table[0]}", "data.dev=null"
    further = train("finetune", finetuning, tmp_path / "run", *settings).model
    for seen in (table[0], text / "train"):
        assert "would overstate" in refusal("calibrate", further, "--data", seen, "--out", tmp_path)


def test_rows_are_recognised_in_any_part_of_a_set(cli, refusal, finetuning, text, table, tmp_path):
    """The leak guard has changed the set too, and the rows are in capitals."""
    rows = ["\t".join(row).upper() for row in zip(*columns(text, "train"), strict=True)]
    guard = write_lines(tmp_path / "guard.tsv", ["src\tmt\thter", *rows[:5]])
    model = train("finetune", finetuning, tmp_path / "run", f"data.leak_guard={guard}").model
    part = write_lines(tmp_path / "part.tsv", ["src\tmt\thter", *rows[50:150]])
    mixed = [*read_lines(table[0]), *(f"en-de\t{row}" for row in rows[:45])]
    mixed = write_lines(tmp_path / "mixed.tsv", mixed)
    for name, flag in {"calibrate": "--data", "stack": "--dev"}.items():
        command = name, model, "--out", tmp_path / name, flag
        assert "would overstate" in refusal(*command, part)
        assert "40 of 645 rows are left out" in cli(*command, mixed).err
    chosen_on = write_lines(tmp_path / "chosen.tsv", read_lines(table[0])[:100])
    command = "calibrate", tmp_path / "stack", "--out", tmp_path / "again", "--data", chosen_on
    assert "would overstate" in refusal(*command)


def test_a_model_of_format_1_knows_its_whole_sets(refusal, text, tmp_path):
    stored = ROOT / "tests/promises/format-1/source"
    assert "overstate" in refusal("calibrate", stored, "--data", text / "train", "--out", tmp_path)


@pytest.mark.parametrize(("command", "flag"), [("calibrate", "--data"), ("stack", "--dev")])
def test_the_reading_flags_apply_and_the_scale_must_be_the_models(
    cli, refusal, model, table, tmp_path, command, flag
):
    header, *rows = read_lines(table[0])
    percent = [f"{rest}\t{100 * float(x)}" for rest, x in (row.rsplit("\t", 1) for row in rows)]
    path = write_lines(tmp_path / "percent.tsv", [header, *percent])
    assert "Put it on that scale" in refusal(command, model, flag, path, "--out", tmp_path / "a")
    path.write_text("\n".join([header.replace("src", "English"), *rows]), encoding="utf-16-le")
    flags = "--encoding", "utf-16-le", "--source-column", "English"
    assert cli(command, model, flag, path, "--out", tmp_path / "b", *flags).status == 0
