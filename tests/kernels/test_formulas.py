"""Elementwise formulas: their loops, their tracing, and chains of ops in one pass."""

import itertools

import numpy as np
import pytest
import scipy.special
from ml_dtypes import bfloat16

import typedtensor as tt
import typedtensor.nn.functional as F
from tests.kernels.comparing import (
    DTYPES,
    assert_agrees,
    assert_same,
    floats,
    relaid,
    spoiled,
    taken,
    values_of,
)
from typedtensor._backend.arrays import widened
from typedtensor._backend.cpu import formulas
from typedtensor._backend.cpu.formulas import Bound, compute, compute_into
from typedtensor._backend.kernels import numpy_forms_only
from typedtensor.utils.checkpoint import checkpoint

pytestmark = [
    pytest.mark.usefixtures("build"),
    pytest.mark.filterwarnings("ignore::RuntimeWarning"),
]

_SIZES = [
    0,
    1e-45,
    1e-38,
    1e-20,
    0.5,
    1,
    2,
    3,
    10,
    88.7,
    89.4,
    104,
    128,
    2**24,
    1e30,
    3.4e38,
    np.inf,
]
EDGES = np.array([*_SIZES, *np.negative(_SIZES), np.nan], np.float32)

UNARY = """absolute deg2rad rad2deg sqrt exp exp2 expm1 log log2 log10 log1p sin cos tan arcsin
arccos arctan sinh cosh tanh arcsinh arccosh arctanh erf erfc erfinv"""


def everywhere(rng, count):
    """Floats of every size, and more of those where functions bend."""
    bits = rng.integers(0, 2**32, count, np.uint32).view(np.float32)
    near_one = 1 + rng.standard_normal(count) * 10 ** rng.uniform(-7, 0, count)
    ordinary = [rng.uniform(-reach, reach, count) for reach in (1, 11, 130)]
    return np.concatenate([bits[bits == bits], near_one, *ordinary]).astype(np.float32)


def assert_within_ulps(found, exact, ulps):
    rounded = exact.astype(np.float32)
    is_finite = np.isfinite(rounded)
    np.testing.assert_array_equal(found[~is_finite], rounded[~is_finite])
    np.testing.assert_array_equal(np.signbit(found[exact == 0]), np.signbit(exact[exact == 0]))
    unit = np.spacing(np.minimum(np.abs(rounded[is_finite]), np.float32(3e38)))
    assert (np.abs(found[is_finite] - exact[is_finite]) / unit).max() <= ulps


@pytest.mark.parametrize("name", UNARY.split())
def test_functions_are_within_a_few_units_in_the_last_place(rng, name):
    function = getattr(np, name, None) or getattr(scipy.special, name)
    for x in (EDGES, everywhere(rng, 4001)):
        exact = function(x.astype(np.float64))
        exact = np.copysign(exact, x) if name == "erfinv" else exact  # SciPy loses a zero's sign
        assert_within_ulps(compute(function, x), exact, 5)


def test_erfc_where_its_roundings_add_up():
    x = np.array([0.48538077, 0.5228864, 1.097258, 1.3259321, 1.5462228, 7.5504937], np.float32)
    assert_within_ulps(compute(scipy.special.erfc, x), scipy.special.erfc(x.astype(float)), 5)


@pytest.mark.parametrize("function", [np.power, np.arctan2, np.hypot, np.copysign, np.fmod])
def test_functions_of_two(rng, function):
    for x, y in [np.meshgrid(EDGES, EDGES), rng.choice(everywhere(rng, 4001), (2, 20_001))]:
        exact = function(x.astype(np.float64), y.astype(np.float64))
        # A subnormal power is rounded twice, which can cost a quarter of a unit more.
        assert_within_ulps(compute(function, x, y), exact, 3 if function is np.arctan2 else 0.8)


@pytest.mark.parametrize("function", [np.logaddexp, np.logaddexp2, np.floor_divide])
def test_functions_whose_results_can_cancel(rng, function):
    for x, y in [np.meshgrid(EDGES, EDGES), floats(rng, 2, 9001) * 9]:
        np.testing.assert_allclose(compute(function, x, y), function(x, y), rtol=3e-7, atol=3e-7)


def test_nextafter(rng):
    for x, y in [np.meshgrid(EDGES, EDGES), floats(rng, 2, 901)]:
        assert_same(compute(np.nextafter, x, y), np.nextafter(x, y), zeros_have_signs=False)


@pytest.mark.parametrize("function", [np.exp, np.tanh])
def test_functions_of_float64(rng, function):
    limits = [709.7, 709.8, -708.3, -745.1, -745.2, 5e-324, 1e308, -1e308]
    x = np.concatenate([EDGES, limits, everywhere(rng, 4001) * rng.uniform(1, 6, 1)])
    found, wanted = compute(function, x), function(x)
    np.testing.assert_allclose(found, wanted, rtol=1e-15, atol=5e-324)
    np.testing.assert_array_equal(np.signbit(found[x == 0]), np.signbit(wanted[x == 0]))


