"""`vmap`: its arguments, what it batches, and what it refuses."""

from collections import namedtuple
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import typedtensor as tt
import typedtensor.nn.functional as F
from tests.support.reference import assert_close, from_torch, to_torch
from typedtensor import nn
from typedtensor.func import grad, vmap

Pair = namedtuple("Pair", "left right")


@pytest.fixture(autouse=True)
def _seeded():
    tt.manual_seed(0)
    torch.manual_seed(0)


def looped(function, *batches):
    return to_torch(tt.stack([function(*each) for each in zip(*batches, strict=True)]))


@pytest.mark.parametrize("chunk_size", [None, 1, 3])
def test_dims_may_be_nested_as_the_values_are(chunk_size):
    def function(pair, named, scale, *, shift):
        return {
            "sum": pair.left + pair.right * scale,
            "rest": (named["x"].sum() + shift, pair.left),
        }

    left, right, x = torch.randn(2, 4), torch.randn(2), torch.randn(3, 2, 4)
    dims = {"in_dims": (Pair(1, None), {"x": -1}, None), "out_dims": {"sum": -1, "rest": (0, 1)}}
    theirs = torch.vmap(function, **dims)(Pair(left, right), {"x": x}, 2, shift=1)
    ours = vmap(function, **dims, chunk_size=chunk_size)(
        Pair(from_torch(left), from_torch(right)), {"x": from_torch(x)}, 2, shift=1
    )
    assert_close([ours["sum"], *ours["rest"]], [theirs["sum"], *theirs["rest"]])


def test_calls_nest_and_may_close_over_each_others_samples():
    x, y = tt.randn(3, 5), tt.randn(4, 5)
    table = vmap(lambda a: vmap(lambda b: a @ b + a.median())(y))(x)
    assert_close(table, to_torch(x @ y.T + x.median(1, keepdim=True).values))


def test_backward_flows_through_it():
    weight, x = tt.randn(3, 2, requires_grad=True), tt.randn(5, 3)
    vmap(lambda row: (row @ weight).tanh())(x).sum().backward()
    assert_close(weight.grad, to_torch(tt.autograd.grad((x @ weight).tanh().sum(), weight)[0]))


@pytest.mark.parametrize(
    "code",
    [
        "x[i]",
        "x[:, i]",
        "x[i[0]]",
        "x[:, i[0], i]",
        "x[i[0], :, i]",
        "x[i, :, i]",
        "x[None, ..., i, i.unsqueeze(1)]",
        "x[1, :, i]",
        "x[:, [0, 2], i]",
        "x[:, tt.tensor([True, False, True]), i]",
        "x[[0, 1], :, [2, 0]]",
        "x.index_select(1, i)",
        "x.take(i)",
    ],
)
@pytest.mark.parametrize("dims", [(0, 0), (None, 0), (0, None)])
def test_each_sample_may_have_its_own_indices(code, dims):
    function = eval(f"lambda x, i: {code}")
    batches = tt.randn(4, 3, 3, 3), tt.randint(3, (4, 2))
    given = [each if dim == 0 else each[0] for each, dim in zip(batches, dims, strict=True)]
    stretched = [each.expand_as(batch) for each, batch in zip(given, batches, strict=True)]
    assert_close(vmap(function, dims)(*given), looped(function, *stretched))


def test_writes_reach_views_and_the_caller():
    def function(x):
        table = x.new_zeros(2, 3)
        table[0] = x
        table[1, :2] += x[1:]
        table[table > 0.5] = 7
        x.mul_(2)
        return F.relu(table, inplace=True)

    x = tt.randn(4, 3)
    copy = x.clone()
    assert_close(vmap(function)(x), looped(function, copy))
    assert tt.equal(x, copy)


