"""Comparing a kernel with its numpy form, on awkward arrays."""

from contextlib import contextmanager

import numpy as np
from ml_dtypes import bfloat16

import typedtensor as tt
from typedtensor._backend.cpu import formulas
from typedtensor._backend.kernels import FAST_FORMS, numpy_forms_only

# Around the widths of vectors, tiles and strips.
EDGES = [1, 2, 3, 4, 5, 6, 7, 8, 9, 15, 16, 17, 31, 32, 33, 47, 48, 49, 63, 64, 65, 97, 130]
DTYPES = [np.bool_, np.uint8, np.int8, np.int16, np.int32, np.int64]
DTYPES += [np.float16, bfloat16, np.float32, np.float64]


def size(rng, most=130):
    return int(rng.choice([edge for edge in EDGES if edge <= most]))


def integer(rng, least, most):
    return int(rng.integers(least, most + 1))


def flip(rng):
    return bool(rng.integers(2))


def floats(rng, *shape):
    """Normal float32 values in a random layout."""
    return relaid(rng, rng.standard_normal(shape, np.float32))


def values_of(rng, dtype, *shape):
    """Integers of any size, or small whole floats, whose sums are exact, with a few odd ones."""
    if np.dtype(dtype).kind in "biu":
        most = 2 if dtype is np.bool_ else 2 ** rng.choice([3, 31, 63]).item()
        return rng.integers(0 if dtype is np.bool_ else -most, most, shape).astype(dtype)
    values = rng.integers(-4, 5, shape).astype(np.float32)
    if values.size and flip(rng):
        values.flat[rng.integers(values.size, size=5)] = [np.nan, np.nan, np.inf, -np.inf, -0.0]
    return values.astype(dtype)


def assert_same(actual, expected, zeros_have_signs=True):
    """Equal in dtype, shape and value, where NaN equals NaN."""
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    if actual.dtype.kind in "fV":
        actual, expected = actual.astype(np.float64), expected.astype(np.float64)
        is_zero = (expected == 0) & zeros_have_signs
        np.testing.assert_array_equal(np.signbit(actual[is_zero]), np.signbit(expected[is_zero]))
    np.testing.assert_array_equal(actual, expected)


def both_forms(kernel, *arguments, name=None):
    """What a kernel gives, which must accept the call, and what its numpy form gives."""
    with taken(name or kernel.__name__):
        found = kernel(*arguments)
    with numpy_forms_only():
        return np.asarray(found), np.asarray(kernel(*arguments))


def relaid(rng, values):
    """The same values: as they are, channels-last, permuted, with gaps, reversed or unaligned."""
    rank, kind = values.ndim, rng.integers(9)
    if kind < 3 or not rank:
        return values
    if kind == 3:
        room = np.zeros(values.nbytes + 1, np.uint8)[1:].view(values.dtype).reshape(values.shape)
    else:
        order = [0, *range(2, rank), 1] if kind < 6 and rank > 2 else rng.permutation(rank)
        steps = rng.choice([1, 1, 2, -1], rank) if kind > 6 else [1] * rank
        spread = [values.shape[dim] * abs(steps[dim]) for dim in order]
        room = np.full(spread, np.nan if values.dtype.kind in "fV" else 1, values.dtype)
        room = room.transpose(np.argsort(order))[tuple(slice(None, None, step) for step in steps)]
    room[...] = values
    return room


def spoiled(rng, values):
    """A copy with a NaN and both infinities in it."""
    values = values.copy()
    values.flat[rng.choice(values.size, 3, replace=False)] = [np.nan, np.inf, -np.inf]
    return values


@contextmanager
def taken(*names):
    """Fail unless each of these kernels accepts a call."""
    formulas._known.clear()  # a kernel within a formula is called only while that is traced
    forms, accepted = FAST_FORMS["cpu"], set()
    originals = {name: forms[name] for name in names}

    def watched(name):
        def call(*args):
            result = originals[name](*args)
            if result is not None:
                accepted.add(name)
            return result

        return call

    forms.update({name: watched(name) for name in names})
    try:
        yield
    finally:
        forms.update(originals)
    assert accepted == set(names)


def evaluate(function, arrays, dtype=np.float32):
    """The results of a function of tensors, and then the gradient of each floating argument."""

    def tensor(array):
        if array is None or array.dtype != np.float32:
            return None if array is None else tt.from_numpy(array)
        return tt.from_numpy(array.astype(dtype, copy=False)).requires_grad_()

    inputs = list(map(tensor, arrays))
    results = function(*inputs)
    results = results if isinstance(results, tuple) else (results,)
    rng = np.random.default_rng(0)
    tracked = [each for each in results if each.requires_grad]
    seeds = [tt.from_numpy(floats(rng, *each.shape).astype(dtype, copy=False)) for each in tracked]
    leaves = [each for each in inputs if each is not None and each.requires_grad]
    gradients = tt.autograd.grad(tracked, leaves, seeds) if tracked else []
    return [each.detach().numpy() for each in (*results, *gradients)]


def assert_close(actual, expected, tolerance=1e-5):
    """Equal to within a share of the largest value, with NaN and infinity in the same places."""
    assert actual.dtype == np.float32
    assert actual.shape == expected.shape
    scale = np.abs(expected[np.isfinite(expected)]).max(initial=1)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * scale)


def assert_agrees(names, function, *arrays, tolerance=1e-5, dtype=np.float64):
    """The kernels give the values and gradients of the numpy forms, which work in `dtype`."""
    originals = [None if array is None else array.copy() for array in arrays]
    with taken(*names.split()):
        found = evaluate(function, arrays)
    with numpy_forms_only():
        wanted = evaluate(function, arrays, dtype)
    for actual, expected in zip(found, wanted, strict=True):
        assert_close(actual, expected, tolerance)
    for array, original in zip(arrays, originals, strict=True):
        np.testing.assert_array_equal(array, original)


def values_only(function):
    """The function without gradients, for where those of NaN and infinity are a matter of taste."""
    return tt.no_grad()(function)
