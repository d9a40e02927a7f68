from functools import partial

import numpy as np
import pytest

import typedtensor.nn.functional as F
from tests.kernels.comparing import (
    assert_agrees,
    assert_close,
    flip,
    floats,
    integer,
    relaid,
    size,
    spoiled,
    taken,
    values_only,
)
from typedtensor._backend import layouts, pointwise, primitives, updates
from typedtensor._backend.kernels import numpy_forms_only

pytestmark = pytest.mark.usefixtures("build")

ACTIVATIONS = [
    ("rectify", F.relu),
    ("gelu_of", F.gelu),
    ("gelu_of", partial(F.gelu, approximate="tanh")),
    ("logistic", F.sigmoid),
    ("silu_of", F.silu),
    ("hardtanh_of", F.hardtanh),
    ("leaky_relu_of", partial(F.leaky_relu, negative_slope=0.2)),
]


def random_shape(rng):
    return [size(rng, 33) for _ in range(integer(rng, 0, 4))]


@pytest.mark.parametrize(("name", "function"), ACTIVATIONS)
def test_activations(rng, name, function):
    for shape in [(0, 3), (70_001,), *(random_shape(rng) for _ in range(10))]:
        assert_agrees(name, function, floats(rng, *shape), tolerance=1e-6)
    assert_agrees(name, function, np.arange(-12, 12, 1 / 64, np.float32), tolerance=1e-6)


@pytest.mark.parametrize(("name", "function"), ACTIVATIONS)
def test_activations_of_extremes(name, function):
    for value in [np.nan, np.inf, -np.inf, 1e30, -1e30, 100, -100, 1e-42]:
        assert_agrees(name, values_only(function), np.full(19, value, np.float32))


def test_the_gate_of_relu_passes_where_it_is_nan(rng):
    grad, gate = spoiled(rng, floats(rng, 5, 7)), spoiled(rng, floats(rng, 5, 7))
    with taken("pass_where_positive"):
        passed = primitives.pass_where_positive(grad, gate)
    np.testing.assert_array_equal(passed, np.where(gate <= 0, 0, grad))


@pytest.mark.parametrize("ufunc", [np.add, np.subtract, np.multiply, np.divide, np.maximum])
def test_large_binary_ops_give_numpys_bits(rng, ufunc):
    shape = (7, 33, 17, 19)
    with taken("apply_large"), np.errstate(all="ignore"):
        for other_shape in [shape] * 6 + [(33, 1, 1), (19,), (), (2, 1, 1, 1, 1), (7, 1, 17, 19)]:
            first, other = spoiled(rng, floats(rng, *shape)), floats(rng, *other_shape)
            for operands in [
                (first, other),
                (floats(rng, *shape), other),
                (first, 0.1),
                (first, 3),
            ]:
                result = primitives.apply_large(operands[0], ufunc, operands[1])
                np.testing.assert_array_equal(result, ufunc(*operands), strict=True)


@pytest.mark.parametrize("ufunc", [np.negative, np.sqrt, np.exp, np.log, np.tanh])
def test_large_unary_ops(rng, ufunc):
    with taken("apply_large"), np.errstate(all="ignore"):
        for _ in range(6):
            array = floats(rng, 9, 65, 71)
            assert_close(primitives.apply_large(array, ufunc), ufunc(array), 1e-6)


def test_large_ops_leave_other_results_and_errors_to_numpy(rng):
    array = floats(rng, 300, 300)
    assert primitives.apply_large(array, np.less, 0).dtype == bool
    with pytest.raises(ValueError, match="broadcast"):
        primitives.apply_large(array, np.add, floats(rng, 299))


def test_sums(rng):
    shapes = [(100_003,), (3, 5000), (5000, 3), (2, 300, 1100), (0, 40)]
    with taken("total"):
        for shape in [*shapes * 5, *(random_shape(rng) for _ in range(60))]:
            array, keepdims = floats(rng, *shape), flip(rng)
            if flip(rng) and array.size > 3:
                array = spoiled(rng, array)
            axes = tuple(axis for axis in range(array.ndim) if flip(rng))
            with np.errstate(all="ignore"):
                expected = array.sum(axes, np.float64, keepdims=keepdims)
                assert_close(np.asarray(primitives.total(array, axes, keepdims)), expected, 1e-4)


