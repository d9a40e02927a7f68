"""In `a, b = f(a), g(a)`, every value is read before any target is set."""

from typing import Any, assert_type
from typing import Literal as L

import typedtensor as tt
from typedtensor import Float32, Shape, Tensor, nn

Two = Tensor[Float32, Shape[L[2]]]
Three = Tensor[Float32, Shape[L[3]]]


class Pair:
    two: Two
    three: Three


def swapped(a: Two, b: Three) -> None:
    a, b = b, a
    assert_type(a, Three)
    assert_type(b, Two)
    [a, b] = [b, a]
    assert_type(b, Three)
    (a, b), c = (b, a), a
    assert_type(b, Two)
    assert_type(c, Two)
    a, *_, c = b, b, a
    assert_type(c, Three)


def residual(h: Two) -> None:
    h, skip = nn.Linear(2, 3)(h), h
    assert_type(h, Three)
    assert_type(skip, Two)


def in_a_list(states: list[Two]) -> None:
    states, previous = [nn.Linear(2, 3)(each) for each in states], states
    assert_type(previous[0], Two)
    assert_type(states[0].relu(), Three)


def shifted(tokens: Three) -> None:
    tokens, targets = tokens[:-1], tokens[1:]
    assert_type(targets, Two)


def unknown_sizes(a: Two, b: Two, n: int) -> None:
    a, b = tt.zeros(n), tt.zeros(n)
    assert_type(a.relu(), Tensor[Float32, Shape[Any]])
    assert_type(b.relu(), Tensor[Float32, Shape[Any]])


def other_values(pending: list[Two], n: int, m: int) -> None:
    pending, done = [], pending
    pending.append(done[0])
    n, m = m, n + m
    assert_type(m, int)
