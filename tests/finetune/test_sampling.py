"""Drawing rated translations, and contrasting those of one source."""

import numpy as np

from mtqe.finetune.sampling import rated_contrasts, sampled
from mtqe.labels.labelled import LabelledPairs
from tests.support import columns, metrics, train, write_lines


def rated(labels_by_source):
    rows = [
        ((source, f"{source} {number}"), label)
        for source, labels in labels_by_source.items()
        for number, label in enumerate(labels)
    ]
    pairs, labels = zip(*rows, strict=True)
    return LabelledPairs.made(pairs, labels, [None] * len(rows), ["en-de"] * len(rows), "z_mean")


def test_rows_in_twos_cover_the_sources_with_a_better_and_a_worse_translation():
    rows = rated({source: [0, 5, 5, 5, 1, 5] for source in "abcdef"})
    for seed in range(5):
        drawn = sampled(rows, 8, seed, in_twos=True)
        assert len(set(drawn.sources)) == 4
        contrasts = rated_contrasts(drawn, sign=1)
        assert sorted(contrasts.flatten()) == list(range(8))
        assert set(drawn.labels[contrasts[:, 0]]) == {5}
    assert len(set(sampled(rows, 8, 0).sources)) == 6
    assert len(sampled(rows, 100, 0, in_twos=True)) == len(rows)


def test_only_clearly_different_translations_of_one_source_are_contrasted():
    rows = rated({"alone": [9], "tied": [3, 3.01], "odd": [8, 0, 4]})
    assert rated_contrasts(rows, sign=1).tolist() == [[3, 4]]
    assert rated_contrasts(rows, sign=-1).tolist() == [[4, 3]]


def test_the_ranking_loss_counts_each_contrast_by_its_weight(mono, text, tmp_path):
    sources, translations, _ = columns(text, "train")
    lines = ["src\tmt\tz_mean"]
    for source, translation in dict(zip(sources, translations, strict=True)).items():
        lines += f"{source}\t{translation}\t1", f"{source}\t{translation} Sie Sie\t-1"
    rows = f"data={{train: {write_lines(tmp_path / 'rows.tsv', lines)}, dev: null}}"
    first_losses = [
        metrics(train("finetune", mono, tmp_path / str(weight), rows, setting).path, "loss")[1]
        for weight in (1, 3)
        for setting in [f"train.ranking_weight={weight}"]
    ]
    # An untrained model ties them, which costs log 2 for each two rows and unit of weight.
    assert np.isclose(first_losses[1] - first_losses[0], np.log(2), atol=0.05)
