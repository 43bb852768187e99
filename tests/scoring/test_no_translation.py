"""A row that is no translation gets the worst score, and no model gives a score that is NaN."""

import json
import math

import pytest
from safetensors.torch import load_file, save

import mtqe
from mtqe.checks.flags import reasons
from mtqe.checks.no_translation import is_surely_no_translation
from mtqe.checks.rows import languages_named
from mtqe.labels.scale import Label
from mtqe.models.folder import ModelFolder, write_folder
from mtqe.opening import open_model
from mtqe.scoring.backend import resumable
from mtqe.scoring.torch_backend import TorchBackend
from mtqe.scoring.worst_score import worst_score
from mtqe.texts.segment import Segment
from tests import hugging_face
from tests.support import ROOT, read_lines, write_lines

STORED = ROOT / "tests/promises"
GRADED, WORST = STORED / "format-2/models/graded", -11  # A tiny model that gives risks.
SOURCE = "The old bridge was closed after the flood."
GERMAN = "Die alte Brücke wurde nach der Flut gesperrt."
DUTCH = "De oude brug werd na de overstroming gesloten."
FRENCH = "Le vieux pont a été fermé après la crue."

THAI = "ไม่สามารถบันทึกไฟล์ได้ โปรดลองอีกครั้งในภายหลัง"


def is_no_translation(pair, source, translation):
    segment = Segment(source, translation, languages_named(pair))
    return is_surely_no_translation(reasons([segment])[0])


@pytest.mark.parametrize(
    ("pair", "source", "translation"),
    [
        (None, SOURCE, " "),
        (None, SOURCE, "\u200b"),
        (None, "", GERMAN),
        (None, SOURCE, SOURCE),
        ("en-de", "Open the file.", "Open the file."),
        ("en-de", "Could not open the file", "Could not open the file"),
        ("en-de", "click the button to save it .", "click the button to save it ."),
        ("en-fr", "DOGS MUST BE KEPT ON A LEASH.", "DOGS MUST BE KEPT ON A LEASH."),
        (None, "Öffnen Sie die Datei.", "Öffnen Sie die Datei."),
        ("zh-en", "今天的风太大了。", "今天的风太大了。"),
        ("th-en", THAI, THAI),
        ("hi-en", "पुराना पुल बंद है।", "पुराना पुल बंद है।"),
        ("en-de", SOURCE, DUTCH),
        ("en-de", SOURCE, "After the flood, they shut the old bridge."),
        ("en-de", SOURCE, "The old Brücke was closed after the flood."),
        ("en-ja", SOURCE, "I am sorry, but I cannot translate that."),
        ("en-de", "Open file", "Открыть файл"),
        ("en-de", GERMAN, SOURCE),
    ],
)
def test_what_is_no_translation(pair, source, translation):
    assert is_no_translation(pair, source, translation)


@pytest.mark.parametrize("pair", [None, "en-de", "en-ru", "en-zh"])
@pytest.mark.parametrize(
    "text",
    [
        "",
        "Visual Studio Code",
        "Bank of America",
        "Star Wars Fallen order.",
        "The Lord of the Rings",
        "Ludwig van Beethoven",
        "Procter and Gamble Co.",
        "Acme Cloud Backup for teams",
        "Dabir D, Luetkens J, Kuetting D et al.",
        "git push origin main",
        "git add .",
        "$ sudo apt install curl wget",
        "pip install numpy scipy pandas matplotlib seaborn torch pillow requests",
        'git commit -m "fix the bug in the parser and add a test"',
        "docker run --rm -it ubuntu bash",
        "SELECT name FROM users WHERE id = 1;",
        "max_retry_count",
        "com.example.app.main",
        "settings.account.delete_button.label",
        "THIS_IS_THE_NAME_OF_A_SETTING",
    ],
)
def test_a_name_a_command_or_an_identifier_may_stay_as_it_is(pair, text):
    assert not is_no_translation(pair, text, text)


@pytest.mark.parametrize(
    ("pair", "source", "translation"),
    [
        ("en-de", SOURCE, GERMAN),
        ("en-de", SOURCE, "Die alte Brücke wurde nach"),
        ("en_US-en_GB", SOURCE, SOURCE),
        ("en-de", FRENCH, GERMAN),  # The source is the one in another language.
        ("en-de", GERMAN, GERMAN),
        (None, SOURCE, DUTCH),
        ("en-ru", "Run git push origin main first.", "Выполните git push origin main first."),
        ("en-de", "Run git rebase and force push", "Führe git rebase and force push aus"),
        ("ru-en", "Реджеп Тайип Эрдоган", "Recep Tayyip Erdoğan"),
        ("en-de", "Simplified Chinese", "简体中文"),
        ("en-de", "Russian", "Русский"),
    ],
)
def test_what_is_a_translation(pair, source, translation):
    assert not is_no_translation(pair, source, translation)


