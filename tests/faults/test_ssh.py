"""Real SSH, between hosts that are network namespaces."""

import pytest

from tests.launch.launcher import launched, ranks_of
from tests.support import assert_same_run, metrics, still_running, train, write_lines

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def hosts(network):
    return [network.add(name) for name in ("oak", "elm", "ash", "fir")]


def over_ssh(network, hosts, stage, recipe, out, *arguments):
    hostfile = write_lines(network.folder / "hostfile", hosts)
    return launched(stage, recipe, out, "--hostfile", hostfile, *arguments, before=network.launcher)


def test_four_hosts_train_as_one_process_does(network, hosts, pretraining, tmp_path):
    out = tmp_path / "it's a $run; here"
    with over_ssh(network, hosts, "pretrain", pretraining, out, "train.lanes=4") as launcher:
        assert launcher.finish() == 0, launcher.said
    assert "4 ranks run on oak, elm, ash, fir" in launcher.said
    assert "step 1/6" in launcher.said
    assert_same_run(
        out, train("pretrain", pretraining, tmp_path / "one", "train.lanes=4").path, 2e-4
    )


def test_hosts_with_different_slots_fine_tune(network, hosts, finetuning, model, tmp_path):
    with over_ssh(network, ["oak slots=2", "elm"], "finetune", finetuning, tmp_path) as launcher:
        assert launcher.finish() == 0, launcher.said
    assert "3 ranks run on oak, elm" in launcher.said
    assert_same_run(tmp_path, model.parent, 2e-4)


def test_a_cut_link_ends_every_rank_and_the_run_goes_on_once_it_is_mended(
    network, hosts, pretraining, tmp_path
):
    settings = "train.steps=40", "train.eval_every=40", "train.checkpoint_every=1", "track=false"
    command = "pretrain", pretraining, tmp_path / "run", *settings, "launch.timeout=30"
    with over_ssh(network, hosts[:2], *command) as launcher:
        launcher.until("step 1/")
        ranks = ranks_of(tmp_path / "run")
        network.plug("elm", up=False)
        try:
            assert len(ranks) == 2
            assert not still_running(ranks, seconds=120)  # torch's own timeout is half an hour.
            launcher.until("Waiting: elm cannot be reached")
        finally:
            network.plug("elm", up=True)
        assert launcher.finish() == 0, launcher.said
    expected = metrics(train("pretrain", pretraining, tmp_path / "one", *settings).path, "loss")
    assert metrics(tmp_path / "run", "loss") == pytest.approx(expected, rel=1e-3)


def test_hosts_that_are_down_or_have_another_version_are_named_first(
    network, hosts, pretraining, tmp_path
):
    (tmp_path / "mtqe-99.dist-info").mkdir()
    write_lines(tmp_path / "mtqe-99.dist-info" / "METADATA", ["Name: mtqe", "Version: 99"])
    network.plug(network.add("gone"), up=False)
    chosen = ["oak", "gone", network.add("newer", python_path=tmp_path)]
    with over_ssh(network, chosen, "pretrain", pretraining, tmp_path / "run") as launcher:
        assert launcher.finish() == 2
    assert "gone cannot be reached" in launcher.said
    assert "newer has mtqe 99" in launcher.said
    assert "oak" not in launcher.said
    assert not (tmp_path / "run").exists()


def test_hosts_that_cannot_see_the_folders_are_named(network, pretraining, tmp_path):
    chosen = []
    for name in ("shards", "run"):
        (tmp_path / name).mkdir()
        chosen.append(network.add(f"no-{name}", hidden=tmp_path / name))
    shards = f"data.shards={tmp_path}/shards"
    with over_ssh(network, chosen, "pretrain", pretraining, tmp_path / "run", shards) as launcher:
        assert launcher.finish() == 2
    assert f"no-shards cannot read the run's inputs: {tmp_path}/shards/" in launcher.said
    assert "no-run cannot see or write in the output folder" in launcher.said
