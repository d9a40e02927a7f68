"""Signals that come in the middle of a kernel."""

import signal
from contextlib import contextmanager

import numpy as np
import pytest

import typedtensor as tt
import typedtensor.nn.functional as F
from typedtensor._backend import long_products


@contextmanager
def signalled(handler):
    """Have a handler called again and again, as this process computes."""
    previous = signal.signal(signal.SIGVTALRM, handler)
    signal.setitimer(signal.ITIMER_VIRTUAL, 0.02, 0.02)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, previous)


def after_calls(count):
    """A handler that raises on its `count`th call. Python alone would call it once for a kernel."""
    calls = iter(range(count - 1, -1_000_000, -1))

    def handler(*_):
        if next(calls) == 0:
            raise KeyboardInterrupt

    return handler


def vast(*shape):
    return tt.ones(()).expand(shape)


# Each would take minutes or hours, in little memory.
ENDLESS = {
    "product": lambda: vast(512, 1 << 28) @ vast(1 << 28, 512),
    "convolution": lambda: F.conv2d(vast(1, 1, 4000, 4000), vast(1, 1, 2000, 2000)),
    "depthwise": lambda: F.conv1d(vast(4000, 2, 4000), vast(2, 1, 2000), groups=2),
    "attention": lambda: F.scaled_dot_product_attention(*[vast(1, 1, 1 << 19, 4)] * 3),
}


@pytest.mark.parametrize("name", ENDLESS)
@pytest.mark.parametrize("threads", [1, 3])
def test_a_handler_that_raises_ends_a_long_kernel(compiled, name, threads):
    compiled.set_thread_count(threads)
    with pytest.raises(KeyboardInterrupt), signalled(after_calls(3)):
        ENDLESS[name]()
    square = tt.ones(300, 300)
    assert (square @ square == 300).all()


@pytest.mark.parametrize("threads", [1, 3])
def test_a_handler_may_compute_in_the_middle_of_a_product(compiled, rng, threads):
    compiled.set_thread_count(threads)
    left, right = (rng.standard_normal((700, 700), np.float32) for _ in range(2))
    expected, square, found = compiled.matmul(left, right, False), tt.ones(99, 99), []
    with signalled(lambda *_: found.append((square @ square == 99).all())):
        while len(found) < 20:
            np.testing.assert_array_equal(compiled.matmul(left, right, False), expected)
    assert all(found)


def test_a_handler_that_raises_ends_a_long_product_on_numpy(monkeypatch):
    monkeypatch.setattr(long_products, "_LONGEST_PIECE", 1 << 24)
    squares = tt.ones(1000, 1000, dtype=tt.float64).expand(20, -1, -1)
    with pytest.raises(KeyboardInterrupt), signalled(after_calls(3)):
        squares @ squares


@pytest.mark.parametrize(
    ("left", "right"), [((601, 3), (3, 777)), ((3, 1, 300, 5), (2, 5, 9)), ((2, 900), (5, 900, 3))]
)
def test_a_product_in_pieces_is_the_whole_one(monkeypatch, rng, left, right):
    monkeypatch.setattr(long_products, "_LONGEST_PIECE", 1000)
    left, right = rng.integers(9, size=left), rng.integers(9, size=right)
    np.testing.assert_array_equal(long_products.product(left, right), left @ right, strict=True)


def test_an_update_in_place_is_never_left_half_done(compiled):
    compiled.set_thread_count(3)
    parameter = tt.nn.Parameter(tt.zeros(1 << 22))
    parameter.grad = tt.ones(1 << 22)
    optimizer = tt.optim.SGD([parameter], lr=1)

    def train():
        while True:
            optimizer.step()

    with pytest.raises(KeyboardInterrupt), signalled(after_calls(8)):
        train()
    assert parameter.min() == parameter.max() < 0