@pytest.mark.parametrize(
    ("name", "worst"),
    [
        ("format-1/source", 0.714286),
        ("format-1/siamese", 0.714286),
        ("format-1/ensemble", 0.714286),
        ("format-2/models/graded", WORST),
    ],
)
def test_python_gives_the_worst_end_of_the_models_range(name, worst):
    translations = [GERMAN, "", SOURCE, DUTCH]
    right, *others = mtqe.load(STORED / name).score([SOURCE] * 4, translations, lang_pair="en-de")
    assert [one.score for one in others] == [worst] * 3
    assert right.score != worst and right.risk != 1
    assert {one.risk for one in others} == {None if right.risk is None else 1}


@pytest.mark.parametrize(("higher_is_better", "worst"), [(True, -0.8), (False, 2.2), (None, None)])
def test_a_label_without_a_range_ends_at_five_scales(higher_is_better, worst):
    label = Label(name="quality", higher_is_better=higher_is_better, offset=0.7, scale=0.3)
    assert worst_score(label) == pytest.approx(worst)


def with_bias(folder, head, bias, **label):
    """A copy of the graded model with another bias in one head, and perhaps another label."""
    stored = ModelFolder.at(GRADED)
    weights = load_file(stored.file("network.safetensors"))
    weights[f"{head}.bias"].fill_(bias)
    files, old = {**stored.files, "network.safetensors": save(weights)}, stored.description
    write_folder(folder, old.kind, old.architecture, old.label.model_copy(update=label), files, {})
    return folder


def test_no_translation_scores_below_the_worst_of_a_label_without_a_range(tmp_path):
    model = mtqe.load(with_bias(tmp_path / "model", "out", -100, lowest=None, highest=None))
    right, empty = model.score([SOURCE] * 2, [GERMAN, ""])
    assert right.score == empty.score


def test_a_transquest_model_has_a_worst_score_once_it_has_a_direction(cli, text, tmp_path):
    folder = hugging_face.xlmr(tmp_path / "model", text, "XLMRobertaForSequenceClassification")
    (folder / "model_args.json").write_text("{}")
    assert abs(mtqe.load(folder).score([SOURCE], [""])[0].score) < 1
    assert mtqe.load(folder, better="higher").score([SOURCE], [""])[0].score == -5
    table = write_lines(tmp_path / "job.tsv", ["src\tmt", f"{SOURCE}\t{SOURCE}"])
    assert (
        cli("score", table, "-m", folder, "--better=lower", "--format=scores").out == "5.000000\n"
    )
    with pytest.raises(mtqe.UserError, match="'higher' or 'lower'"):
        mtqe.load(folder, better="high")


@pytest.fixture
def scored(cli, tmp_path):
    """Score some rows as a table that names no language pair, and give the output's lines."""

    def run(rows, *options):
        table = write_lines(tmp_path / "job.tsv", ["src\tmt\tsystem", *map("\t".join, rows)])
        status, out, _ = cli("score", table, "-m", GRADED, *options)
        assert status == 0
        return out.splitlines()

    return run


THREE_SYSTEMS = [(SOURCE, GERMAN, "a"), (SOURCE, GERMAN, "b"), (SOURCE, DUTCH, "c")] * 3


@pytest.mark.parametrize("form", ["scores", "wmt19", "tsv", "csv"])
def test_every_format_identifies_the_languages_of_a_file(scored, form):
    lines = scored(THREE_SYSTEMS, "--format", form)[-9:]
    assert [f"{WORST:.6f}" in line for line in lines] == [False, False, True] * 3


def test_a_system_in_the_wrong_language_ranks_last(scored):
    lines = scored(THREE_SYSTEMS, "--mean-by=system", "--rank", "--format=jsonl")
    means = list(map(json.loads, lines))
    assert ([one["rank"] for one in means], means[2]["score"]) == ([1, 1, 3], WORST)


def test_a_file_of_copies_is_a_translation_only_if_its_pair_says_so(scored):
    copies = [(SOURCE, SOURCE, "a")] * 6
    assert set(map(float, scored(copies, "--format=scores"))) == {WORST}
    assert min(map(float, scored(copies, "--format=scores", "--lang-pair=en-en_GB"))) > WORST


def test_the_rarer_pair_of_a_file_keeps_its_scores(scored):
    rows = [(GERMAN, SOURCE, "a")] * 8 + [(SOURCE, GERMAN, "a")] * 2
    assert min(map(float, scored(rows, "--format=scores"))) > WORST


def test_python_notices_a_wrong_language_among_candidates_with_no_pair_named():
    right = [GERMAN.replace("alte", word) for word in ("alte", "kleine", "lange", "schmale")]
    rows = [(SOURCE, translation) for translation in (*right, DUTCH)]
    rows += [("The river has cut the village off.", "La rivière a isolé le village entier.")]
    estimates = mtqe.load(GRADED).score(*zip(*rows, strict=True))
    assert [one.score == WORST for one in estimates] == [False] * 4 + [True, False]


