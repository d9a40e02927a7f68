"""Ops that work out indices: where values belong, and where elements are."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from typedtensor._backend import ranking
from typedtensor._backend.arrays import Array, converted, widened
from typedtensor._backend.devices import DeviceLike
from typedtensor._ops.creation.constructors import created
from typedtensor._ops.creation.random import Whole
from typedtensor._rules.dtypes import Bool, Int64
from typedtensor._rules.indexing import positions as rules
from typedtensor._rules.spec import common_dtype
from typedtensor._tensor.base import Real, Tensor, wrap
from typedtensor._tensor.dispatch import op
from typedtensor._tensor.inference import infer
from typedtensor._tensor.registry import COMPOSED, FROM_DATA, FUNCTION
from typedtensor._tensor.result_layouts import as_made
from typedtensor._typing import S


def _in_one_dtype(*operands: Tensor | Real) -> list[Array]:
    dtype = infer(common_dtype, *operands)
    like = next(each for each in operands if isinstance(each, Tensor))
    return [
        converted(each._array, dtype)
        if isinstance(each, Tensor)
        else like.new_full((), each, dtype=dtype)._array
        for each in operands
    ]


@op(rules.searchsorted, FUNCTION)
def searchsorted(
    sorted_sequence: Tensor,
    input: Tensor | Real,
    *,
    out_int32: bool = False,
    right: bool = False,
    side: Literal["left", "right"] | None = None,
    sorter: Tensor[Int64] | None = None,
) -> Tensor:
    """Where in a sorted last dim each value would go: before its equals, or on their right.

    There is one sequence, or one for each row of `input`. `sorter` holds indices that sort it.
    """
    result = infer(rules.searchsorted, sorted_sequence, input, out_int32, right, side, sorter)
    ordered = sorted_sequence if sorter is None else sorted_sequence.detach().gather(-1, sorter)
    row, values = _in_one_dtype(ordered, input)
    places = ranking.insertion_points(row, values, right or side == "right")
    return wrap(converted(places, result.dtype))


@op(rules.bucketize, FUNCTION | COMPOSED)
def bucketize(
    input: Tensor | Real, boundaries: Tensor, *, out_int32: bool = False, right: bool = False
) -> Tensor:
    """For each value, how many sorted boundaries are below it, or with `right` not above it."""
    infer(rules.bucketize, input, boundaries, out_int32)
    return searchsorted(boundaries, input, out_int32=out_int32, right=right)


@op(rules.isin, FUNCTION)
def isin(
    elements: Tensor | Real,
    test_elements: Tensor | Real,
    *,
    assume_unique: bool = False,
    invert: bool = False,
) -> Tensor[Bool]:
    """Where `elements` are among `test_elements`, or with `invert` are not. NaN is in nothing.

    `assume_unique` promises that neither has repeats. It never changes the result.
    """
    infer(rules.isin, elements, test_elements)
    values, wanted = map(widened, _in_one_dtype(elements, test_elements))
    found = np.isin(values, wanted)
    return wrap(~found if invert else found)


@op(rules.unravel_index, FUNCTION | COMPOSED, layout=as_made)
def unravel_index(
    indices: Tensor[Any, S], shape: int | Sequence[int]
) -> tuple[Tensor[Int64, S], ...]:
    """For indices into a flattened tensor of some shape, the indices in each of its dims."""
    infer(rules.unravel_index, indices, shape)
    sizes, flat = shape if isinstance(shape, Sequence) else (shape,), indices.long().unsqueeze(-1)
    strides = [math.prod(sizes[dim + 1 :]) for dim in range(len(sizes))]
    return (flat // flat.new_tensor(strides) % flat.new_tensor(sizes)).unbind(-1)


@op(rules.tril_indices, FUNCTION | FROM_DATA)
def tril_indices(
    row: int, col: int, offset: int = 0, *, dtype: Whole | None = None, device: DeviceLike = None
) -> Tensor[Whole]:
    """The rows, and beneath them the columns, of what `tril` keeps of a matrix of this size."""
    result = infer(rules.tril_indices, row, col, offset, dtype)
    indices = np.stack(np.tril_indices(row, offset, col))
    return created(converted(indices, result.dtype), device, False)


@op(rules.triu_indices, FUNCTION | FROM_DATA)
def triu_indices(
    row: int, col: int, offset: int = 0, *, dtype: Whole | None = None, device: DeviceLike = None
) -> Tensor[Whole]:
    """The rows, and beneath them the columns, of what `triu` keeps of a matrix of this size."""
    result = infer(rules.triu_indices, row, col, offset, dtype)
    indices = np.stack(np.triu_indices(row, offset, col))
    return created(converted(indices, result.dtype), device, False)