def test_two_steps_in_one_give_the_bits_of_both(rng):
    arithmetic = np.add, np.subtract, np.multiply, np.divide
    ordinary = floats(rng, 3, 1001)
    for outer, inner in itertools.product([*arithmetic, np.maximum, np.minimum], arithmetic):

        def both_ways(x, y, z):
            return outer(inner(x, y), z), outer(z, inner(y, x))  # noqa: B023

        for operands in (np.meshgrid(EDGES, EDGES, EDGES), ordinary):
            for found, wanted in zip(
                compute(both_ways, *operands), both_ways(*operands), strict=True
            ):
                assert_same(found, wanted, zeros_have_signs=outer in arithmetic)


@pytest.mark.parametrize(
    "name", ["less", "less_equal", "greater", "greater_equal", "equal", "not_equal"]
)
def test_selection_by_a_comparison(name):
    def select(x, y):
        return np.where(getattr(np, name)(x, y), x, np.where(np.isnan(y), np.float32(7), -y))

    assert_same(compute(select, *np.meshgrid(EDGES, EDGES)), select(*np.meshgrid(EDGES, EDGES)))


def test_whole_results_are_exact():
    n = np.arange(11, dtype=np.float32)
    for base in (2, -3, 10):
        powers = (float(base) ** n.astype(np.float64)).astype(np.float32)
        assert_same(compute(np.power, np.float32(base), n), powers)
    assert_same(compute(np.log10, np.power(10.0, n, dtype=np.float64).astype(np.float32)), n)
    assert_same(compute(np.log2, compute(np.exp2, n)), n)


def _converted(dtype, array):
    return array.astype(dtype)


def test_conversions_give_numpys_bits(rng):
    for source, target in itertools.permutations(DTYPES, 2):
        array = relaid(rng, values_of(rng, source, 5, 301))
        if np.dtype(target).kind in "iu" and np.dtype(source).kind in "fV":
            array = np.nan_to_num(array.astype(np.float64), posinf=0, neginf=0).astype(source)
        found = compute(Bound(_converted, np.dtype(target)), array)
        if (source, target) != (np.float64, np.float16):
            assert_same(found, widened(array).astype(target))


def test_a_large_tensor_is_converted_by_a_formula(rng):
    assert_agrees("convert_large", lambda x: x.double().float(), floats(rng, 33, 130), dtype="f")


@pytest.mark.parametrize("dtype", [np.float16, bfloat16])
def test_every_16_bit_float_and_every_tie_between_two(dtype):
    halves = np.arange(2**16, dtype=np.uint16).view(dtype)
    wide = compute(lambda each: each.astype(np.float32), halves)
    assert_same(wide, halves.astype(np.float32))
    ties = wide[:-1] / 2 + wide[1:] / 2
    for values in (wide, ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf)):
        narrow = compute(lambda each, name=halves.dtype.name: each.astype(name), values)
        assert_same(narrow, values.astype(dtype))


def _mixture(x, y, mask):
    larger = np.where((x > y) | mask, x, y)
    return larger, larger * x + y, x, x < y, larger


@pytest.mark.parametrize("dtype", DTYPES)
def test_any_layout_and_broadcast(rng, dtype):
    for shape in [(0, 3), (), (7,), (40, 1, 130), (900, 3), (3, 5, 2, 70), (2, 2100), (3, 300, 5)]:
        shapes = shape, *([rng.choice([1, size]) for size in shape] for _ in range(2))
        kinds = dtype, dtype, np.bool_
        operands = [
            relaid(rng, values_of(rng, kind, *own)) for kind, own in zip(kinds, shapes, strict=True)
        ]
        for found, wanted in zip(compute(_mixture, *operands), _mixture(*operands), strict=True):
            assert_same(found, np.asarray(wanted))


def test_a_target_may_be_an_operand_but_not_overlap_one_otherwise(rng):
    square = rng.standard_normal((90, 90), np.float32)
    expected = square[::2, 1::3] * 2 + square[::2, 1::3]
    part = square[::2, 1::3]
    assert compute_into(part, lambda x, y: x * 2 + y, part, part) is part
    assert_same(part, expected)
    assert compute_into(square, np.add, square, square.T) is None
    repeated = np.lib.stride_tricks.as_strided(square, (5, 5), (4, 4))
    assert compute_into(repeated, np.negative, np.ones((5, 5), np.float32)) is None


def test_functions_that_do_more_than_a_formula_are_declined(rng):
    array = np.ones(5, np.float32)
    for function in [
        lambda x: x - x.mean(),
        lambda x: x[::-1],
        lambda x: x if x > 0 else -x,
        lambda x: x + array,
        lambda x: x + np.ones(2),
        lambda x: np.add(x, 1, out=x),
        np.asarray,
        np.ones_like,
        np.cumsum,
    ]:
        assert compute(function, array) is None


