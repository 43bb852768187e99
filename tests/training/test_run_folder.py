from filelock import FileLock

from tests.support import read_lines, train, write_lines


def test_the_same_command_again_says_that_it_is_finished(cli, pretraining, predictor):
    before = (predictor / "model.json").stat().st_mtime_ns
    status, _, err = cli("pretrain", pretraining, "--out", predictor.parent)
    assert status == 0
    assert "already finished" in err
    assert (predictor / "model.json").stat().st_mtime_ns == before


def test_resuming_with_other_settings_names_them(refusal, pretraining, tmp_path):
    train("pretrain", pretraining, tmp_path, stop_after=1)
    message = refusal("pretrain", pretraining, "--out", tmp_path, "model.layers=2")
    assert "model.layers was 1 and is now 2" in message


def test_resuming_on_edited_data_is_refused(refusal, finetuning, text, tmp_path):
    for column in ("src", "mt", "hter"):
        write_lines(tmp_path / f"own.{column}", read_lines(text / f"train.{column}"))
    own = f"data.train={tmp_path}/own"
    train("finetune", finetuning, tmp_path / "run", own, stop_after=1)
    write_lines(tmp_path / "own.hter", read_lines(text / "train.hter")[::-1])
    assert "input files has changed" in refusal(
        "finetune", finetuning, "--out", tmp_path / "run", own
    )


def test_another_stages_folder_is_refused(refusal, finetuning, predictor):
    assert "another stage" in refusal("finetune", finetuning, "--out", predictor.parent)


def test_a_folder_in_use_is_refused(refusal, pretraining, tmp_path):
    with FileLock(tmp_path / ".lock"):
        assert "Another run is using" in refusal("pretrain", pretraining, "--out", tmp_path)


def test_a_users_files_are_not_overwritten(refusal, pretraining, tmp_path):
    own = write_lines(tmp_path / "recipe.yaml", ["mine"])
    assert "not made by a training run" in refusal("pretrain", pretraining, "--out", tmp_path)
    assert read_lines(own) == ["mine"]


def test_the_saved_recipe_repeats_the_run(predictor, tmp_path):
    again = train("pretrain", predictor.parent / "recipe.yaml", tmp_path).model
    assert (again / "model.json").read_text() == (predictor / "model.json").read_text()
