"""Tensors whose arrays lie otherwise than they seem to."""

import copy
import itertools
import pickle
import random
import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

import typedtensor as tt
import typedtensor.nn.functional as F
from tests.support import layouts
from tests.support.reference import check_row, run_ours, run_theirs, tensors_in
from tests.support.rows import tables
from typedtensor import nn

ROWS = [
    pytest.param(row, id=f"{name}: {row}")
    for name, rows in tables().items()
    for row in rows
    if row.error is None and any(len(each.shape) > 1 for each in row.inputs.values())
]
# Only some of PyTorch's kernels for these keep channels last, and sizes decide which one runs.
CONVOLVES_VOLUMES = r"(?i)conv(_?transpose)?3d"


def features():
    """27 everywhere, in an array that is channels-last."""
    result = F.conv2d(tt.ones(2, 3, 6, 6), tt.ones(4, 3, 3, 3))
    return result if result._array.strides[1] == 4 else layouts.disguised(result)


def backwards(tensor):
    if isinstance(tensor, tt.Tensor) and not tensor.is_cuda:
        return layouts.disguised(tensor)
    return tensor


@pytest.mark.parametrize("row", ROWS)
def test_no_op_minds_how_its_inputs_truly_lie(row):
    check_row(row, arrange=backwards)


@pytest.mark.parametrize("row", ROWS)
@pytest.mark.parametrize("arrangement", [layouts.as_it_is, layouts.channels_last])
def test_a_row_gives_pytorchs_strides(row, arrangement):
    def arrange(tensor):
        return arrangement(tensor, random.Random(0))

    if arrangement is not layouts.as_it_is and re.search(CONVOLVES_VOLUMES, str(row)):
        return
    try:
        theirs, _ = run_theirs(row, arrange)
    except RuntimeError as error:
        assert re.search("view size is not compatible|stride", str(error))  # noqa: PT017
        return
    ours, _ = run_ours(row, arrange=arrange)
    for mine, expected in zip(tensors_in(ours), tensors_in(theirs), strict=True):
        assert not expected.numel() or mine.stride() == expected.stride()


def test_a_write_through_a_reshape_that_pytorch_copies_stays_there():
    y = features()
    boxes = y.permute(0, 2, 3, 1).reshape(-1, 4)
    boxes[:, :2] = 0
    assert y.min().item() == 27


def test_a_write_through_a_view_that_pytorch_has_reaches_every_other():
    y = features()
    plane = y[0, 1]
    assert y.contiguous() is y
    y.view(-1)[16] = 0
    assert plane[0, 0].item() == y[0, 1, 0, 0].item() == 0
    assert y.sum().item() == 27 * 127


def test_dropout_in_place_after_flatten_trains():
    body = nn.Sequential(nn.Conv2d(3, 4, 3), nn.ReLU(), nn.MaxPool2d(2))
    x = body(tt.randn(2, 3, 6, 6))
    flat = F.dropout(tt.flatten(x, 1), 0.5, inplace=True)
    flat.sum().backward()
    assert tt.equal(flat, x.flatten(1))
    assert body[0].weight.grad.any()


def test_nothing_moves_until_it_could_be_told():
    y = features()
    array = y._array
    assert (y.stride(), y.is_contiguous()) == ((64, 16, 4, 1), True)
    assert np.shares_memory(y.flatten(2).transpose(1, 2)[0]._array, array)
    assert (y * 2 + y).relu()._array.strides == array.strides
    assert y._array is array
    assert y.numpy().flags.c_contiguous


def test_a_view_that_pytorch_refuses_works_while_it_can():
    y = features()
    rows = y.permute(0, 2, 3, 1).view(-1, 4)
    if np.shares_memory(rows._array, y._array):  # as it is after the compiled convolution
        rows[0, 1] = 0
        assert y[0, 1, 0, 0].item() == 0
    before = rows.tolist()
    y.numpy()
    assert rows.tolist() == before
    with pytest.raises(RuntimeError, match="its base would miss the write"):
        rows.zero_()


@pytest.mark.parametrize(
    "duplicate", [copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))]
)
def test_copies_keep_the_strides(duplicate):
    for y in (features(), features().permute(0, 2, 3, 1)):
        y[0] = 1
        twin = duplicate(y)
        assert (twin.stride(), twin.tolist()) == (y.stride(), y.tolist())
        assert twin.numpy().strides == y.numpy().strides


def test_threads_may_hand_out_parts_of_one_block_at_once():
    with ThreadPoolExecutor(4) as pool:
        for _ in range(50):
            y = features()
            for part in pool.map(lambda channel, y=y: y[:, channel].numpy(), range(4)):
                part[...] = 0
            assert not y.any()


def test_a_write_is_not_lost_while_another_thread_hands_the_memory_out():
    with ThreadPoolExecutor(1) as pool:
        for _ in range(100):
            first, second = F.conv2d(tt.ones(2, 3, 66, 66), tt.ones(32, 3, 3, 3))
            handed_out = pool.submit(first.numpy)
            for _ in range(20):
                second.add_(1)
            handed_out.result()
            assert (second == 47).all()


def test_gradients_seem_to_lie_like_their_tensors():
    x = tt.randn(2, 3, 6, 6, requires_grad=True)
    hidden = F.conv2d(x, tt.randn(4, 3, 3, 3))
    hidden.retain_grad()
    seen = []
    hidden.register_hook(lambda grad: seen.append(grad.stride()))
    F.conv2d(hidden, tt.randn(4, 4, 3, 3)).square().sum().backward()
    assert seen == [hidden.stride()] == [hidden.grad.stride()]
    assert x.grad.numpy().flags.c_contiguous


SEQUENCE_LAYERS = [
    "nn.LSTM(8, 6, 2, batch_first=first)(x)",
    "nn.GRU(8, 6, bidirectional=True, batch_first=first)(x)",
    "nn.GRU(8, 6, batch_first=first)(x[0])",
    "nn.MultiheadAttention(8, 2, batch_first=first).train(training)(x, x, x)",
    "nn.MultiheadAttention(8, 1, batch_first=first).train(training)(x, x, x, need_weights=False)",
    "nn.MultiheadAttention(8, 2, batch_first=first).train(training)(x, x + 1, x)",
    "nn.TransformerEncoderLayer(8, 2, 4, batch_first=first, norm_first=True).train(training)(x)",
    "nn.TransformerDecoderLayer(8, 2, 4, batch_first=first).train(training)(x, x)",
]


@pytest.mark.parametrize("code", SEQUENCE_LAYERS)
def test_layers_of_sequences_give_pytorchs_strides(code):
    def strides(m, first, training, recording):
        with m.set_grad_enabled(recording):
            names = {"nn": m.nn, "x": m.ones(2, 5, 8), "first": first, "training": training}
            return [each.stride() for each in tensors_in(eval(code, names))]

    for options in itertools.product([True, False], repeat=3):
        assert strides(tt, *options) == strides(torch, *options), options
