"""The values at which two implementations of an op are likeliest to part."""

import numpy as np

import typedtensor as tt


def special_values(dtype, to_be_added=False):
    """Signed zeros, infinities, NaN and the ends of the range, among a few plain numbers.

    Floats that are to be added up leave out the largest, whose sums depend on their order.
    """
    dtype = np.dtype(dtype)
    if dtype.kind == "b":
        return np.array([False, True])
    if dtype.kind == "f":
        limits = np.finfo(dtype)
        sizes = [
            0.0,
            0.5,
            1,
            2,
            3,
            np.inf,
            *([] if to_be_added else [limits.tiny, 200, limits.max]),
        ]
        return np.array([*sizes, *(-size for size in sizes), np.nan], dtype)
    limits = np.iinfo(dtype)
    ends = [limits.min, limits.min + 1, limits.max - 1, limits.max]
    values = {*ends, *range(-3, 4), 39, 2**31, 2**53 + 1}
    return np.array(sorted(n for n in values if limits.min <= n <= limits.max), dtype)


def assert_same(found, result, inputs=(), signed=True):
    """Integers, infinities, NaN and the signs of zeros are exact. The rest is to rounding."""
    expected = (result if isinstance(result, tt.Tensor) else tt.tensor(result)).detach().numpy()
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
    if expected.dtype.kind == "f":
        tolerance = 2e-2 if expected.dtype == np.float16 else 1e-4
        with np.errstate(all="ignore"):
            same = np.isclose(found, expected, tolerance, tolerance, equal_nan=True)
        if signed:
            same &= (found != 0) | (expected != 0) | (np.signbit(found) == np.signbit(expected))
    else:
        same = found == expected
    columns = [
        np.broadcast_to(each, same.shape)[~same].tolist() for each in (*inputs, found, expected)
    ]
    assert same.all(), f"inputs, found, expected: {list(zip(*columns, strict=True))[:6]}"
