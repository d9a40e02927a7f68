"""The backward walk: what gets a gradient, how often, and on whose memory."""

import gc
import itertools
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

import typedtensor as tt
from tests.support.reference import assert_close
from typedtensor.autograd import grad


def leaf(*values, library=tt):
    return library.tensor([float(each) for each in values], requires_grad=True)


@pytest.fixture
def no_collector():
    gc.collect()
    gc.disable()
    yield
    gc.enable()


def weighted(m):
    x = leaf(1, 2, library=m)
    (x * x).backward(m.tensor([1.0, 10.0], dtype=m.float64))
    return x.grad


def twice_with_retain_graph(m):
    x = leaf(1, 2, library=m)
    y = (x * x).sum()
    y.backward(retain_graph=True)
    y.backward()
    return x.grad


def only_some_inputs(m):
    x, w = leaf(1, 2, library=m), leaf(3, 4, library=m)
    hidden = x * w
    (hidden * hidden).sum().backward(inputs=[w, hidden])
    return x.grad, w.grad, hidden.grad


def several_roots(m):
    x = leaf(1, 2, library=m)
    y = x * x
    m.autograd.backward([y, (y * x).sum()], [m.ones(2), None])
    return x.grad


def grad_leaves_leaves_alone(m):
    x, unused = leaf(1, 2, library=m), leaf(3, library=m)
    hidden = x.exp()
    hidden.retain_grad()
    found = m.autograd.grad((hidden * x).sum(), [x, hidden, unused], allow_unused=True)
    return found, x.grad, hidden.grad


def materialized(m):
    x, unused = leaf(1, 2, library=m), leaf(3, library=m)
    return m.autograd.grad(x.sum(), (x, unused), materialize_grads=True)


def frozen_before_backward(m):
    x, w = leaf(1, library=m), leaf(3, library=m)
    y = x * w
    w.requires_grad_(False)
    y.backward()
    return x.grad, w.grad


def frozen_and_thawed_before_backward(m):
    x, w = leaf(1, library=m), leaf(3, library=m)
    w.register_hook(lambda g: g * 10)
    early, view = x * w, w[0]
    w.requires_grad_(False)
    between = x * w * view
    w.requires_grad_(True)
    (early + between + w).backward()
    return x.grad, w.grad


def hooks_in_order(m):
    x = leaf(1, 2, library=m)
    y = x * 3
    y.retain_grad()
    y.register_hook(lambda g: g + 1)
    removed = y.register_hook(lambda g: g * 100)
    y.register_hook(lambda g: g * 2)
    removed.remove()
    removed.remove()
    (y.sum() + y.sum()).backward()
    return x.grad, y.grad, y.retains_grad, x.retains_grad


def hook_and_retain_across_a_write(m):
    x, seen = leaf(1, 2, library=m), []
    y = x * 3
    y.register_hook(seen.append)
    y.retain_grad()
    y.mul_(5)
    y.sum().backward()
    return x.grad, y.grad, seen


def retain_on_a_view_of_something_written(m):
    y = leaf(1, 2, 3, library=m) * 1
    view = y[1:]
    view.retain_grad()
    y.mul_(5)
    (view * view).sum().backward()
    return view.grad


def backward_inside_a_hook(m):
    x, w = leaf(1, library=m), leaf(3, library=m)
    inner, y = w * w, x * 2
    y.register_hook(lambda g: inner.backward(g))
    (y * w).backward()
    return x.grad, w.grad


def complex_chain(m):
    z = m.tensor([1 + 2j, -3j], requires_grad=True)
    x = leaf(2, 5, library=m)
    ((z * x).exp() / z.conj() + z.real).abs().sum().backward()
    return z.grad, x.grad


@pytest.mark.parametrize(
    "program",
    [
        weighted,
        twice_with_retain_graph,
        only_some_inputs,
        several_roots,
        grad_leaves_leaves_alone,
        materialized,
        frozen_before_backward,
        frozen_and_thawed_before_backward,
        hooks_in_order,
        hook_and_retain_across_a_write,
        retain_on_a_view_of_something_written,
        backward_inside_a_hook,
        complex_chain,
    ],
)
def test_as_in_pytorch(program):
    assert_close(program(tt), program(torch))


@pytest.mark.parametrize(
    ("mistake", "error", "message"),
    [
        (lambda x: x.backward(), tt.ShapeError, "backward needs a tensor of one element"),
        (lambda x: x.backward(tt.ones(3)), tt.ShapeError, "a gradient"),
        (lambda x: x.backward([1, 1]), TypeError, "must be a tensor"),
        (lambda x: x.backward(tt.ones(2) * 1j), tt.DTypeError, "cannot take"),
        (lambda x: (x * 1j).sum().backward(), tt.DTypeError, "needs a real tensor"),
        (lambda x: x.detach().sum().backward(), RuntimeError, "requires grad"),
        (lambda x: x.sum().backward(inputs=[]), RuntimeError, "at least one"),
        (lambda x: grad(x.sum(), leaf(1)), RuntimeError, "do not depend on input 0"),
        (lambda x: grad(x.sum(), tt.ones(1)), RuntimeError, "requires grad"),
        (lambda x: grad(x.sum(), [x, 1]), TypeError, "needs tensors in inputs"),
        (lambda x: grad([x, x], x, [tt.ones(2)]), RuntimeError, "1 gradients for 2 outputs"),
        (lambda x: (x * 2).requires_grad_(False), RuntimeError, "only a leaf"),
        (lambda x: x.detach().register_hook(print), RuntimeError, "requires grad"),
        (lambda x: x.detach().retain_grad(), RuntimeError, "requires grad"),
    ],
)
def test_mistakes(mistake, error, message):
    with pytest.raises(error, match=message):
        mistake(leaf(1, 2))
    assert tt.is_grad_enabled()


