"""Every pointwise op in every dtype, on the values where libraries tend to disagree."""

import itertools
import math
import operator
import weakref

import numpy as np
import pytest
import torch

import typedtensor as tt
from tests.support.reference import assert_close, from_torch, tensors_in
from typedtensor._rules.dtypes import DTYPES

UNARY = """abs acos acosh angle asin asinh atan atanh bitwise_not ceil conj conj_physical cos cosh
deg2rad digamma erf erfc erfinv exp exp2 expm1 floor frac frexp i0 imag isfinite isinf isnan
isneginf isposinf lgamma log log10 log1p log2 logical_not logit nan_to_num neg positive rad2deg real
reciprocal relu round rsqrt sgn sigmoid sign signbit sin sinc sinh sqrt square tan tanh trunc"""
BINARY = """add atan2 bitwise_and bitwise_left_shift bitwise_or bitwise_right_shift bitwise_xor
clamp_max clamp_min copysign div eq float_power floor_divide fmod ge gt hypot igamma igammac isclose
ldexp le logaddexp logaddexp2 logical_and logical_or logical_xor lt maximum minimum mul ne nextafter
pow remainder rsub sub xlogy"""
CALLS = [
    *(f"tt.{name}(x)" for name in UNARY.split()),
    *(f"tt.{name}(x, y)" for name in BINARY.split()),
    *(f"x ** {exponent}" for exponent in (0, 1, 2, 3, 4, 0.5, -0.5, -1, -2, 2.5, True)),
    *(f"{base} ** x" for base in (0, 2, -1.5)),
    *(f"tt.polygamma({order}, x)" for order in (0, 2, 3)),
    *(f"x.round(decimals={decimals})" for decimals in (1, -1)),
    "x.div(y, rounding_mode='trunc')",
    "x.clamp(0, 1)",
    "x.clamp(1, 0)",
    "x.clamp(y, y * y)",
    "x.logit(0.25)",
    "x.lerp(y, 0.75)",
    "x.add(y, alpha=2)",
    "x.addcmul(x, y, value=2)",
    "x.addcdiv(x, y, value=2)",
    "x.nan_to_num(1, 2, 3)",
    "tt.xlogy(2, x)",
    "tt.xlogy(x, 2)",
    "x == 0.1",
]
FLOATS = [0.0, -0.0, 0.1, 0.5, -0.5, 1.0, -1.0, 2.5, -2.0, 3.0, math.inf, -math.inf, math.nan]
COMPLEX = [0j, 1 + 0j, -2 + 0j, 0.5j, 0.1 + 0.3j, -1.5 + 2j, -0.5 - 1j]
INTEGERS = [0, 1, -1, 2, -3, 7, 70]


def ill_defined(code, x, y):
    """Points where PyTorch's answer is an accident of how it computes, or is an error."""
    if isinstance(y, int) and any(word in code for word in ("floor_d", "fmod", "remain", "'trunc")):
        return y == 0
    if "igamma" in code:  # it gives 0 or 1 for some NaNs
        return math.isnan(x.real) or math.isnan(y.real)
    if "pow" in code or code.startswith("0 **"):  # its complex 0 ** 0 is NaN
        return isinstance(x, complex) and x == 0
    if (
        "polygamma" in code or "digamma" in code
    ):  # at the poles it gives rounding errors, and at infinity NaN
        return not math.isfinite(x.real) or (x.real <= 0 and x.real % 1 == 0)
    if "logit" in code:  # its gradient at NaN depends on the dtype
        return math.isnan(x.real)
    if "0.5" in code and "**" in code:  # its Float16 alone does not take these as roots
        return x in (0, -math.inf)
    return "ldexp" in code and x == 0  # its UInt8 gives NaN for 0 * 2 ** 255


def operands(dtype, code):
    """Each value against each, as PyTorch leaves."""
    values = COMPLEX if dtype.is_complex else FLOATS if dtype.is_floating_point else INTEGERS
    pairs = [pair for pair in itertools.product(values, values) if not ill_defined(code, *pair)]
    x, y = torch.tensor(np.array(pairs)).to(getattr(torch, dtype.name)).T
    return {"x": x.clone(), "y": y.clone()}


@pytest.mark.parametrize("code", CALLS)
def test_values_are_pytorchs_or_the_dtype_is_refused_by_both(code, device):
    for dtype in DTYPES:
        theirs = operands(dtype, code)
        ours = {name: from_torch(each, device) for name, each in theirs.items()}
        try:
            expected = eval(code, {"tt": torch} | theirs)
        except RuntimeError:
            with pytest.raises(tt.DTypeError):
                eval(code, {"tt": tt} | ours)
        else:
            assert_close(eval(code, {"tt": tt} | ours), expected)


@pytest.mark.parametrize("code", CALLS)
def test_gradients_are_pytorchs(code, device):
    for dtype in (tt.float32, tt.complex64):
        theirs = {name: each.requires_grad_() for name, each in operands(dtype, code).items()}
        ours = {name: from_torch(each, device).requires_grad_() for name, each in theirs.items()}
        try:
            expected = tensors_in(eval(code, {"tt": torch} | theirs))[0]
            expected.backward(torch.ones_like(expected))
        except RuntimeError:
            continue  # PyTorch has no gradient to compare with
        actual = tensors_in(eval(code, {"tt": tt} | ours))[0]
        actual.backward(tt.ones_like(actual))
        assert_close([each.grad for each in ours.values()], [each.grad for each in theirs.values()])


