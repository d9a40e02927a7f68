"""`x[...]` reads and writes as in PyTorch, and refuses what PyTorch refuses."""

import math

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import typedtensor as tt
from tests.support.reference import assert_close, from_torch

seeded = settings(max_examples=500, derandomize=True, deadline=None, database=None)

bounds = st.none() | st.integers(-5, 5)
slices = st.builds(slice, bounds, bounds, st.none() | st.integers(1, 3))


@st.composite
def positions(draw, size):
    """Indices into a dim, which may repeat, as a tensor, a list or a numpy array."""
    shape = draw(st.sampled_from([(), (1,), (2,), (2,), (3, 1), (1, 2)]))
    count = math.prod(shape)
    values = draw(st.lists(st.integers(-size, size - 1), min_size=count, max_size=count))
    tensor = torch.tensor(values).reshape(shape)
    return draw(st.sampled_from([tensor, tensor.int(), tensor.tolist(), tensor.numpy()]))


@st.composite
def masks(draw, shape):
    count = math.prod(shape)
    values = draw(st.lists(st.booleans(), min_size=count, max_size=count))
    tensor = torch.tensor(values).reshape(shape)
    return draw(st.sampled_from([tensor, tensor.tolist(), tensor.numpy()]))


@st.composite
def shapes_and_keys(draw):
    shape = draw(st.lists(st.integers(1, 4), max_size=4))
    keys, left, has_ellipsis = [], shape, False
    kinds = ["slice", "int", "positions", "positions", "mask", "new", "ellipsis"]
    for kind in draw(st.lists(st.sampled_from(kinds), max_size=5)):
        if kind == "new":
            keys.append(draw(st.sampled_from([None, None, True, False, torch.tensor(True)])))
        elif kind == "ellipsis" and not has_ellipsis:
            keys.append(...)
            left, has_ellipsis = left[draw(st.integers(0, len(left))) :], True
        elif kind == "mask" and left:
            rank = draw(st.integers(1, len(left)))
            keys.append(draw(masks(left[:rank])))
            left = left[rank:]
        elif left:
            size, left = left[0], left[1:]
            choices = {"int": st.integers(-size, size), "positions": positions(size)}
            keys.append(draw(choices.get(kind, slices)))
    return shape, (*keys, *[slice(None)] * (len(left) if has_ellipsis else 0))


def our_key(key):
    return tuple(from_torch(each) if torch.is_tensor(each) else each for each in key)


def their_key(key):
    """PyTorch miscounts the dims of a mask that is not yet a tensor."""
    return tuple(
        torch.as_tensor(each) if isinstance(each, list | np.ndarray) else each for each in key
    )


def leaves(*shape):
    theirs = torch.arange(1.0, math.prod(shape) + 1).reshape(shape).requires_grad_()
    return from_torch(theirs).requires_grad_(), theirs


def assert_same_gradients(ours, theirs, our_leaves, their_leaves):
    weights = torch.arange(2.0, theirs.numel() + 2).reshape(theirs.shape)
    ours.backward(from_torch(weights))
    theirs.backward(weights)
    assert_close([leaf.grad for leaf in our_leaves], [leaf.grad for leaf in their_leaves])


@seeded
@given(shapes_and_keys())
def test_reading(case):
    shape, key = case
    ours, theirs = leaves(*shape)
    try:
        expected = theirs[their_key(key)]
    except IndexError:
        with pytest.raises(tt.ShapeError):
            ours[our_key(key)]
        return
    found = ours[our_key(key)]
    assert_close(found, expected)
    if expected.numel():
        is_view = np.shares_memory(found.detach().numpy(), ours.detach().numpy())
        assert is_view == np.shares_memory(expected.detach().numpy(), theirs.detach().numpy())
    assert_same_gradients(found, expected, [ours], [theirs])


@seeded
@given(shapes_and_keys(), st.data())
def test_writing(case, data):
    shape, key = case
    our_leaf, their_leaf = leaves(*shape)
    ours, theirs = our_leaf.clone(), their_leaf.clone()
    try:
        region = theirs[their_key(key)].shape
    except IndexError:
        with pytest.raises(tt.ShapeError):
            ours[our_key(key)] = 0
        return
    sizes = [data.draw(st.sampled_from([size, 1])) for size in region]
    skipped = data.draw(st.integers(-1, len(sizes)))
    our_value, their_value = leaves(*([1, *sizes] if skipped < 0 else sizes[skipped:]))
    ours[our_key(key)] = -our_value
    theirs[their_key(key)] = -their_value
    assert_close(ours, theirs)
    if math.prod(region):
        assert_same_gradients(ours, theirs, [our_leaf, our_value], [their_leaf, their_value])


