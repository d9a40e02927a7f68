"""Rounding to whole numbers."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from typedtensor._ops.pointwise.evaluation import flat, unary, unchanged
from typedtensor._rules.dtypes import Inexact
from typedtensor._rules.pointwise import arithmetic as rules
from typedtensor._tensor.base import Tensor
from typedtensor._tensor.dispatch import op
from typedtensor._tensor.inference import infer
from typedtensor._tensor.recording import record
from typedtensor._tensor.registry import IN_PLACE, PUBLIC
from typedtensor._tensor.result_layouts import like_operands, like_tensors
from typedtensor._typing import D, S


def _rounded(function: Callable[..., Any], input: Tensor) -> Tensor:
    if isinstance(infer(rules.real_number, input).dtype, Inexact):
        return record(unary(function, rules.real_number, input), (input, flat))
    return input.clone()


@op(rules.real_number, PUBLIC | IN_PLACE, layout=like_operands)
def ceil(input: Tensor[D, S]) -> Tensor[D, S]:
    """Each element rounded up."""
    return _rounded(np.ceil, input)


@op(rules.real_number, PUBLIC | IN_PLACE, layout=like_operands)
def floor(input: Tensor[D, S]) -> Tensor[D, S]:
    """Each element rounded down."""
    return _rounded(np.floor, input)


@op(rules.real_number, PUBLIC | IN_PLACE, names="trunc fix", layout=like_operands)
def trunc(input: Tensor[D, S]) -> Tensor[D, S]:
    """Each element rounded towards zero."""
    return _rounded(np.trunc, input)


@op(rules.rounded, PUBLIC | IN_PLACE, layout=like_tensors)
def round(input: Tensor[D, S], *, decimals: int = 0) -> Tensor[D, S]:
    """Each element rounded to the nearest number with that many decimals. Halves go to even."""
    infer(rules.rounded, input, decimals)
    if not decimals:
        return _rounded(np.rint, input)
    scale = 10.0 ** abs(decimals)
    if decimals > 0:
        return _rounded(lambda array: np.rint(array * scale) / scale, input)
    return _rounded(lambda array: np.rint(array / scale) * scale, input)


@op(rules.floating, PUBLIC | IN_PLACE, layout=like_operands)
def frac(input: Tensor[D, S]) -> Tensor[D, S]:
    """What is left of each element after `trunc`."""
    return record(
        unary(lambda array: array - np.trunc(array), rules.floating, input), (input, unchanged)
    )
