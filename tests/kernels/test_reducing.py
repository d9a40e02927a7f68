"""Reductions, scans and sorts."""

import tracemalloc

import numpy as np
import pytest

import typedtensor as tt
from tests.kernels.comparing import (
    DTYPES,
    assert_agrees,
    assert_same,
    both_forms,
    flip,
    floats,
    integer,
    relaid,
    values_of,
)
from typedtensor._backend import primitives, ranking
from typedtensor._backend.primitives import Fold
from typedtensor._ops.reductions.scans import carried_back

pytestmark = [
    pytest.mark.usefixtures("build"),
    pytest.mark.filterwarnings("ignore::RuntimeWarning"),
]

SHAPES = [(70_003,), (3, 5000), (5000, 3), (2, 30, 1100), (300, 3, 4), (5, 7, 9, 11), (1, 3000, 1)]


def arrays(rng, dtype, shapes=SHAPES):
    for shape in shapes:
        yield relaid(rng, values_of(rng, dtype, *shape))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("fold", Fold)
def test_folds(rng, fold, dtype):
    for array in arrays(rng, dtype):
        if fold is Fold.PRODUCT and array.dtype.kind in "fV":
            array = np.sign(array)
        axes = tuple(axis for axis in range(array.ndim) if flip(rng))
        assert_same(
            *both_forms(primitives.fold_large, array, fold, axes, flip(rng), None),
            zeros_have_signs=fold is Fold.PRODUCT,
        )


def test_the_fold_of_a_function_of_several_arrays(rng):
    for x in arrays(rng, np.float32):
        y = values_of(rng, np.int64, *[rng.choice([1, size]) for size in x.shape])
        axes = tuple(axis for axis in range(x.ndim) if flip(rng))
        arguments = Fold.SUM, axes, False, lambda x, y: (x > 0) * y, y
        assert_same(*both_forms(primitives.fold_large, x, *arguments))


@pytest.mark.parametrize("dtype", [tt.uint8, tt.bool, tt.bfloat16])
def test_a_sum_makes_no_widened_copy(build, dtype):
    ones = tt.ones(1, 1 << 12, dtype=dtype).expand(1 << 10, -1).contiguous()
    build.set_cache_limit(0)
    build.set_cache_limit(1 << 30)
    held = build.cached_bytes()
    tracemalloc.start()
    total = ones.sum()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert total == ones.numel()
    assert peak + build.cached_bytes() - held < ones.numel()


def test_sums_repeat_bit_for_bit(rng):
    array = rng.standard_normal((700, 300), np.float32)
    for axes in [(0,), (1,), (0, 1)]:
        assert len({primitives.total(array, axes, False).tobytes() for _ in range(5)}) == 1


@pytest.mark.parametrize("dtype", DTYPES[1:])
def test_scans_and_leaders(rng, dtype):
    for array in arrays(rng, dtype):
        axis, largest = integer(rng, 0, array.ndim - 1), flip(rng)
        assert_same(*both_forms(primitives.running, array, axis, False), zeros_have_signs=False)
        assert_same(*both_forms(primitives.running, array, axis, True))
        assert_same(*both_forms(primitives.running_leaders, array, axis, largest))
        found = primitives.first_leader(array, axis, largest)
        wide = array.astype(np.float64) if array.itemsize == 2 else array
        assert_same(found, (wide.argmax if largest else wide.argmin)(axis, keepdims=True))


@pytest.mark.parametrize("dim", [0, 1, -1])
def test_the_recurrence_of_running_products_gradients(rng, dim):
    terms, carry = floats(rng, 9, 21, 13), floats(rng, 9, 21, 13) / 2
    assert_agrees("carried_back", lambda x, y: carried_back(x, y, dim), terms, carry)


@pytest.mark.parametrize("dtype", DTYPES)
def test_sorts_are_stable(rng, dtype):
    for array in arrays(rng, dtype, [(7003,), (3, 1500), (1500, 3), (5, 7, 9, 11)]):
        axis, largest = integer(rng, 0, array.ndim - 1), flip(rng)
        found, order = both_forms(ranking.sorting_order, array, axis, largest)
        assert_same(found, order)
        length = array.shape[axis]
        for count in {1, min(5, length), -(-length // 3)}:
            leading = ranking.leading_indices(array, count, axis, largest)
            assert_same(leading, order.take(range(count), axis))


def test_arguments_out_of_range_are_refused(build):
    x = np.ones((3, 4), np.float32)
    for call in [
        lambda: build.reduce((), (x,), x.dtype, 0, (2,), False),
        lambda: build.reduce((), (x,), x.dtype, 4, (0,), False),
        lambda: build.reduce((), (x,), np.dtype(np.float64), 0, (0,), False),
        lambda: build.scan(x, 2, 0, x.dtype),
        lambda: build.scan(x, 0, Fold.MAXIMUM, x.dtype),
        lambda: build.recur(x, x[:2], 0),
        lambda: build.leading_indices(x, 5, True),
        lambda: build.leading_indices(x.T, 1, True),
    ]:
        with pytest.raises(ValueError, match=r"range|fold|dtype|contiguous"):
            call()