@pytest.mark.filterwarnings("ignore:Using a non-tuple sequence")
@pytest.mark.parametrize(
    "code",
    [
        "x[0, :, [1, 2]]",
        "x[[0, 1], ..., [1, 2], :]",
        "x[[1, 0]]",
        "x[[[1, 0], [2, 1]]]",
        "x[[]]",
        "x[range(2), range(1, 3)]",
        "x[:, (0, 2)]",
        "x[np.int64(1), np.array([2, 0], np.int16)]",
        "x[[True, False]]",
        "x[True]",
        "x[False]",
        "x[:, tt.tensor(1) : tt.tensor(3)]",
    ],
)
def test_spellings(code):
    ours, theirs = leaves(2, 3, 4)
    assert_close(
        eval(code, {"x": ours, "tt": tt, "np": np}),
        eval(code, {"x": theirs, "tt": torch, "np": np}),
    )


@pytest.mark.parametrize(
    ("key", "message"),
    [
        (1.0, "needs integers, slices, masks or index tensors, got float"),
        ("a", "got str"),
        ([0.5], "got float64"),
        (np.array([1], np.uint8), "got UInt8"),
        ((0, [[0], [0, 1]]), "rows have one length"),
        ((..., ...), "at most one ellipsis"),
        (slice(None, None, 0), "needs a positive step"),
        ([0, 2], "got 2, which is out of range for a dim of size 2"),
        ((0, [-4]), "got -4, which is out of range for a dim of size 3"),
        (10**30, "is out of range"),
    ],
)
def test_bad_keys(key, message):
    with pytest.raises(RuntimeError, match=message):
        tt.zeros(2, 3)[key]


@pytest.mark.parametrize(
    "code",
    [
        "x[3] = 9",
        "x[[0, 3]] = 9",
        "x[x > 0] = tt.ones(2)",
        "x[0] = 1e300",
        "x.scatter_(0, tt.tensor([0, -1]), 9)",
        "x.index_add_(0, tt.tensor([0, 3]), tt.ones(2))",
        "x.index_fill_(0, tt.tensor([0, -4]), 9)",
    ],
)
def test_a_refused_write_leaves_the_target_and_its_gradients_alone(code):
    x, weight = tt.tensor([1.0, 2.0, 3.0]), tt.ones(3, requires_grad=True)
    loss = (x * weight).sum()
    with pytest.raises((tt.ShapeError, tt.DTypeError)):
        exec(code, {"x": x, "tt": tt})
    loss.backward()
    assert x.tolist() == weight.grad.tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("x[1:] = x[:-1]", [1, 1, 2, 3]),
        ("x[[1, 2, 3]] = x[:3]", [1, 1, 2, 3]),
        ("x[tt.tensor([False, True, True, True])] = x[:3]", [1, 1, 2, 3]),
        ("x[x] = tt.arange(4)", [3, 0, 1, 2]),
        ("x[[0, 0]] = tt.tensor([7, 8])", [8, 2, 3, 0]),
        ("x[[0, 0]] += 1", [2, 2, 3, 0]),
        ("x.index_add_(0, x, x)", [1, 3, 5, 3]),
    ],
)
def test_a_write_reads_its_operands_first(code, expected):
    x = tt.tensor([1, 2, 3, 0])
    exec(code, {"x": x, "tt": tt})
    assert x.tolist() == expected


def test_a_key_changed_later_does_not_change_the_gradient():
    x = tt.zeros(4, requires_grad=True)
    listed, array, stop = [0], np.array([1]), tt.tensor(3)
    loss = (x[listed] + x[array] + x[2:stop]).sum()
    listed[0] = array[0] = 3
    stop += 1
    loss.backward()
    assert x.grad.tolist() == [1, 1, 1, 0]


def test_an_index_tensor_changed_later_is_an_error():
    index = tt.tensor([0])
    picked = tt.zeros(2, requires_grad=True)[index]
    index += 1
    with pytest.raises(RuntimeError, match="changed in place"):
        picked.sum().backward()


@pytest.mark.parametrize("code", ["x[i]", "x.gather(0, i)", "x.index_select(0, i)", "x.take(i)"])
def test_repeated_indices_add_their_gradients(code):
    x = tt.zeros(3, requires_grad=True)
    eval(code, {"x": x, "i": tt.tensor([0, 0, 2])}).sum().backward()
    assert x.grad.tolist() == [2, 0, 1]


def test_a_fill_that_overflows_is_refused():
    with pytest.raises(tt.DTypeError, match="without overflow"):
        tt.zeros(2, dtype=tt.float16).masked_fill(tt.tensor([True, False]), -1e9)
