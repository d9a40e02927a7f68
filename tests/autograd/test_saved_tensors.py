"""A write to any tensor that a gradient needs is noticed, for every row of the op table."""

import pytest

import typedtensor as tt
from tests.support.reference import run_ours, tensors_in
from tests.support.rows import tables
from typedtensor._tensor.context import current_op
from typedtensor._tensor.observers import observing

ROWS = [
    pytest.param(row, id=f"{name}: {row}")
    for name, rows in tables().items()
    for row in rows
    if row.error is None and row.inputs
]


def forward(row):
    """A row's tracked results, its tracked leaves, and each tensor that its code could hold."""
    held = {}

    def hold(call, carry_out):
        result = carry_out(call)
        if current_op.get(None) is None:
            for each in tensors_in([call.args, list(call.kwargs.values()), result]):
                held.setdefault(id(each), each)
        return result

    tt.manual_seed(0)
    with observing(hold):
        result, leaves = run_ours(row)
    results = [each for each in tensors_in(result) if each.requires_grad]
    return results, [each for each in leaves if each.requires_grad], list(held.values())


def gradients(results, leaves):
    tt.manual_seed(1)
    seeds = [tt.randn(each.shape, dtype=each.dtype) for each in results]
    return tt.autograd.grad(results, leaves, seeds, materialize_grads=True)


def spoil(tensor):
    """Give it other values that are still valid as indices, masks or probabilities."""
    if isinstance(tensor, tt.Immutable):  # only its source can be written
        return
    once_each = tuple(slice(None if step else 1) for step in tensor.stride())
    part = tensor.detach()[once_each]
    if part.is_floating_point() or part.is_complex():
        part.mul_(-0.25).add_(0.4)
    else:
        part.copy_(~part if part.dtype is tt.bool else part == 0)


@pytest.mark.parametrize("row", ROWS)
def test_a_write_is_noticed_or_changes_no_gradient(row):
    results, leaves, held = forward(row)
    if not results:
        return
    expected = gradients(results, leaves)
    for position in range(len(held)):
        results, leaves, held = forward(row)
        try:
            spoil(held[position])
            found = gradients(results, leaves)
        except RuntimeError as error:
            assert "changed in place" in str(error) or "had to copy" in str(error)  # noqa: PT017
        else:
            for mine, wanted in zip(found, expected, strict=True):
                assert tt.allclose(mine, wanted, 0, 0, equal_nan=True), f"tensor {position}"