def test_closures_over_different_constants_are_different_formulas():
    for constant in (0.0, -0.0, 1, 1.0, True, 2.5):
        for array in (np.ones(3, np.float32), np.ones(3, np.int64)):
            assert_same(compute(lambda x: x * constant, array), array * constant)  # noqa: B023


@pytest.mark.parametrize("function", [tt.erf, tt.digamma, tt.lgamma])
def test_scipys_functions_are_steps_too(rng, function):
    assert_agrees("apply_large", function, np.abs(floats(rng, 33, 130)) + 0.5)


def test_large_integer_division_by_zero_is_still_an_error():
    with pytest.raises(ZeroDivisionError):
        tt.arange(5000) % tt.arange(5000)


def test_formulas_that_do_not_fit_their_arrays_are_refused(build):
    x, single = np.ones(9, np.float32), (np.dtype(np.float32),)
    exp = build.find_loop("exp:f->f")
    for steps, operand in [
        ((), x),
        (((None, exp, (0, 1)),), x.astype(np.int8)),
        (((None, exp, (0, 0)),), x),
        (((None, exp, (2, 1)),), x),
        (((None, exp, (0, 64)),), x),
        (((None, exp, (0, 0, 1)),), x),
    ]:
        with pytest.raises(ValueError, match=r"step|slot|result"):
            build.compute(steps, (operand,), single)
    assert build.compute(((None, 10**6, (0, 1)),), (x,), single) is None
    assert build.compute(((np.add, np.add.types.index("OO->O"), (0, 0, 1)),), (x,), single) is None


CHAINS = {
    **dict.fromkeys(["elu", "selu", "celu", "mish", "softplus", "glu"]),
    **dict.fromkeys(["hardswish", "hardsigmoid", "softshrink", "softsign"]),
    "prelu": lambda x, y: F.prelu(x, y[0]),
    "maximum": lambda x, y: x.maximum(y[:, :1]),
    "nansum": lambda x, y: x.nansum(1),
    "trapezoid": lambda x, y: tt.trapezoid(x, dx=0.3),
    "cosine": lambda x, y: F.cosine_similarity(x, x.flip(0)[:1]),
    "norm": lambda x, y: (x.norm(), x.norm(1, 1), x.norm(3, 0, True)),
    "logsumexp": lambda x, y: x.logsumexp(1),
}


@pytest.mark.parametrize("name", CHAINS)
def test_chains_in_one_pass(rng, name):
    x, y = floats(rng, 33, 130), floats(rng, 33, 130)
    if CHAINS[name] is None:
        assert_agrees("in_one_pass", getattr(F, name), x * 4)
        assert_agrees("in_one_pass", tt.no_grad()(getattr(F, name)), spoiled(rng, x))
    else:
        operands = (x, y) if name in ("prelu", "maximum") else (x,)
        assert_agrees("in_one_pass", lambda x, y=None: CHAINS[name](x, y), *operands)


@pytest.mark.parametrize("function", [F.hardswish, F.softshrink, F.softplus, F.elu, tt.norm])
def test_a_gradient_that_arrives_by_several_ways_is_one_formula(function):
    with taken("in_one_pass"):
        function(tt.randn(33, 130, requires_grad=True)).sum().backward()
    assert None not in formulas._known.values()


def _curvature(x):
    (slope,) = tt.autograd.grad(F.mish(x).var(), x, create_graph=True)
    return slope


def test_a_chain_has_second_derivatives(rng):
    assert_agrees("in_one_pass", lambda x: _curvature(x) * 1000, floats(rng, 33, 130))


def test_the_gradient_of_a_maximum_has_a_gradient(rng):
    def slope(x, y):
        return tt.autograd.grad(x.maximum(y).square().sum(), x, create_graph=True)[0]

    assert_agrees("in_one_pass", slope, floats(rng, 33, 130), floats(rng, 33, 130))


def test_a_chain_is_traced_unseen_by_observers(rng):
    with tt.autograd.detect_anomaly():
        assert_agrees("in_one_pass apply_large", F.selu, floats(rng, 33, 130))


def test_a_chain_is_checkpointed_and_batched_like_its_ops(rng):
    x = tt.from_numpy(rng.standard_normal((3, 2500), np.float32)).requires_grad_()
    with taken("in_one_pass"):
        (found,) = tt.autograd.grad(checkpoint(F.elu, x, 0.37, use_reentrant=False).sum(), x)
    with numpy_forms_only():
        (wanted,) = tt.autograd.grad(F.elu(x, 0.37).sum(), x)
    tt.testing.assert_close(found, wanted)
    tt.testing.assert_close(tt.vmap(tt.func.grad(lambda row: F.elu(row, 0.37).sum()))(x), wanted)