@pytest.mark.parametrize("code", CALLS)
def test_second_derivatives_are_pytorchs(code):
    def curvature(library, x, y):
        result = tensors_in(eval(code, {"tt": library, "x": x, "y": y}))[0]
        grads = library.autograd.grad(
            (result * result).sum(), [x, y], create_graph=True, allow_unused=True
        )
        sum((grad * grad).sum() for grad in grads if grad is not None).backward()
        return [library.zeros_like(each) if each.grad is None else each.grad for each in (x, y)]

    values = [torch.tensor(each) for each in ([0.3, 0.8, 1.7], [0.6, 0.35, 1.2])]
    ours = [from_torch(each).requires_grad_() for each in values]
    try:
        expected = curvature(torch, *(each.requires_grad_() for each in values))
    except RuntimeError:
        return  # PyTorch has none to compare with
    assert_close(curvature(tt, *ours), expected)


@pytest.mark.parametrize("shape", [(), (0,), (2, 0, 3)])
@pytest.mark.parametrize("dtype", [tt.int32, tt.bfloat16, tt.float32, tt.complex64], ids=repr)
def test_tensors_with_no_dims_or_no_elements(shape, dtype):
    value = torch.full(shape, 2, dtype=getattr(torch, dtype.name))
    for code in CALLS:
        try:
            expected = eval(code, {"tt": torch, "x": value, "y": value})
        except RuntimeError:
            continue
        if value.numel() or torch.is_tensor(expected):
            try:
                actual = eval(code, {"tt": tt, "x": from_torch(value), "y": from_torch(value)})
            except tt.DTypeError:
                assert not value.numel()  # PyTorch skips some checks when there is no work
            else:
                assert_close(actual, expected)


@pytest.mark.parametrize(
    ("function", "slope"),
    [
        (tt.relu, 0),
        (tt.abs, 0),
        (lambda x: tt.maximum(x, tt.zeros(())), 0.5),
        (lambda x: x.clamp(min=0), 1),
    ],
)
def test_gradients_at_a_kink(function, slope):
    x = tt.zeros((), requires_grad=True)
    function(x).backward()
    assert x.grad == slope


def test_where_does_not_hide_a_nan_gradient():
    x = tt.tensor(-1.0, requires_grad=True)
    tt.where(x > 0, x.sqrt(), x).backward()
    assert x.grad.isnan()


def test_a_number_is_rounded_beside_a_half_as_in_pytorch():
    theirs = torch.tensor([1000, -60000, 0.3], dtype=torch.float16)
    for code in ("x + 0.1", "x + 1e5", "x % 0.3", "x * 1e-8", "x / 1e6", "x == 0.3"):
        assert eval(code, {"x": from_torch(theirs)}).tolist() == eval(code, {"x": theirs}).tolist()


@pytest.mark.parametrize("dtype", [tt.bfloat16, tt.float16, tt.float32])
@pytest.mark.parametrize("name", ["add", "sub", "mul", "truediv"])
def test_an_operator_on_small_tensors_gives_what_its_function_does(name, dtype):
    tt.manual_seed(0)
    values = tt.randn(6, 5, 4) * 10.0 ** tt.randint(-8, 6, (6, 5, 4))
    values[0, 0] = tt.tensor([0, -0.0, math.inf, math.nan])
    x = values.to(dtype).requires_grad_()
    turned = x.permute(2, 0, 1)
    for left, right in [(x, x.flip(0)), (turned, x[..., 0]), (x[0, :, 1], turned), (turned, 0.3)]:
        quick = getattr(operator, name)(left, right)
        general = getattr(tt, name.removeprefix("true"))(left, right)
        assert quick.stride() == general.stride()
        outcomes = [
            (each, *tt.autograd.grad(each.sum(), x, retain_graph=True)) for each in (quick, general)
        ]
        tt.testing.assert_close(*outcomes, rtol=0, atol=0, equal_nan=True)


def test_trigamma_is_exact():
    # PyTorch's own is good to nine digits only.
    values = tt.tensor([1, 0.5, -0.5], dtype=tt.float64).polygamma(1).tolist()
    assert values == pytest.approx([math.pi**2 / 6, math.pi**2 / 2, math.pi**2 / 2 + 4], rel=1e-14)


def test_a_whole_quotient_that_overflows_has_no_gradient():
    x, y = (tt.tensor(each, dtype=tt.float16, requires_grad=True) for each in (9, 1e-4))
    x.div(y, rounding_mode="trunc").backward()
    assert (x.grad, y.grad) == (0, 0)


def test_integer_division_by_zero_is_an_error():
    for code in ("x // 0", "x % (x - 1)", "x.fmod(0)", "x.div(0, rounding_mode='trunc')"):
        with pytest.raises(ZeroDivisionError):
            eval(code, {"x": tt.tensor([1, 2])})


def test_relu_keeps_only_its_result():
    hidden = tt.ones(3, requires_grad=True) * 2
    memory = weakref.ref(hidden._array)
    result = hidden.relu()
    del hidden
    assert memory() is None
    assert result.requires_grad


def test_scaling_in_place_by_its_own_memory_never_gives_a_wrong_gradient():
    y = tt.full((2,), 3.0, requires_grad=True).clone()
    y.mul_(y.detach())
    with pytest.raises(RuntimeError, match="changed in place"):
        y.sum().backward()
