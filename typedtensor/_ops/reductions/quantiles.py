"""The values below which given shares of the elements lie."""

from __future__ import annotations

from typing import Literal, TypeAlias

from typedtensor._rules.errors import OutOfRangeError
from typedtensor._rules.reductions import sorting as rules
from typedtensor._tensor.base import Real, Tensor
from typedtensor._tensor.dispatch import op
from typedtensor._tensor.inference import infer
from typedtensor._tensor.registry import PUBLIC
from typedtensor._tensor.result_layouts import as_made
from typedtensor._typing import D

Interpolation: TypeAlias = Literal["linear", "lower", "higher", "midpoint", "nearest"]


def _at_ranks(ordered: Tensor, ranks: Tensor, interpolation: Interpolation) -> Tensor:
    def at(whole: Tensor) -> Tensor:  # a large rank may have been rounded past the end
        return ordered.gather(-1, whole.long().clamp(max=ordered.shape[-1] - 1))

    if interpolation in ("lower", "higher"):
        return at(ranks.floor() if interpolation == "lower" else ranks.ceil())
    if interpolation == "nearest":
        return at(ranks.round())
    weight = 0.5 if interpolation == "midpoint" else ranks - ranks.detach().floor()
    return at(ranks.floor()).lerp(at(ranks.ceil()), weight)


def _quantile(
    input: Tensor,
    q: Tensor | Real,
    dim: int | None,
    keepdim: bool,
    interpolation: Interpolation,
    *,
    skip_nan: bool,
) -> Tensor:
    shape = infer(rules.quantile, input, q, dim, keepdim, interpolation).shape
    shares = q if isinstance(q, Tensor) else input.new_full((), q)
    if not (((q >= 0) & (q <= 1)).all() if isinstance(q, Tensor) else 0 <= q <= 1):
        raise OutOfRangeError(f"needs q from 0 to 1, got {shares.tolist()}")
    rows = input.flatten() if dim is None or not input.ndim else input.movedim(dim, -1)
    ordered = rows.sort().values
    last, nans = ordered.shape[-1] - 1, ordered.isnan().sum(-1, keepdim=True)  # which sort last
    if skip_nan:
        ranks = shares * (last - nans).clamp(min=0)
    else:
        ranks = (shares * last).where(nans == 0, last)
    result = _at_ranks(ordered, ranks, interpolation).contiguous()
    if shares.ndim:
        return result.reshape(*shape[1:], shape[0]).movedim(-1, 0)
    return result.reshape(shape)


@op(rules.quantile, PUBLIC, layout=as_made)
def quantile(
    input: Tensor[D],
    q: Tensor[D] | Real,
    dim: int | None = None,
    keepdim: bool = False,
    *,
    interpolation: Interpolation = "linear",
) -> Tensor[D]:
    """The value a share `q` of the way through the sorted elements of a dim, or of all.

    A vector of shares adds a first dim. `interpolation` says what lies between two elements.
    """
    return _quantile(input, q, dim, keepdim, interpolation, skip_nan=False)


@op(rules.quantile, PUBLIC, layout=as_made)
def nanquantile(
    input: Tensor[D],
    q: Tensor[D] | Real,
    dim: int | None = None,
    keepdim: bool = False,
    *,
    interpolation: Interpolation = "linear",
) -> Tensor[D]:
    """`quantile`, leaving out NaN."""
    return _quantile(input, q, dim, keepdim, interpolation, skip_nan=True)