def test_python_takes_no_language_for_wrong_if_a_source_is_put_into_many():
    translations = [GERMAN, DUTCH, FRENCH, "Старый мост закрыли после наводнения."]
    translations += [GERMAN.replace("alte", "kleine")]
    estimates = mtqe.load(GRADED).score([SOURCE] * 5, translations)
    assert [one.flags for one in estimates if "wrong_language" in one.flags] == []


def test_a_second_language_of_many_rows_keeps_its_scores_unless_the_pair_is_named(cli, tmp_path):
    translations = [GERMAN] * 30 + [FRENCH] * 10 + [DUTCH]
    rows = [f"{SOURCE}\t{text}" for text in translations]
    table = write_lines(tmp_path / "job.tsv", ["src\tmt", *rows])
    for options, worst_rows in (([], 1), (["--lang-pair=en-de"], 11)):
        scores = cli("score", table, "-m", GRADED, "--format=scores", *options).out.split()
        is_worst = [float(score) == WORST for score in scores]
        assert is_worst == [False] * (41 - worst_rows) + [True] * worst_rows


def test_evaluate_scores_the_gold_as_score_does(cli, tmp_path):
    rows = ["src\tmt\tmqm_from_spans"]
    for day, translation in enumerate([GERMAN] * 14 + [DUTCH] * 3 + [""] * 7):
        label = -(day % 3) if translation == GERMAN else -4
        rows.append(f"Day {day}: {SOURCE}\t{translation and f'{day}: {translation}'}\t{label}")
    gold, scores = write_lines(tmp_path / "gold.tsv", rows), tmp_path / "scores.tsv"
    cli("score", gold, "-m", GRADED, "-o", scores)
    direct, written = (
        json.loads(cli("evaluate", "--json", "--gold", gold, "--label=mqm_from_spans", *system).out)
        for system in (["-m", GRADED], [scores])
    )
    assert direct["pearson"] == pytest.approx(written["pearson"], abs=1e-4)
    assert direct["mae"] > 0  # The worst scores, far below the labels, are not another scale.


@pytest.mark.parametrize(("language", "is_wrong"), [("en_GB", False), ("de", True)])
def test_the_risk_of_regional_text_that_stays_as_it_is_is_no_finding(
    cli, tmp_path, language, is_wrong
):
    entries = ['msgid ""', f'msgstr "Language: {language}\\n"', ""]
    po = write_lines(tmp_path / "job.po", [*entries, f'msgid "{SOURCE}"', f'msgstr "{SOURCE}"'])
    model = with_bias(tmp_path / "model", "risk", 20)
    assert cli("check", po, "-m", model, "--strict").status == is_wrong
    cli("score", po, "-m", model, "--for-review", "-o", po)
    assert ("fuzzy" in po.read_text()) == is_wrong


def test_an_exempt_row_keeps_its_score(cli, tmp_path):
    rows = ["src,mt,mtqe_ignore", f"{SOURCE},{SOURCE},copied", f"{SOURCE},{SOURCE},"]
    table = write_lines(tmp_path / "job.csv", rows)
    exempt, other = map(float, cli("score", table, "-m", GRADED, "--format=scores").out.split())
    assert exempt > other == WORST


@pytest.mark.parametrize(
    ("head", "bias"),
    [("out", math.nan), ("out", math.inf), ("risk", math.nan), ("words", math.nan)],
)
def test_an_output_that_is_no_number_is_refused(refusal, tmp_path, head, bias):
    model = with_bias(tmp_path / "model", head, bias)
    table = write_lines(tmp_path / "job.tsv", ["src\tmt", f"{SOURCE}\t{GERMAN}"])
    assert "not numbers" in refusal("score", table, "-m", model, "-o", tmp_path / "out.tsv")
    assert not (tmp_path / "out.tsv").exists()
    with pytest.raises(mtqe.UserError, match="not numbers"):
        mtqe.load(model).score([SOURCE], [GERMAN])


def test_a_nan_in_the_progress_of_an_earlier_run_is_scored_again(tmp_path):
    backend = TorchBackend("graded", open_model(str(GRADED)), "cpu", "fp32")
    outputs, pairs = [tmp_path / "out.tsv"], [Segment(SOURCE, GERMAN)]
    with pytest.raises(KeyboardInterrupt), resumable(backend, outputs) as first:
        (estimate,) = first.start(pairs)()
        raise KeyboardInterrupt
    (progress,) = tmp_path.rglob("chunks.jsonl")
    (line,) = read_lines(progress)
    assert repr(estimate.score) in line
    write_lines(progress, [line.replace(repr(estimate.score), "NaN")])
    with resumable(backend, outputs) as second:
        assert second.start(pairs)() == [estimate]


def test_filtering_by_acceptance_rejects_a_row_that_the_model_skipped(cli, tmp_path):
    rows = ["src\tmt", f"{SOURCE}\t", f"{SOURCE}\t{SOURCE}"]
    table = write_lines(tmp_path / "job.tsv", rows)
    result = cli("filter", table, "-m", GRADED, "--accepted", "--lang-pair", "en-de")
    assert "Rejected: 1 empty, 1 copied." in result.err
