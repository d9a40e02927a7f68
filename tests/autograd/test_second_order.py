"""Gradients of gradients."""

import numpy as np
import pytest
import torch

import typedtensor as tt
import typedtensor.nn.functional as F
from tests.support.reference import assert_close, from_torch
from typedtensor._backend.kernels import FAST_FORMS
from typedtensor._tensor.fusion import fusable
from typedtensor.autograd import grad, gradcheck, gradgradcheck


def doubles(*shape):
    return tt.randn(*shape, dtype=tt.float64, requires_grad=True)


def written_through_a_view(x):
    y = x.sin()
    y[:, 1].mul_(x[:, 0])
    return y * y


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x.exp() * x.tanh() / (x.sigmoid() + 1),
        lambda x: (x * x + 1).sqrt().log() ** 3,
        lambda x: x.softmax(1) * x.log_softmax(0),
        lambda x: (x @ x.t()).logsumexp(0),
        lambda x: x.var(1) * x.mean() + x.prod(1) + x.norm(),
        lambda x: tt.cat([x, x[[1, 1]] * x]).cumsum(0).amax(1) ** 2,
        lambda x: x.unbind(1)[0] * x.chunk(3, 1)[2],
        lambda x: F.gelu(F.layer_norm(x, (3,))),
        lambda x: F.cross_entropy(x, tt.tensor([2, 0])),
        lambda x: x.logcumsumexp(1) * x.cummax(1).values * x.quantile(0.3),
        lambda x: tt.cdist(x, x.sin()) * x.cov() * x.unfold(1, 2, 1).sum(-1),
        lambda x: x[0].scatter_reduce(0, tt.tensor([1, 1, 0]), x[1], "amax") ** 2,
        written_through_a_view,
    ],
)
def test_ordinary_ops(function):
    assert gradgradcheck(function, doubles(2, 3))


def test_a_scattered_product_with_zeros_among_its_factors():
    index = tt.tensor([0, 0, 0, 1, 1, 1, 2, 2])
    factors = tt.tensor([2, 0, 3, 0, 0, 5, 4, 6], dtype=tt.float64, requires_grad=True)

    def product(start, source):
        return start.scatter_reduce(0, index, source, "prod")

    assert gradcheck(product, (doubles(3), factors))
    assert gradgradcheck(product, (doubles(3), factors))


def test_the_second_derivative_passes_through_a_saved_result():
    x = doubles(1)
    y = x.exp()
    (slope,) = grad(y, x, create_graph=True)
    assert grad(slope, y)[0].item() == 1


def test_backward_can_create_a_graph():
    x = tt.tensor(2.0, requires_grad=True)
    for _ in range(2):
        (x**3).backward(create_graph=True)
    assert (x.grad.item(), grad(x.grad, x)[0].item()) == (24, 24)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_a_gradient_penalty(dtype):
    torch.manual_seed(0)
    shapes = [(4, 3, 9, 9), (8, 3, 3, 3), (8,), (6, 4, 3, 3), (5, 24), (5,), (1, 5)]
    theirs = [(torch.randn(each, dtype=dtype) / 4).requires_grad_() for each in shapes]
    ours = [from_torch(each).requires_grad_() for each in theirs]

    def penalize(m, images, first, first_bias, second, dense, dense_bias, head):
        f = m.nn.functional
        x = f.leaky_relu(f.conv2d(images, first, first_bias, padding=1), 0.2)
        x = f.avg_pool2d(f.conv2d(x, second, stride=2, groups=2).tanh(), 2)
        scores = f.linear(f.linear(x.flatten(1), dense, dense_bias).tanh(), head)
        (slopes,) = m.autograd.grad(scores.sum(), images, create_graph=True)
        penalty = ((slopes.flatten(1).norm(2, dim=1) - 1) ** 2).mean()
        (scores.mean() + 10 * penalty).backward()
        return penalty

    assert_close(penalize(tt, *ours), penalize(torch, *theirs))
    assert_close([each.grad for each in ours], [each.grad for each in theirs])


@fusable
def _wave(a, rate, b):
    return (a * rate).sin() * b, a + b


@pytest.fixture
def kernel_calls(monkeypatch):
    calls = []

    def fused(a, rate, b):
        def pullback(to_wave, to_sum, needed):
            calls.append(tuple(needed))
            if to_wave is None:
                return to_sum, to_sum
            rest = 0 if to_sum is None else to_sum
            return to_wave * np.cos(a * rate) * rate * b + rest, to_wave * np.sin(a * rate) + rest

        return (np.sin(a * rate) * b, a + b), pullback

    monkeypatch.setitem(FAST_FORMS["cpu"], "_wave", fused)
    return calls


@pytest.mark.parametrize(
    "call",
    [
        lambda a, b: _wave(a, 2, b),
        lambda a, b: _wave(a, 2, a)[0],
        lambda a, b: _wave(a, 2, _wave(a, 3, b)[0]),
    ],
)
def test_a_fused_kernel_has_second_derivatives(call, kernel_calls):
    inputs = doubles(3), doubles(3)
    assert gradcheck(call, inputs)
    assert kernel_calls
    assert gradgradcheck(call, inputs)


def test_a_fused_kernel_is_told_what_is_needed(kernel_calls):
    a, b = doubles(3), doubles(3)
    grad(_wave(a, 2, b)[0].sum(), b)
    grad(_wave(a, 2, b)[0].sum(), b, create_graph=True)
    assert kernel_calls == [(False, True)]


@pytest.mark.usefixtures("kernel_calls")
def test_a_fused_kernel_may_pass_its_gradient_on():
    a, b, weights = doubles(1), doubles(1), tt.ones(1).double()
    for _ in range(2):
        _wave(a, 2, b)[1].backward(weights)
    assert [each.item() for each in (weights, a.grad, b.grad)] == [1, 2, 2]


@pytest.mark.usefixtures("kernel_calls")
def test_a_fused_kernel_notices_a_write_to_its_argument():
    a, b = doubles(3), tt.ones(3).double()
    y = _wave(a, 2, b)[0].sum()
    b.zero_()
    with pytest.raises(RuntimeError, match="changed in place"):
        y.backward()


def test_a_gradient_penalty_as_it_is_usually_spelt():
    x = tt.tensor([1.0, 2.0], requires_grad=True)
    (slope,) = grad(x**3, x, tt.ones(2), create_graph=True, retain_graph=True, only_inputs=True)
    slope.sum().backward()
    assert x.grad.tolist() == [6, 12]
