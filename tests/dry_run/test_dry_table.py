"""Every row of the op table gives the same dtype, shape and error without data as with it."""

import pytest

import typedtensor as tt
from tests.support.reference import OURS, _evaluate, _ours_on, from_torch, tensors_in
from tests.support.rows import tables

ROWS = [pytest.param(row, id=f"{name}: {row}") for name, rows in tables().items() for row in rows]


def described(value):
    if isinstance(value, tt.Tensor):
        return value.dtype, tuple(value.shape), value.stride(), value.requires_grad
    if isinstance(value, tuple | list):
        return list(map(described, value))
    return value is None


def outcome(row, inputs, device="cpu", hide=lambda tensor: tensor):
    """What a row and its backward pass give, or raise."""
    leaves = {
        name: hide(tensor.to(device, copy=True)).requires_grad_(requires_grad)
        for name, (tensor, requires_grad) in inputs.items()
    }
    try:
        layer = row.layer and eval(row.layer, OURS).to(device)
        result = _evaluate(row.code, _ours_on(device) | leaves | {"layer": layer})
    except (tt.DTypeError, tt.ShapeError) as error:
        return type(error), str(error)
    for each in tensors_in(result):
        if each.requires_grad:
            each.backward(tt.ones_like(each), retain_graph=True)
    sources = [*leaves.values(), *(layer.parameters() if layer else ())]
    return described(result), described([each.grad for each in sources if each.is_leaf])


def unknown(tensor):
    """Values that a dry run has lost track of, as it has of whatever a model computes."""
    tensor._array.block.is_known = False
    return tensor


@pytest.mark.parametrize("row", ROWS)
def test_row(row):
    made = {name: each.make(name) for name, each in row.inputs.items()}
    inputs = {name: (from_torch(each), each.requires_grad) for name, each in made.items()}
    real = outcome(row, inputs)
    assert (row.error is None) == isinstance(real[0], list | tuple | bool)
    with tt.dry_run():
        dry = outcome(row, inputs)
        blind = outcome(row, inputs, "cuda", unknown)
    if row.data_dependent:
        return
    assert dry == real
    assert blind == real
