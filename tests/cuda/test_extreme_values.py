"""Zeros, infinities, NaN and the ends of a range, where CuPy's formulas are not always numpy's."""

import math

import pytest
import torch

import typedtensor as tt
from tests.support.reference import to_torch

_REALS = [0.0, -0.0, 1.0, -1.0, 0.5, -2.5, 3.0, 1e-20, 100.0, -100.0, 3e38, math.inf, -math.inf]
_PARTS = [0.0, 1e-9, -0.5, 2.0]
VALUES = {
    tt.float32: [*_REALS, math.nan],
    tt.int64: [1, -1, 2, -3, 63, 64, 2**53 + 1, 2**63 - 1, -(2**63) + 1],
    tt.complex64: [complex(real, imaginary) for real in _PARTS for imaginary in _PARTS],
}

UNARY = """abs acos acosh angle asin asinh atan atanh ceil cos cosh deg2rad digamma erf erfc exp
exp2 expm1 floor frac isfinite isinf isnan lgamma log log10 log1p log2 logical_not logit nan_to_num
neg reciprocal relu round rsqrt sgn sigmoid sign signbit sin sinc sinh sqrt square tan tanh trunc"""
BINARY = """add atan2 clamp_max clamp_min copysign div eq floor_divide fmod hypot isclose
le logaddexp logaddexp2 logical_xor maximum minimum mul nextafter pow remainder xlogy"""
ALONG = """all amax amin any argmax argmin argsort cumprod cumsum logsumexp median nanmedian
nansum prod sum"""


def outcome(name, dtype, device):
    x = tt.tensor(VALUES[dtype], dtype=dtype, device=device)
    pairs = x[:, None].expand(-1, len(x)).contiguous(), x.expand(len(x), -1).contiguous()
    if name in ALONG.split():
        arguments = tt.stack(pairs, -1), -1
    else:
        arguments = (x,) if name in UNARY.split() else pairs
    try:
        results = getattr(tt, name)(*arguments)
    except tt.DTypeError:
        return []
    results = map(to_torch, results if isinstance(results, tuple) else [results])
    # As docs/gpu.md says, a complex infinity may have a NaN for either part.
    return [x.where(x.isfinite(), math.nan) if x.is_complex() else x for x in results]


@pytest.mark.parametrize("dtype", VALUES, ids=lambda dtype: dtype.name)
@pytest.mark.parametrize("name", f"{UNARY} {BINARY} {ALONG}".split())
def test_an_op_gives_the_result_of_the_cpu(name, dtype, gpu):
    for ours, expected in zip(outcome(name, dtype, gpu), outcome(name, dtype, "cpu"), strict=True):
        rtol, atol = (1e-5, 1e-37) if ours.is_floating_point() or ours.is_complex() else (0, 0)
        torch.testing.assert_close(ours, expected, rtol=rtol, atol=atol, equal_nan=True)
