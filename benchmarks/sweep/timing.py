"""Timing the sweep's expressions, inside one library's worker."""

import time
import warnings
from functools import cache, partial

from benchmarks.library import tt
from benchmarks.sweep.inputs import Inputs

# An expression is repeated for this long, since both libraries' threads are slow for a while after
# a pause. One that takes longer than `LONG` only runs once.
SECONDS = {"large": 0.04, "tiny": 0.001}
LONG = 0.05

_inputs = cache(Inputs)


def forward(expression, size):
    """What evaluates an expression, with nothing tracked."""
    code, names = compile(expression, "<sweep>", "eval"), _inputs(size, False)
    names.tensors(code.co_names)
    return partial(eval, code, {}, names)


def _tracked_in(value):
    if isinstance(value, tuple | list):
        return [tensor for each in value for tensor in _tracked_in(each)]
    return [value] if getattr(value, "requires_grad", False) else []


def with_backward(expression, size):
    """What evaluates an expression and its gradients, or None if it has none."""
    code, names = compile(expression, "<sweep>", "eval"), _inputs(size, True)
    leaves = _tracked_in(names.tensors(code.co_names))
    if "scratch" in code.co_names or not leaves:
        return None
    seeds = [tt.ones_like(each) for each in _tracked_in(eval(code, {}, names))]

    def step():
        tt.autograd.backward(_tracked_in(eval(code, {}, names)), seeds)
        for leaf in leaves:
            leaf.grad = None

    return step if seeds else None


def _best_seconds(step, size, clock):
    times = []
    while len(times) < 3 or sum(times[1:]) < SECONDS[size]:
        start = clock()
        step()
        times.append(clock() - start)
        if size == "large" and times[0] > LONG:
            break
    return min(times)


def has_gradient(expression):
    """Whether backward runs, which is tried at the tiny size."""
    try:
        step = with_backward(expression, "tiny")
        return step is not None and step() is None
    except RuntimeError:
        return False


def measure(expression, size, clock_name):
    """The best seconds forward, and with backward. The second is None where there is none."""
    clock = getattr(time, clock_name)
    with warnings.catch_warnings(action="ignore"):
        # A tiny run comes first, so that what is imported on first use is not timed.
        forward(expression, "tiny")()
        steps = (
            forward(expression, size),
            has_gradient(expression) and with_backward(expression, size),
        )
        return [_best_seconds(step, size, clock) if step else None for step in steps]