@pytest.mark.parametrize("shape", [(3_000_000,), (1_000_000, 2), (2, 1_000_000, 2)])
def test_long_sums_do_not_drift(shape):
    axis = int(np.argmax(shape))
    with taken("total"):
        result = primitives.total(np.full(shape, 0.1, np.float32), (axis,), False)
    np.testing.assert_allclose(result, 0.1 * shape[axis], rtol=1e-6)


def test_copies(rng):
    with taken("copy_over"):
        for shape in [(0, 3), (300, 517), (3, 70, 11, 29), *(random_shape(rng) for _ in range(90))]:
            target = floats(rng, *shape)
            source = floats(rng, *(shape if flip(rng) else [rng.choice([1, n]) for n in shape[1:]]))
            if flip(rng) and source.size > 3:
                source = spoiled(rng, source)
            assert layouts.copy_over(target, source) is target
            np.testing.assert_array_equal(target, np.broadcast_to(source, shape), strict=True)


def test_writes_that_overlap_their_operand(rng):
    square = rng.standard_normal((300, 300), np.float32)
    expected = square + square.T
    pointwise.apply_large_in_place(square, np.add, square.T)
    np.testing.assert_array_equal(square, expected)
    layouts.copy_over(square[1:], square[:-1])
    np.testing.assert_array_equal(square[1:], expected[:-1])


@pytest.mark.parametrize("ufunc", [np.add, np.subtract, np.multiply, np.divide])
def test_large_ops_in_place_give_numpys_bits(rng, ufunc):
    shape = (7, 33, 17, 19)
    with taken("apply_large_in_place"), np.errstate(all="ignore"):
        for other_shape in [shape] * 6 + [(33, 1, 1), (19,), (), (7, 1, 17, 19)]:
            for other in (floats(rng, *other_shape), 0.1, 3):
                target = relaid(rng, spoiled(rng, floats(rng, *shape)))
                expected = ufunc(target, other)
                pointwise.apply_large_in_place(target, ufunc, other)
                np.testing.assert_array_equal(target, expected, strict=True)


def test_relu_in_place(rng):
    with taken("rectify_in_place"):
        for shape in [(0, 3), (70_001,), *(random_shape(rng) for _ in range(20))]:
            target = floats(rng, *shape)
            if target.size > 3:
                target = relaid(rng, spoiled(rng, target))
            expected = np.maximum(target, 0)
            np.testing.assert_array_equal(pointwise.rectify_in_place(target), expected)


@pytest.mark.parametrize("bounds", [(-1, 0.5), (None, 0), (0.25, None), (1, 1)])
def test_clamp_passes_gradients_at_its_bounds(rng, bounds):
    input = relaid(rng, spoiled(rng, (floats(rng, 181, 183) * 4).round() / 4))
    assert_agrees("clamped", lambda x: x.clamp(*bounds), input, tolerance=0)


def assert_updates_agree(update, arrays, step):
    copies = [None if array is None else array.astype(np.float64) for array in arrays]
    with np.errstate(all="ignore"):
        update(*arrays, step)
        with numpy_forms_only():
            update(*copies, step)
    for array, copy in zip(arrays, copies, strict=True):
        if array is not None:
            assert_close(array, copy, 1e-6)


def optimizer_arrays(rng):
    for shape in [(0,), (50_001,), *(random_shape(rng) for _ in range(25))]:
        parameter, grad = floats(rng, *shape), floats(rng, *shape)
        first, second = np.empty_like(parameter), np.empty_like(parameter)
        first[...], second[...] = floats(rng, *shape), rng.random(shape) + 0.01
        yield parameter, spoiled(rng, grad) if grad.size > 3 and flip(rng) else grad, first, second


def test_adam(rng):
    with taken("adam_update"):
        for arrays in optimizer_arrays(rng):
            decays = rng.choice([0, 0.1], 2).tolist()
            step = updates.AdamStep(integer(rng, 1, 50), 0.01, 0.9, 0.999, 1e-8, *decays)
            assert_updates_agree(updates.adam_update, arrays, step)


def test_sgd(rng):
    with taken("sgd_update"):
        for parameter, grad, velocity, _ in optimizer_arrays(rng):
            step = updates.SgdStep(flip(rng), 0.1, 0.9, 0.2, 0.1 * flip(rng), flip(rng))
            arrays = parameter, grad, velocity if flip(rng) else None
            assert_updates_agree(updates.sgd_update, arrays, step)
