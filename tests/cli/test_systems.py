"""`mtqe compare`."""

import json

import numpy as np
import pytest

from tests.support import columns, scores, write_lines

RUSSIAN = "Старый мост закрыли после сильного наводнения."


@pytest.fixture
def outputs(text, model, tmp_path):
    """The sources, and systems whose order is known: each takes a row's nth best translation."""
    sources, translations, _ = columns(text, "dev")
    candidates = [
        translations,
        *([f"{t} {end}" for t in translations] for end in ("Sie", "die Datei")),
    ]
    found = np.array([scores(model, sources, one) for one in candidates])
    ranked = np.take_along_axis(np.array(candidates), found.argsort(0), 0)  # The label is HTER.
    systems = {"worst": ranked[2], "best": ranked[0], "twin": ranked[0]}
    files = [write_lines(tmp_path / f"{name}.txt", lines) for name, lines in systems.items()]
    return write_lines(tmp_path / "source.txt", sources), files, np.sort(found, 0)


def results(cli, *arguments):
    status, out, _ = cli("compare", *arguments, "--json")
    assert status == 0
    return list(map(json.loads, out.splitlines()))


def test_systems_are_ranked_with_paired_tests(cli, model, outputs):
    source, files, found = outputs
    best, twin, worst = results(cli, "-s", source, *files, "-m", model)
    assert [(one["system"], one["rank"]) for one in (best, twin, worst)] == [
        ("best", 1),
        ("twin", 1),
        ("worst", 3),
    ]
    assert (best["score"], worst["score"]) == pytest.approx(found[[0, 2]].mean(1), abs=1e-5)
    assert (
        best["interval"][0] < best["score"] < best["interval"][1] and best["lang_pair"] == "en-de"
    )
    against = {one["system"]: one for one in best["against"]}
    assert against["twin"]["adjusted_p"] == 1
    assert against["worst"]["permutation_p"] < against["worst"]["adjusted_p"] < 0.01
    assert against["worst"]["interval"][1] < 0


@pytest.mark.parametrize(("lines", "times", "p"), [(2, 50, 0.5), (1, 1, 1), (5, 20, 1 / 16)])
def test_a_few_sources_give_no_winner_however_often_they_repeat(
    cli, model, outputs, lines, times, p
):
    source, (worst, best, _), _ = outputs
    for path in (source, worst, best):
        write_lines(path, path.read_text().splitlines()[:lines] * times)
    command = "-s", source, worst, best, "-m", model, "--lang-pair", "en-de"
    for one in results(cli, *command):
        assert (one["rank"], one["sources"], one["interval"]) == (1, lines, [None, None])
        assert one["against"][0]["adjusted_p"] == p
    _, out, err = cli("compare", *command)
    assert "at least 6 different sources" in err and "nan" not in out
    assert out.count("  best: ") == lines


def test_a_repeated_source_counts_once(cli, model, outputs):
    source, files, _ = outputs
    before = results(cli, "-s", source, *files, "-m", model)
    for path in (source, *files):
        lines = path.read_text().splitlines()
        write_lines(path, lines + lines[:1] * 200)
    after = results(cli, "-s", source, *files, "-m", model)
    for key in ("score", "rank", "sources"):
        assert [one[key] for one in after] == pytest.approx([one[key] for one in before], abs=1e-5)


@pytest.mark.parametrize("failure", ["empty", "wrong_language", "copied"])
def test_no_translation_never_wins(cli, model, outputs, tmp_path, failure):
    source, files, _ = outputs
    sources = source.read_text().splitlines()
    lines = {"empty": [""] * 60, "wrong_language": [RUSSIAN] * 60, "copied": sources}[failure]
    broken = write_lines(tmp_path / "broken.txt", lines)
    *_, last = results(cli, "-s", source, broken, *files, "-m", model)
    assert (last["system"], last["rank"], last["flagged"]) == ("broken", 4, 1)


def test_two_systems_of_two_languages_need_the_pair(refusal, model, outputs, tmp_path):
    source, files, _ = outputs
    russian = write_lines(tmp_path / "ru.txt", [RUSSIAN] * 60)
    assert "--lang-pair" in refusal("compare", "-s", source, files[0], russian, "-m", model)


def test_a_table_in_any_order_gives_the_same(cli, model, outputs, tmp_path):
    source, files, _ = outputs
    rows = [
        json.dumps({"engine": path.stem, "src": one, "mt": text})
        for n, path in enumerate(files)
        for one, text in list(
            zip(*(p.read_text().splitlines() for p in (source, path)), strict=True)
        )[:: -1 if n else 1]
    ]
    of_table = results(cli, write_lines(tmp_path / "all.jsonl", rows), "-m", model)
    of_files = results(cli, "-s", source, *files, "-m", model)
    for key in ("system", "rank", "score"):
        assert [one[key] for one in of_table] == pytest.approx(
            [one[key] for one in of_files], abs=1e-5
        )


def test_the_rows_where_they_differ_most_are_shown(cli, model, outputs, tmp_path):
    source, files, found = outputs
    out = cli("compare", "-s", source, *files, "-m", model, "--report", tmp_path / "a.html").out
    widest = source.read_text().splitlines()[np.ptp(found, axis=0).argmax()]
    assert out.partition("differ most:\n")[2].startswith(f'"{widest[:70]}')
    assert (tmp_path / "a.html").read_text().count("rowspan") == 50  # The best two are twins.


def test_outputs_of_another_length_are_refused(refusal, model, outputs, tmp_path):
    source, files, _ = outputs
    short = write_lines(tmp_path / "short.txt", ["a"])
    assert "short.txt" in refusal("compare", "-s", source, files[0], short, "-m", model)
    assert "at least two" in refusal("compare", "-s", source, files[0], files[0], "-m", model)
