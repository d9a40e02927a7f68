"""Files agree with the model at signed zeros, infinities, NaN and the ends of each range.

Here each pointwise op meets every pair of them. `test_table.py` strews them through the other ops.
"""

import re

import numpy as np
import pytest

import typedtensor as tt
from tests.onnx.files import Code
from tests.onnx.special import assert_same, special_values
from tests.support.reference import OURS
from typedtensor import nn
from typedtensor.onnx import ExportError

UNARY = """
abs acos acosh asin asinh atan atanh bitwise_not ceil cos cosh deg2rad erf erfc exp exp2 expm1 floor
frac isfinite isinf isnan isneginf isposinf log log10 log1p log2 logical_not logit nan_to_num neg
rad2deg reciprocal relu round rsqrt sgn sigmoid sign sin sinc sinh sqrt square tan tanh trunc
"""
BINARY = """
add atan2 bitwise_and bitwise_or bitwise_xor div eq float_power floor_divide fmod ge gt hypot
isclose le logaddexp logaddexp2 logical_and logical_or logical_xor lt max maximum min minimum mul ne
pow remainder sub true_divide xlogy clamp_min clamp_max
"""
ACTIVATIONS = "elu gelu hardsigmoid hardswish hardtanh leaky_relu logsigmoid relu6 silu softplus"
POINTWISE = [
    *(f"x.{name}()" for name in UNARY.split()),
    *(f"x.{name}(y)" for name in BINARY.split()),
    *(f"F.{name}(x)" for name in ACTIVATIONS.split()),
    *("x.div(y, rounding_mode='floor')", "x.div(y, rounding_mode='trunc')", "2 - x"),
    *("2 / x", "7 // x", "7 % x"),
    *("2 ** x", "x ** 2", "x ** 3"),
    *("x ** 0.5", "x ** -0.5", "x ** -1"),
    *("x ** 0", "x - 0", "0 - x"),
    *("x * 0", "x * 1", "x // -1"),
    *("x // 2", "x % 2", "x % -1"),
    *("x.add(y, alpha=2)", "x.addcmul(x, y)", "x.addcdiv(x, y)"),
    *("x.lerp(y, 0.25)", "x.lerp(y, 1.0)", "x.lerp(y, 0.0)"),
    *("x.lerp(x.flip(0), y)", "x.round(decimals=1)", "x.round(decimals=-1)"),
    *("x.logit(0.01)", "x.clamp(-1, 1)", "x.clamp(min=0)"),
    *("x.clamp(-np.inf, np.inf)", "x.clamp(2, 1)", "x.clamp(y, y + 1)"),
    *("tt.where(y > 0, x, y)", "tt.where(~(y > 0), x, 1)", "tt.where(y > 0, -0.0, x)"),
    *("x.masked_fill(~(x > 0), 2)", "F.gelu(x, approximate='tanh')", "F.leaky_relu(x, 0.0)"),
    *("x.bool()", "x.float()", "x.half()"),
    *("x.to(tt.int8)", "x.long()", "x > 300"),
    *("x == 2**40", "x > 0.5"),
]
# Each pair of special values lies along the last dim.
OF_PAIRS = [
    *(f"pairs.{name}(-1)" for name in ("sum", "prod", "cumsum", "amax", "amin", "max", "min")),
    *(f"pairs.{name}(-1)" for name in ("argmax", "argmin", "any", "all", "softmax", "log_softmax")),
    *("pairs.sort(stable=True)", "pairs.sort(descending=True, stable=True)", "pairs.topk(1)[0]"),
    *("pairs.max(), pairs.argmin()", "pairs.aminmax(dim=-1)", "pairs.nansum(-1)"),
    *("F.max_pool1d(pairs, 2, return_indices=True)", "F.adaptive_max_pool1d(pairs, 1)"),
    *("pairs[..., None, :] @ pairs.new_ones(2, 1)", "pairs.tril(), pairs[0, :, 0].diag()"),
]
# Which of two zeros is the larger is left open, and so is the sign of a sum of them.
ANY_ZERO = r"clamp|relu|max|min|sum|topk|@"
DIVIDES_BY = {"y": r"floor_divide|fmod|remainder|rounding_mode", "x": r"(//|%) x"}


@pytest.mark.parametrize("code", POINTWISE + OF_PAIRS)
def test_an_op_at_special_values(export, code):
    model = Code(f"pairs = tt.stack([x, y], -1); {code}" if "pairs" in code else code, OURS)
    compared = []
    for dtype in ("float16", "float32", "float64", "int8", "uint8", "int64"):
        values = dict.fromkeys("xy", special_values(dtype))
        for name, pattern in DIVIDES_BY.items():
            if "int" in dtype and re.search(pattern, code):
                values[name] = values[name][values[name] != 0]
        x, y = map(tt.tensor, np.meshgrid(values["x"], values["y"], indexing="ij"))
        try:
            results = model(x=x, y=y)
        except (RuntimeError, ValueError):  # the op does not take this dtype
            continue
        try:
            file = export(model, kwargs={"x": tt.ones_like(x), "y": tt.ones_like(y)})
        except ExportError as error:
            is_lacking = dtype == "float64" and "ONNX Runtime cannot run it" in str(error)
            if not is_lacking and "of integers" not in str(error):
                raise
            continue
        results = results if isinstance(results, tuple) else [results]
        for found, result in zip(file(x, y), results, strict=True):
            inputs = (x.numpy(), y.numpy()) if found.shape == x.shape else ()
            assert_same(found, result, inputs, signed=not re.search(ANY_ZERO, code))
        compared.append(dtype)
    assert "float32" in compared or "int64" in compared


def test_integers_are_multiplied_exactly_along_an_axis_of_any_length(export):
    model = Code("x.prod(1), x.prod(), x.sum(1)", OURS)
    x = tt.ones(2, 3, dtype=tt.int64)
    file = export(model, kwargs={"x": x}, input_names=["x"], dynamic_axes={"x": [1]})
    for length in (0, 1, 2, 77):
        x = tt.randint(2**61, (2, length)) * 2 + 1
        for found, result in zip(file(x), model(x=x), strict=True):
            assert_same(found, result)


@pytest.mark.parametrize("kind", [nn.GRU, nn.LSTM])
@pytest.mark.parametrize("bidirectional", [False, True])
def test_a_nan_spoils_the_steps_that_follow_it(export, kind, bidirectional):
    layer = kind(3, 4, bidirectional=bidirectional)
    x, h = tt.randn(5, 3, 3), tt.randn(1 + bidirectional, 3, 4)
    state = h if kind is nn.GRU else (h, tt.ones_like(h))
    file = export(layer, x, state)
    x[2, 0, 1] = h[0, 1, 2] = np.nan
    file.assert_matches(layer, x, state)