@pytest.mark.parametrize(
    ("hook", "error"),
    [(tt.Tensor.sum, tt.ShapeError), (tt.Tensor.double, tt.DTypeError), (str, TypeError)],
)
def test_a_hook_must_return_its_like(hook, error):
    x = leaf(1, 2)
    with x.register_hook(hook), pytest.raises(error, match="a gradient hook"):
        x.sum().backward()
    x.sum().backward()
    assert x.grad.tolist() == [1, 1]


def test_a_second_backward_says_what_to_do():
    x = leaf(2)
    y = x * x
    y.backward()
    with pytest.raises(RuntimeError, match=r"through mul.*retain_graph=True"):
        y.backward()


def _disjoint(tensors):
    pairs = itertools.combinations([each.detach().numpy() for each in tensors], 2)
    return not any(np.shares_memory(*pair) for pair in pairs)


@pytest.mark.parametrize("tracked", list(itertools.product([True, False], repeat=3))[:-1])
@pytest.mark.parametrize(
    "combine",
    [
        lambda a, b, c: a + b + c,
        lambda a, b, c: (a + b.clone() + c.view(2)) * 2,
        lambda a, b, c: tt.stack([a, b, c]).sum(0),
        lambda a, b, c: a.clone().add_(b).add_(c),
    ],
)
def test_each_tracked_input_gets_a_gradient_of_its_own(combine, tracked):
    inputs = [tt.ones(2, requires_grad=each) for each in tracked]
    wanted, weights = list(itertools.compress(inputs, tracked)), tt.ones(2)
    result = combine(*inputs)
    result.retain_grad()
    returned = grad(result, wanted, weights, retain_graph=True)
    result.backward(weights)
    assert [each.grad is not None for each in inputs] == list(tracked)
    assert _disjoint([weights, result.grad, *returned, *(each.grad for each in wanted)])


def test_what_a_hook_holds_does_not_become_the_grad():
    x, w, kept, constant = leaf(1), leaf(1), [], tt.ones(1)
    x.register_hook(kept.append)
    w.register_hook(lambda _: constant)
    for _ in range(2):
        (x * 3 + w).backward()
    assert [each.item() for each in (*kept, constant, x.grad, w.grad)] == [3, 3, 1, 6, 2]


def test_a_grad_is_laid_out_like_its_tensor():
    x = tt.ones(2, 3).t().requires_grad_()
    x.sum().backward()
    assert x.grad.stride() == x.stride()


def test_a_long_chain_needs_no_recursion():
    length = max(10_000, 2 * sys.getrecursionlimit())

    def run():
        y = x = leaf(1)
        one = tt.ones(1, requires_grad=True)
        for _ in range(length):
            y = y * one + x  # linked both by parents and by what is saved
        (found,) = grad(y, x, retain_graph=True)
        y.backward(retain_graph=True)
        return found.item(), x.grad.item()

    # On so small a stack, freeing the graph by recursion in C would overflow too.
    usual = threading.stack_size(256 * 1024)
    try:
        with ThreadPoolExecutor(1) as pool:
            assert pool.submit(run).result() == (length + 1, length + 1)
    finally:
        threading.stack_size(usual)


@pytest.mark.usefixtures("no_collector")
@pytest.mark.parametrize("function", [tt.sin, tt.exp, tt.relu, lambda x: x.softmax(0)])
def test_memory_is_freed_as_backward_proceeds(function):
    first = leaf(1, 2) * 2
    middle = function(first * 1)
    arrays, alive = weakref.ref(middle._array), []
    loss = (middle * middle).sum()
    first.register_hook(lambda _: alive.append(arrays() is not None))
    del middle
    assert arrays() is not None
    loss.backward()
    assert alive == [False]


@pytest.mark.usefixtures("no_collector")
def test_a_graph_that_is_dropped_leaves_no_cycle():
    x = leaf(1, 2)
    y = x.exp()
    y.retain_grad()
    z = y.clone()
    z[0].mul_(x[1])
    grad(z.tanh().sum(), x, create_graph=True)
    references = [weakref.ref(each) for each in (x, y, z, y.grad_fn, z.grad_fn)]
    y.grad = None
    del x, y, z
    assert [each() for each in references] == [None] * 5


@pytest.mark.usefixtures("no_collector")
def test_memory_is_flat_over_ten_thousand_steps():
    model = tt.nn.Sequential(tt.nn.Linear(4, 8), tt.nn.Tanh(), tt.nn.Linear(8, 1))
    optimizer = tt.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
    inputs, targets = tt.randn(16, 4), tt.randn(16, 1)

    def train(steps):
        for _ in range(steps):
            optimizer.zero_grad()
            tt.nn.functional.mse_loss(model(inputs), targets).backward()
            optimizer.step()

    train(2_500)  # fills Python's free lists
    blocks = sys.getallocatedblocks()
    train(10_000)
    assert sys.getallocatedblocks() - blocks < 1_000  # a leak takes one or more each step


def test_threads_may_run_backward_into_the_same_leaves():
    a, b = tt.zeros(5000, requires_grad=True), tt.zeros(5000, requires_grad=True)
    shared = a * 2

    def run(_):
        for _ in range(100):
            (shared + (a + b) * 1).sum().backward(retain_graph=True)

    usual = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(run, range(4)))
    finally:
        sys.setswitchinterval(usual)
    assert (set(a.grad.tolist()), set(b.grad.tolist())) == ({1200}, {400})
