"""A transform over several dims, as one pass along each."""

from collections.abc import Sequence
from typing import cast

from typedtensor._ops.spectral.transforms import (
    OPPOSITE,
    Norm,
    complex_transform,
    from_half_spectrum,
    resized,
    to_half_spectrum,
)
from typedtensor._rules import promotion
from typedtensor._rules.spectral import transforms as rules
from typedtensor._rules.spectral.transforms import Kind
from typedtensor._tensor.base import lay_out, strides_of
from typedtensor._tensor.inference import infer
from typedtensor._tensor.layout.strides import packed
from typedtensor._tensor.tensor import Tensor


def transformed(
    kind: Kind,
    input: Tensor,
    lengths: int | Sequence[int] | None,
    dim: int | Sequence[int] | None,
    norm: str | None,
    inverse: bool,
) -> Tensor:
    """Any of the transforms."""
    _, dims, sizes = infer(rules.plan, kind, input, lengths, dim, norm)
    scaling = cast("Norm", norm or "backward")
    dtype = rules.spectrum_dtype(input.dtype)
    values = input.to(promotion.real_part(dtype) if kind == "to half" else dtype)
    if not dims:
        return values.clone()
    *others, last = dims
    for each, size in zip(dims, sizes, strict=True):
        values = resized(
            values, each, size // 2 + 1 if (kind, each) == ("from half", last) else size
        )
    # A Hermitian signal's transform is the conjugate of the real one in the other direction.
    is_hermitian = kind != "complex" and inverse == (kind == "to half")
    if is_hermitian:
        scaling, inverse = OPPOSITE[scaling], not inverse

    def along(values: Tensor, dims: Sequence[int]) -> Tensor:
        for each in dims:
            values = complex_transform(values, each, scaling, inverse)
        return values

    if kind == "complex":
        return _laid_out(along(values, dims), values, _outermost_first(values, dims))
    order = _outermost_first(values, others)
    if kind == "to half":
        result = along(to_half_spectrum(values, last, scaling), others)
        if not is_hermitian:
            return _laid_out(result, values, [*order, last])
        result = _laid_out(result.conj_physical(), values, [last])
        return _laid_out(result, result, _outermost_first(result, others)) if others else result
    spectrum = along(values.conj_physical() if is_hermitian else values, others)
    if others:
        spectrum = _laid_out(spectrum, values, order)
    return _laid_out(from_half_spectrum(spectrum, sizes[-1], last, scaling), spectrum, [last])


def _outermost_first(tensor: Tensor, dims: Sequence[int]) -> list[int]:
    strides = strides_of(tensor)
    return sorted(dims, key=lambda dim: -strides[dim])


def _laid_out(result: Tensor, source: Tensor, dims: Sequence[int]) -> Tensor:
    """PyTorch leaves the transformed dims innermost, and the rest in the order that they had."""
    batch = _outermost_first(source, [dim for dim in range(source.ndim) if dim not in dims])
    return lay_out(result, packed(result.shape, [*batch, *dims][::-1]))
