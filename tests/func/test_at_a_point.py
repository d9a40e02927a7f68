"""`autograd.functional` and `flex_attention` give PyTorch's results."""

import numpy as np
import pytest
import torch

import typedtensor as tt
from typedtensor import _trees
from typedtensor.nn.attention import flex_attention as flex


def assert_alike(program):
    ours, theirs = (list(_trees.leaves(program(each))) for each in (tt, torch))
    assert [(path, x.requires_grad) for path, x in ours] == [
        (path, x.requires_grad) for path, x in theirs
    ]
    for (_, found), (_, expected) in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(
            found.detach().numpy(), expected.detach().numpy(), 1e-4, 1e-5, strict=True
        )


def drawn(library, *shapes):
    random = np.random.default_rng(0)
    return [library.tensor(random.normal(size=each).astype(np.float32)) for each in shapes]


@pytest.mark.parametrize(
    "call",
    [
        "jacobian(lambda x: x.sin() @ y, x)",
        "jacobian(pair, (x, y), vectorize=True)",
        "jacobian(lambda y: y**3, y.requires_grad_(), create_graph=True)",
        "hessian(number, (x, y))",
        "hessian(lambda y: y.sum(), y)",
        "vjp(pair, (x, y), (x, y))",
        "vjp(number, (x.requires_grad_(), y), create_graph=True)",
        "jvp(pair, (x, y), (x * 2, y))",
        "vhp(number, (x, y), (x, y))",
        "hvp(lambda y: y.exp().sum(), y, y)",
    ],
)
def test_a_derivative_at_a_point(call):
    def program(library):
        x, y = drawn(library, (2, 3), (3,))
        names = {"pair": lambda x, y: (x * y.exp(), y**2), "number": lambda x, y: (x**3 * y).sum()}
        return eval(call, vars(library.autograd.functional) | names | {"x": x, "y": y})

    assert_alike(program)


def test_what_has_no_such_derivative_is_refused():
    functional, x = tt.autograd.functional, tt.ones(2)
    with pytest.raises(RuntimeError, match="does not depend on an input"):
        functional.jacobian(lambda x, y: x * 2, (x, x), strict=True)
    with pytest.raises(tt.ShapeError, match="v must have the shapes"):
        functional.vjp(tt.exp, x)
    with pytest.raises(tt.ShapeError, match="one element"):
        functional.hessian(tt.exp, x)


def test_flex_attention_is_attention_with_that_bias_and_mask():
    def ours(query, key, value, bias):
        rule = flex.and_masks(lambda b, h, q, k: q > k, lambda b, h, q, k: q - k < 3 + b)
        mask = flex.create_block_mask(rule, 2, None, 5, 6)
        return flex.flex_attention(
            query, key, value, lambda score, b, h, q, k: score + bias[h][k], mask, enable_gqa=True
        )

    def theirs(query, key, value, bias):
        gaps = torch.arange(5)[:, None] - torch.arange(6)
        seen = (gaps > 0) & (gaps < torch.tensor([3, 4]).view(2, 1, 1, 1))
        mask = bias[:, None].where(seen, -torch.inf)
        return torch.nn.functional.scaled_dot_product_attention(
            query, key, value, mask, enable_gqa=True
        )

    def program(library):
        shapes = (2, 4, 5, 8), (2, 2, 6, 8), (2, 2, 6, 8), (4, 6)
        inputs = [each.requires_grad_() for each in drawn(library, *shapes)]
        result = (ours if library is tt else theirs)(*inputs)
        return result, library.autograd.grad(result.square().sum(), inputs)

    assert_alike(program)
