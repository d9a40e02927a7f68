"""Every row of the op table gives under `vmap` the results and gradients of each sample."""

import re
from contextlib import contextmanager

import pytest

import typedtensor as tt
from tests.support.reference import OURS, assert_close, from_torch, tensors_in, to_torch
from tests.support.rows import tables
from typedtensor import func
from typedtensor.func._batching.batched import BatchingError

ROWS = [
    pytest.param(row, id=f"{name}: {row}")
    for name, rows in tables().items()
    for row in rows
    if row.error is None and row.inputs and not row.random
]


@contextmanager
def unless_impossible():
    """A row may ask for what no batch can do. It is then refused in so many words."""
    try:
        yield
    except BatchingError as error:
        if not re.search("Python cannot read|that they share|no memory of its own", str(error)):
            raise


def as_function(row):
    """The row's tensors as a function of its inputs. It may write into them, so they are copies."""
    layer = row.layer and eval(row.layer, OURS).eval()
    statements, _, last = row.code.rpartition(";")

    def function(inputs):
        names = OURS | {name: each.clone() for name, each in inputs.items()} | {"layer": layer}
        exec(statements, names)
        return tensors_in(eval(last.strip(), names))

    return function


def with_gradients(function, row):
    """The function's results, and then the gradient of their squares for each tracked input."""
    tracked = [name for name, each in row.inputs.items() if each.make(name).requires_grad]

    def both(inputs):
        def squares(chosen):
            results = function(inputs | chosen)
            return sum(
                (each.cdouble().abs().square().sum() for each in results), tt.zeros(())
            ), results

        if not tracked:
            return function(inputs)
        grads, results = func.grad(squares, has_aux=True)({name: inputs[name] for name in tracked})
        return [*results, *grads.values()]

    return both


def check(row, batched):
    samples = [
        {
            name: from_torch(each.make(name + suffix * (name in batched)))
            for name, each in row.inputs.items()
        }
        for suffix in ("", "'")
    ]
    function = with_gradients(as_function(row), row)
    dims = {name: 0 if name in batched else None for name in row.inputs}
    batch = samples[0] | {name: tt.stack([each[name] for each in samples]) for name in batched}
    found = func.vmap(function, (dims,), randomness="same")(batch)
    assert_close([each[1] for each in found], list(map(to_torch, function(samples[1]))))


def check_backward(row):
    """A batch of gradients goes back through a graph that was recorded for one sample."""
    made = {name: each.make(name) for name, each in row.inputs.items()}
    inputs = {
        name: from_torch(each).requires_grad_(each.requires_grad) for name, each in made.items()
    }
    leaves = [each for each in inputs.values() if each.requires_grad]
    results = [each for each in as_function(row)(inputs) if each.requires_grad]
    if not (leaves and results):
        return

    def backward(seeds):
        return tt.autograd.grad(results, leaves, seeds, retain_graph=True, materialize_grads=True)

    tt.manual_seed(0)
    seeds = [tt.randn(2, *each.shape, dtype=each.dtype) for each in results]
    found = func.vmap(backward)(seeds)
    expected = backward([each[1] for each in seeds])
    assert_close([each[1] for each in found], list(map(to_torch, expected)))


@pytest.mark.parametrize("row", ROWS)
def test_row(row):
    if row.data_dependent:
        check_backward(row)
        return
    with unless_impossible():
        check(row, list(row.inputs))
        check_backward(row)
