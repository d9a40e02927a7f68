"""First values, and gradient clipping."""

import math

import pytest
import torch
from scipy import stats

import typedtensor as tt
from tests.support.reference import assert_close, from_torch
from typedtensor import nn


def assert_same_distribution(ours, theirs):
    mine, expected = ours.detach().flatten().numpy(), theirs.detach().flatten().numpy()
    assert stats.ks_2samp(mine, expected, method="asymp").pvalue > 1e-4


@pytest.mark.parametrize(
    "constructor",
    [
        "Linear(40, 500)",
        "Bilinear(6, 3, 500)",
        "Embedding(50, 40, 3)",
        "Conv2d(8, 500, 3, groups=2)",
        "ConvTranspose1d(8, 500, 3, groups=2)",
        "BatchNorm2d(30)",
        "GroupNorm(2, 30)",
        "RMSNorm(30)",
        "GRUCell(9, 100)",
        "LSTM(9, 100, 2, proj_size=20)",
        "MultiheadAttention(200, 2, add_bias_kv=True, kdim=10)",
        "TransformerDecoderLayer(100, 2, 300)",
        "Transformer(60, 2, 1, 1, 200)",
    ],
)
def test_layers_begin_as_pytorchs_do(constructor):
    torch.manual_seed(0)
    ours, theirs = (eval(constructor, vars(each.nn).copy()).state_dict() for each in (tt, torch))
    assert list(ours) == list(theirs)
    for key, expected in theirs.items():
        if expected.unique().numel() == 1:
            assert_close(ours[key], expected)
        else:
            assert_same_distribution(ours[key], expected)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("uniform_", {"a": -1, "b": 3}),
        ("normal_", {"mean": 2, "std": 0.1}),
        ("trunc_normal_", {"std": 0.02}),
        ("trunc_normal_", {"mean": 1, "std": 2, "a": 0, "b": 1.5}),
        ("xavier_uniform_", {"gain": 2}),
        ("xavier_normal_", {}),
        ("kaiming_uniform_", {"a": 2}),
        ("kaiming_normal_", {"mode": "fan_out", "nonlinearity": "relu"}),
        ("orthogonal_", {"gain": 3}),
    ],
)
def test_random_fills(name, options):
    torch.manual_seed(0)
    ours = nn.Parameter(tt.empty(100, 30, 4))
    assert getattr(nn.init, name)(ours, **options) is ours
    assert ours.is_leaf
    assert_same_distribution(ours, getattr(torch.nn.init, name)(torch.empty(100, 30, 4), **options))
    first, second = (
        getattr(nn.init, name)(tt.empty(3, 3), generator=tt.Generator().manual_seed(1), **options)
        for _ in range(2)
    )
    assert tt.equal(first, second)


@pytest.mark.parametrize(
    ("name", "shape", "args"),
    [
        ("constant_", (2,), (0.5,)),
        ("zeros_", (2,), ()),
        ("ones_", (), ()),
        ("eye_", (2, 3), ()),
        ("dirac_", (3, 2, 3), ()),
        ("dirac_", (4, 3, 3, 2), (2,)),
    ],
)
def test_fixed_fills(name, shape, args):
    ours = getattr(nn.init, name)(nn.Parameter(tt.randn(shape)), *args)
    assert_close(ours, getattr(torch.nn.init, name)(torch.empty(shape), *args))


@pytest.mark.parametrize("shape", [(3, 5), (5, 3), (3, 2, 2)])
def test_orthogonal(shape):
    matrix = nn.init.orthogonal_(tt.empty(shape), gain=2).flatten(1)
    gram = matrix @ matrix.t() if len(matrix) == 3 else matrix.t() @ matrix
    assert tt.allclose(gram, 4 * tt.eye(3), atol=1e-5)


def test_sparse_zeroes_a_share_of_each_column():
    zeroed = nn.init.sparse_(nn.Parameter(tt.empty(10, 50)), 0.25) == 0
    assert zeroed.sum(0).tolist() == [3] * 50
    assert zeroed.any(1).all()


@pytest.mark.parametrize(
    "name", ["linear", "conv_transpose2d", "tanh", "relu", "leaky_relu", "selu"]
)
def test_gains(name):
    assert nn.init.calculate_gain(name) == torch.nn.init.calculate_gain(name)


def test_bad_fills_are_named():
    with pytest.raises(tt.ShapeError, match="kaiming_normal_ needs a matrix"):
        nn.init.kaiming_normal_(tt.empty(3))
    with pytest.raises(ValueError, match="never falls between"):
        nn.init.trunc_normal_(tt.empty(3), a=50, b=51)
    with pytest.raises(ValueError, match="needs nonlinearity to be"):
        nn.init.calculate_gain("gelu")


def with_gradients():
    theirs = [torch.zeros(shape, requires_grad=True) for shape in ((2, 3), (4,), ())]
    ours = [from_torch(each).requires_grad_() for each in theirs]
    torch.manual_seed(0)
    for mine, expected in zip(ours[:2], theirs[:2], strict=True):
        expected.grad = torch.randn_like(expected)
        mine.grad = from_torch(expected.grad)
    return ours, theirs


@pytest.mark.parametrize("max_norm", [0.5, 100])
@pytest.mark.parametrize("norm_type", [1, 2, math.inf])
def test_clipping_by_norm(max_norm, norm_type):
    ours, theirs = with_gradients()
    assert_close(
        nn.utils.clip_grad_norm_(iter(ours + ours[:1]), max_norm, norm_type),
        torch.nn.utils.clip_grad_norm_(theirs, max_norm, norm_type),
    )
    assert_close([each.grad for each in ours], [each.grad for each in theirs])


def test_clipping_by_value():
    ours, theirs = with_gradients()
    nn.utils.clip_grad_value_(ours, 0.5)
    torch.nn.utils.clip_grad_value_(theirs, 0.5)
    assert_close([each.grad for each in ours], [each.grad for each in theirs])


def test_clipping_what_is_missing_or_not_finite():
    x = tt.zeros(2, requires_grad=True)
    assert nn.utils.clip_grad_norm_(x, 1).item() == 0
    x.grad = tt.tensor([math.inf, 1])
    with pytest.raises(RuntimeError, match="norm is inf"):
        nn.utils.clip_grad_norm_(x, 1, error_if_nonfinite=True)
    assert x.grad.tolist() == [math.inf, 1]