def test_a_custom_function_keeps_its_own_gradient():
    class Reversed(tt.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            return x.clone()

        @staticmethod
        def backward(ctx, grad):
            return -grad

    x = tt.randn(3, 2)
    assert_close(vmap(grad(lambda x: Reversed.apply(x).square().sum()))(x), to_torch(-2 * x))
    assert_close(tt.func.jacrev(Reversed.apply)(x[0]), -torch.eye(2))


def test_autograd_takes_a_batch_of_output_gradients():
    x = tt.randn(3, requires_grad=True)
    y = x.sin()
    rows = vmap(lambda v: tt.autograd.grad(y, x, v, retain_graph=True)[0])(tt.eye(3))
    assert_close(rows, to_torch(x.cos().diag()))


DRAWS = [
    lambda x: tt.rand(20),
    lambda x: tt.randn_like(x),
    lambda x: tt.randint(1000, (20,)),
    lambda x: tt.randperm(20),
    lambda x: tt.normal(x, 1.0),
    lambda x: tt.bernoulli(x / 2),
    lambda x: tt.multinomial(x, 10),
    lambda x: x.clone().uniform_(),
    lambda x: F.dropout(x),
    lambda x: F.dropout(tt.ones(40)),
]


@pytest.mark.parametrize("draw", DRAWS)
@pytest.mark.parametrize("chunk_size", [None, 2])
def test_samples_draw_alike_or_apart_as_asked(draw, chunk_size):
    x = tt.ones(3, 40)
    with pytest.raises(RuntimeError, match="draws random numbers under vmap; pass vmap randomness"):
        vmap(draw)(x)
    for randomness, distinct in (("same", 1), ("different", 3)):
        rows = vmap(draw, randomness=randomness, chunk_size=chunk_size)(x)
        assert rows.shape == (3, *draw(x[0]).shape)
        assert len(set(map(tuple, rows.tolist()))) == distinct


@pytest.mark.parametrize("draw", DRAWS)
@pytest.mark.parametrize(("outer", "inner"), [("same", "different"), ("different", "same")])
def test_nested_calls_each_have_their_own_randomness(draw, outer, inner):
    rows = vmap(vmap(draw, randomness=inner), randomness=outer)(tt.ones(2, 2, 40))
    assert tt.equal(rows[0], rows[1]) == (outer == "same")
    assert tt.equal(rows[:, 0], rows[:, 1]) == (inner == "same")


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: x.sum().item(), "Python cannot read them, as item would"),
        (lambda x: x if x.sum() > 0 else -x, "with tt.where in place of `if`"),
        (lambda x: x.numpy(), "Python cannot read"),
        (lambda x: x[x > 0], "the shape that index gives depends on the data"),
        (lambda x: x.nonzero(), "the shape that nonzero gives depends on the data"),
        (lambda x: tt.where(x > 0)[0], "depends on the data"),
        (lambda x: F.one_hot(x.long()), "depends on the data"),
        (lambda x: tt.zeros(3).add_(x), "add_ would write the values of every sample into one"),
        (lambda x: tt.zeros(3).__setitem__(0, x[0]), "into one tensor that they share"),
        (lambda x: nn.BatchNorm1d(1)(x[:, None]), "track_running_stats=False"),
        (lambda x: x.requires_grad_(), "take gradients with func.grad"),
        (lambda x: x.sum().backward(), "take gradients with func.grad"),
        (lambda x: nn.Parameter(x), "no memory of its own"),
        (lambda x: x @ tt.ones(2), r"matmul .*\(3,\)"),
        (lambda x: x.sum(1), r"needs a dim from -1 to 0 for \(3,\), got 1"),
    ],
)
def test_what_a_batch_cannot_do_is_refused_by_name(function, message):
    with pytest.raises(RuntimeError, match=message):
        vmap(function)(tt.ones(2, 3))
    assert tt.rand(2).shape == (2,)  # nobody is left watching


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: vmap(tt.add)(x, x[0]), "as many samples in every tensor, got 2 and 3"),
        (lambda x: vmap(tt.add)(x, 1), "only over tensors, got int"),
        (lambda x: vmap(tt.add, (0,))(x, x), "in_dims nested as the values are"),
        (lambda x: vmap(tt.neg, None)(x), "a tensor to map over"),
        (lambda x: vmap(tt.neg, 2)(x), r"cannot map over dim 2 of \(2, 3\)"),
        (lambda x: vmap(tt.neg, 0, 2)(x), "cannot put the samples at dim 2"),
        (lambda x: vmap(tt.neg, 0, None)(x), "differs between samples"),
        (lambda x: vmap(lambda x: 1)(x), "the function gave int"),
        (lambda x: vmap(tt.neg, randomness="any"), "randomness must be"),
        (lambda x: vmap(tt.neg, chunk_size=0), "chunk_size must be"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises((ValueError, tt.ShapeError), match=message):
        call(tt.ones(2, 3))


def test_a_sample_that_escapes_is_refused():
    kept = []
    vmap(lambda x: kept.append(x) or x)(tt.ones(2, 3))
    with pytest.raises(RuntimeError, match="a vmap that has ended"):
        kept[0] + 1


def test_other_threads_are_not_batched():
    with ThreadPoolExecutor(1) as pool:
        rows = vmap(lambda x: x + pool.submit(tt.rand, 3).result())(tt.zeros(2, 3))
    assert tt.equal(rows[0], rows[1])
