import copy
import pickle

import pytest
import torch

import typedtensor as tt
from tests.support.reference import OURS, assert_close, from_torch
from typedtensor import nn
from typedtensor.nn.utils import rnn


def packed(device="cpu"):
    padded = tt.arange(6.0, device=device).reshape(3, 2, 1)
    return rnn.pack_padded_sequence(padded, tt.tensor([1, 3]), enforce_sorted=False)


def test_the_fields_are_pytorchs(device):
    padded, lengths = torch.randn(5, 4, 2), [2, 4, 2, 1, 4]
    ours = rnn.pack_padded_sequence(from_torch(padded, device), lengths, True, False)
    assert_close(ours, torch.nn.utils.rnn.pack_padded_sequence(padded, lengths, True, False))
    assert not ours.batch_sizes.is_cuda


def test_a_deep_lstm_runs_both_ways_from_each_sequences_own_ends(device):
    options = {"num_layers": 2, "bidirectional": True, "proj_size": 3}
    ours, theirs = nn.LSTM(2, 4, **options).to(device), torch.nn.LSTM(2, 4, **options)
    ours.load_state_dict(theirs.state_dict())
    inputs = [torch.randn(shape) for shape in [(2, 2), (4, 2), (1, 2), (4, 3, 3), (4, 3, 4)]]

    def results(layer, tools, tensors):
        output, (h, c) = layer(tools.pack_sequence(tensors[:3], False), tuple(tensors[3:]))
        ((output.data**2).sum() + h[:, 0].sum() + c[:, 1].sum()).backward()
        return [output, h, c, *(each.grad for each in layer.parameters())]

    found = results(ours, rnn, [from_torch(each, device) for each in inputs])
    assert_close(found, results(theirs, torch.nn.utils.rnn, inputs))


def test_one_is_rebuilt_around_other_data():
    old = packed()
    for new in (
        rnn.PackedSequence(old.data * 2, old.batch_sizes, old.sorted_indices),
        old._replace(data=old.data * 2),
        pickle.loads(pickle.dumps(copy.deepcopy(old._replace(data=old.data * 2)))),
    ):
        assert [each.flatten().tolist() for each in rnn.unpack_sequence(new)] == [[0], [2, 6, 10]]


def test_moving_leaves_the_sizes_on_the_cpu(stand_in):
    moved = packed().cuda().double()
    assert [each.is_cuda for each in moved] == [True, False, True, True]
    assert moved.data.dtype is tt.float64
    assert moved.to("cuda") is moved
    assert not moved.cpu().sorted_indices.is_cuda


def test_a_subclass_checks_the_data_with_its_batch_sizes():
    seen = []

    class Strict(nn.GRU):
        def check_forward_args(self, input, hidden, batch_sizes):
            super().check_forward_args(input, hidden, batch_sizes)
            seen.append((input.shape, hidden.shape, batch_sizes.tolist()))

    Strict(1, 5)(packed())
    assert seen == [((4, 1), (1, 2, 5), [2, 1, 1])]


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("rnn.pack_padded_sequence(tt.ones(3, 2), [1, 3])", "pass enforce_sorted=False"),
        ("rnn.pack_padded_sequence(tt.ones(3, 2), [4, 3])", "from 1 to 3, got 4"),
        ("rnn.pack_padded_sequence(tt.ones(3, 2), [3])", "needs 2 lengths"),
        ("rnn.pack_sequence([tt.ones(3), tt.ones(0)])", "pack_sequence needs lengths from 1"),
        ("rnn.pad_sequence([])", "at least one sequence"),
        ("rnn.pad_packed_sequence(p, total_length=2)", "at least 3, got 2"),
        ("rnn.pad_packed_sequence(p.data)", "needs a PackedSequence, got Tensor"),
        ("nn.GRU(1, 2)(p._replace(data=p.data[1:]))", "add up to its data's 3 rows"),
        ("nn.GRU(1, 2)(p._replace(data=p.data[:, 0]))", "packed sequences of vectors"),
    ],
)
def test_a_mistake_is_named(code, message):
    with pytest.raises((TypeError, ValueError, tt.ShapeError), match=message):
        eval(code, OURS | {"rnn": rnn, "p": packed()})
