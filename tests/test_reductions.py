"""Reductions and products at their edges: ties, zeros, NaN, and very many elements."""

import math

import numpy as np
import pytest
import torch

import typedtensor as tt
from tests.support.reference import assert_close, from_torch


@pytest.mark.parametrize(
    ("code", "values", "expected"),
    [
        ("x.max()", [1, 2, 2], [0, 0.5, 0.5]),
        ("x.amax()", [1, 2, 2], [0, 0.5, 0.5]),
        ("x.max(0).values", [1, 2, 2], [0, 1, 0]),
        ("x.min(0).values", [2, 1, 1], [0, 1, 0]),
        ("x.max()", [1, math.nan, 2], [0, 1, 0]),
        ("x.median()", [1, 2, 2], [0, 0.5, 0.5]),
        ("x.prod()", [2, 0, 3, 4], [0, 24, 0, 0]),
        ("x.prod()", [2, 0, 3, 0], [0, 0, 0, 0]),
        ("x.cumprod(0).sum()", [2, 0, 3, 4], [1, 32, 0, 0]),
        ("x.std()", [0.1] * 7, [0] * 7),
        ("x.norm()", [0, 0], [0, 0]),
        ("x.norm(0.5)", [0, 4], [0, 1]),
        ("x.nansum()", [1, math.nan], [1, 0]),
        ("x.logsumexp(0)", [1000, 1000, -math.inf], [0.5, 0.5, 0]),
        ("x.unique().sum()", [2, 1, 2], [1, 1, 0]),
    ],
)
def test_gradient(code, values, expected):
    x = tt.tensor(values, dtype=tt.float32, requires_grad=True)
    eval(code).backward()
    assert x.grad.tolist() == expected


@pytest.mark.parametrize(
    "code",
    [
        "x.prod(1)",
        "x.cumprod(1)",
        "x.cumsum(0) ** 2",
        "x.std(1)",
        "x.norm(3)",
        "x.logsumexp(0)",
        "x.sort(1).values ** 3",
        "x[[0, 0], 1:] ** 3",
        "tt.cat(x.split(2, 1)[::-1], 1) ** 3",
        "tt.einsum('ij,kj,ik', x, x, x[:, :2])",
    ],
)
def test_second_derivatives(code):
    def curvature(x, library):
        result = eval(code, {"x": x, "tt": library}).sum()
        (grad,) = library.autograd.grad(result, x, create_graph=True)
        return library.autograd.grad((grad * grad).sum(), x)

    theirs = torch.tensor([[2, 0, 3], [0.5, -1, 1.5]], dtype=torch.float64, requires_grad=True)
    assert_close(curvature(from_torch(theirs).requires_grad_(), tt), curvature(theirs, torch))


@pytest.mark.parametrize(
    "code",
    [
        "x.max(1)",
        "x.min()",
        "x.argmax(1)",
        "x.median(1)",
        "x.nanmedian(1).values",
        "x.sort(dim=1, descending=True, stable=True)",
        "x.topk(2).values",
        "x.logsumexp(1)",
        "x.cumsum(1)",
        "x.any(1)",
        "x.tril()",
    ],
)
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_nan_and_infinity(code, dtype):
    nan, inf = math.nan, math.inf
    theirs = torch.tensor([[1, nan, 3, nan], [inf, 0, -inf, 2], [-inf] * 4], dtype=dtype)
    assert_close(eval(code, {"x": from_torch(theirs)}), eval(code, {"x": theirs}))


@pytest.mark.parametrize(
    "code",
    [
        "x.sum(0)",
        "x.T.sum(1)",
        "x.view(-1, 3, 2).sum((0, 1))",
        "x[:, :1].sum()",
        "x[0].expand(len(x), 2).sum(0)",
        "x.mean(0) * len(x)",
        "x.cumsum(0)[-1]",
    ],
)
def test_float32_sums_of_millions_stay_accurate(code):
    count = 3_000_003
    found = eval(code, {"x": tt.full((count, 2), 0.1)})
    np.testing.assert_allclose(found.numpy(), 0.1 * count, rtol=5e-6)


@pytest.mark.parametrize("dtype", [tt.float16, tt.bfloat16])
def test_16_bit_floats_accumulate_in_float32(dtype):
    ones = tt.ones(4096, dtype=dtype)
    totals = [ones.sum(), ones.cumsum(0)[-1], ones.dot(ones), ones.norm() ** 2]
    totals.append(tt.zeros(1, dtype=dtype).index_add(0, tt.zeros(4096, dtype=tt.int64), ones))
    assert [total.item() for total in totals] == [4096] * 5
    assert (ones * 100).mean().item() == 100


def test_variance_far_from_zero():
    assert (tt.tensor([1.0, 2.0, 3.0]) + 1e7).var().item() == 1


@pytest.mark.parametrize("scale", [2.0**100, 2.0**-100])
def test_deviation_whose_square_is_out_of_range(scale):
    assert (tt.tensor([1.0, 2.0, 3.0]) * scale).std().item() == scale


@pytest.mark.parametrize("op", [tt.max, tt.min, tt.median])
def test_keepdim_without_a_dim_is_not_ignored(op):
    with pytest.raises(tt.ShapeError, match="keepdim only together with a dim"):
        op(tt.ones(2), keepdim=True)


def test_a_transposed_weight_gets_a_row_major_gradient():
    weight = tt.ones(5, 3, requires_grad=True)
    (grad,) = tt.autograd.grad((tt.ones(4, 3) @ weight.T).sum(), weight)
    assert grad.is_contiguous()


def test_cdist_forms_its_differences_a_part_at_a_time(monkeypatch):
    x, y = tt.randn(2, 7, 3), tt.randn(5, 3)
    whole = tt.cdist(x, y, 1)
    for most in (1, 70):
        monkeypatch.setattr("typedtensor._ops.reductions.statistics._MOST_DIFFERENCES", most)
        assert tt.cdist(x, y, 1).equal(whole)
