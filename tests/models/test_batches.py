import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st

from mtqe.models.batches import Layout
from mtqe.texts.ragged import by_length, by_token_budget

LENGTHS = st.lists(st.integers(1, 300), min_size=1, max_size=40)


@given(LENGTHS, st.data())
def test_grouping_puts_each_pair_in_one_batch_and_leaves_none_empty(lengths, data):
    count = data.draw(st.integers(1, len(lengths)))
    groups = by_length(np.array(lengths), np.array(lengths[::-1]), count)
    assert len(groups) == count
    assert all(len(group) for group in groups)
    assert sorted(np.concatenate(groups)) == list(range(len(lengths)))


@given(LENGTHS)
def test_padding_and_mirroring_undo_themselves(lengths):
    layout, flat = Layout.of(np.array(lengths)), torch.arange(sum(lengths))[:, None]
    assert torch.equal(layout.unpad(layout.pad(flat)), flat)
    assert torch.equal(flat[layout.mirror][layout.mirror], flat)


def test_mirroring_leaves_each_closing_token_last():
    assert Layout.of(np.array([4, 1, 3])).mirror.tolist() == [2, 1, 0, 3, 4, 6, 5, 7]


@given(LENGTHS, st.integers(1, 2000))
def test_a_long_pair_does_not_pad_a_batch_past_its_budget(lengths, budget):
    source, target = np.array(lengths), np.array(lengths[::-1])
    groups = by_token_budget(source, target, budget)
    assert sorted(np.concatenate(groups)) == list(range(len(lengths)))
    for rows in groups:
        assert len(rows) == 1 or len(rows) * (source[rows].max() + target[rows].max()) <= budget
