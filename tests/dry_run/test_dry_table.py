"""Every row of the op table gives the same dtype, shape and error without data as with it."""

import pytest

import typedtensor as tt
from tests.support.reference import OURS, _evaluate, _ours_on, from_torch, tensors_in
from tests.support.rows import tables

ROWS = [pytest.param(row, id=f"{name}: {row}") for name, rows in tables().items() for row in rows]


def described(value, row):
    if isinstance(value, tuple | list):
        return [described(each, row) for each in value]
    if not isinstance(value, tt.Tensor):
        return value is None
    sizes = value.ndim if row.data_dependent else (value.shape, value.stride())
    return value.dtype, sizes, value.requires_grad


def outcome(row, inputs, device="cpu", are_known=True):
    """What a row and its backward pass give, or raise."""
    leaves = {name: each.detach().to(device, copy=True) for name, each in inputs.items()}
    for name, leaf in leaves.items():
        leaf.requires_grad_(inputs[name].requires_grad)
        if not are_known:  # as the values that a model computes are not
            leaf._array.block.is_known = False
    try:
        layer = row.layer and eval(row.layer, OURS).to(device)
        result = _evaluate(row.code, _ours_on(device) | leaves | {"layer": layer})
    except (tt.DTypeError, tt.ShapeError) as error:
        assert row.error is not None, error  # noqa: PT017
        return type(error), str(error)
    for each in tensors_in(result):
        if each.requires_grad:
            each.backward(tt.ones_like(each), retain_graph=True)
    sources = [*leaves.values(), *(layer.parameters() if layer else ())]
    return described([result, [each.grad for each in sources if each.is_leaf]], row)


@pytest.mark.parametrize("row", ROWS)
def test_row(row):
    made = {name: each.make(name) for name, each in row.inputs.items()}
    inputs = {name: from_torch(t).requires_grad_(t.requires_grad) for name, t in made.items()}
    real = outcome(row, inputs)
    with tt.dry_run():
        assert outcome(row, inputs, "cuda", are_known=False) == real
        if not all(each.requires_grad for each in inputs.values()):  # or none would be known
            assert outcome(row, inputs) == real
