"""Gathering and scattering."""

import numpy as np
import pytest

from tests.kernels.comparing import DTYPES, assert_same, both_forms, relaid, taken, values_of
from typedtensor._backend import layouts, primitives
from typedtensor._backend.kernels import numpy_forms_only

pytestmark = [
    pytest.mark.usefixtures("build"),
    pytest.mark.filterwarnings("ignore::RuntimeWarning"),
]

ALL = slice(None)


def keyed(rng, dtype):
    """Arrays, each with a key that selects thousands of elements."""

    def index(size, *shape):
        return relaid(rng, rng.integers(-size, size, shape))

    for shape, key in [
        ((50,), (index(50, 40_000),)),
        ((50, 70), (index(50, 900),)),
        ((50, 3), (index(50, 30, 70).astype(np.int32),)),
        ((4, 2100), (index(4, 20),)),
        ((70, 50), (ALL, index(50, 300))),
        ((70, 50), (np.arange(70)[:, None], index(50, 70, 300))),
        ((70, 50), (index(70, 90, 1), index(50, 200))),
        ((70, 50), (index(70, 90, 50), np.arange(50))),
        ((6, 7, 8, 9), (ALL, index(7, 11, 1), index(8, 13))),
        ((6, 1, 8, 9), (index(6, 400), ALL, index(8, 400))),
        ((90, 80), (rng.random((90, 80)) < 0.5,)),
        ((9, 20, 30, 4), (ALL, rng.random((20, 30)) < 0.5)),
    ]:
        yield relaid(rng, values_of(rng, dtype, *shape)), key


@pytest.mark.parametrize("dtype", [*DTYPES, np.complex128])
def test_reads(rng, dtype):
    for array, key in keyed(rng, dtype):
        assert_same(primitives.read_at(array, key), array[key])
        assert_same(*both_forms(primitives.read_at, array.copy(), key))


def assert_writes_alike(rng, dtype, write, *options):
    for array, key in keyed(rng, dtype):
        shape = array[key].shape
        for values in (values_of(rng, dtype, *shape), values_of(rng, dtype, *shape[1:])):
            with numpy_forms_only():
                wanted = write(array.copy(), key, values, *options)
            with taken(write.__name__):
                found = write(
                    array.copy("C" if write is primitives.write_at else "K"), key, values, *options
                )
            assert_same(found, wanted, zeros_have_signs=not options)


@pytest.mark.parametrize("dtype", [np.bool_, np.float16, np.float32, np.int64, np.complex128])
def test_the_last_write_wins(rng, dtype):
    if dtype is np.complex128:  # no loop selects elements so wide, so a mask would decline
        array, key = next(keyed(rng, dtype))
        values = values_of(rng, dtype, *key[0].shape)
        assert_same(
            *both_forms(
                lambda each: primitives.write_at(each.copy(), key, values), array, name="write_at"
            )
        )
    else:
        assert_writes_alike(rng, dtype, primitives.write_at)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64, np.int64])
def test_repeated_indices_combine_in_order(rng, dtype):
    assert_writes_alike(rng, dtype, primitives.add_at)
    assert_writes_alike(rng, dtype, primitives.keep_extreme_at, dtype is np.float32)
    if dtype is not np.float16:
        assert_writes_alike(rng, dtype, primitives.multiply_at)


@pytest.mark.parametrize("bad", [5, -6, 2**63 - 1, -(2**63)])
def test_an_index_out_of_range_touches_no_memory(build, bad):
    array, index = np.zeros(5, np.float32), np.zeros(40_000, np.int64)
    index[-7] = bad
    assert primitives.any_outside(index, -5, 5)
    with pytest.raises(IndexError):
        primitives.read_at(array, (index,))
    with pytest.raises(ValueError, match="out of range"):
        build.scatter(array, (index,), np.ones((), np.float32), None)
    assert build.gather(array[:0], (index[:1],)) is None


@pytest.mark.parametrize("dtype", [np.uint8, np.float16, np.int64, np.complex128])
def test_copies_of_every_size_of_element(rng, dtype):
    with taken("copy_over"):
        for shape in [(300, 217), (3, 70, 11, 29), (5000, 2), (0, 4)] * 6:
            source, target = (relaid(rng, values_of(rng, dtype, *shape)) for _ in range(2))
            assert_same(layouts.copy_over(target, source), source)


def test_arrays_that_do_not_fit_are_refused(build):
    x, index = np.ones((3, 4), np.float32), np.zeros(2, np.int64)
    for call in [
        lambda: build.copy_over(x, np.ones((3, 5), np.float32)),
        lambda: build.gather(x, ()),
        lambda: build.gather(x, (index,) * 3),
        lambda: build.gather(x, (index.astype(np.int32),)),
        lambda: build.gather(x, (index, np.zeros(3, np.int64))),
        lambda: build.scatter(x, (index,), x.copy(), None),
    ]:
        with pytest.raises(ValueError, match=r"broadcast|indices"):
            call()
    assert not build.copy_over(x, x.astype(np.int32))
    assert not build.scatter(x, (index,), np.ones((2, 4), np.int8), None)
    assert not build.scatter(x, (index,), x[1:], None)
