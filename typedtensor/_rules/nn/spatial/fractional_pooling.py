"""Rules for max pooling with windows at random places."""

from collections.abc import Callable, Sequence
from typing import ClassVar, TypeAlias

from typedtensor._rules.errors import ShapeError
from typedtensor._rules.layers import layer
from typedtensor._rules.nn.pooling import Maxima, with_indices
from typedtensor._rules.nn.resizing import scaled
from typedtensor._rules.nn.windows import per_dim, require_batch_layout, require_filled
from typedtensor._rules.sizes.dims import less, show_shape
from typedtensor._rules.spec import (
    DimOrDims,
    Number,
    Spec,
    require_at_least,
    require_floating,
    require_rank,
    require_same_dtype,
    require_shape,
)

Ratios: TypeAlias = Number | Sequence[Number]


def _ratios(output_ratio: Ratios, rank: int) -> tuple[Number, ...]:
    ratios = tuple(output_ratio) if isinstance(output_ratio, Sequence) else (output_ratio,) * rank
    if len(ratios) != rank:
        raise ShapeError(f"needs one or {rank} values for output_ratio, got {output_ratio}")
    return ratios


def _fractional_max_pool(rank: int) -> Callable[..., Maxima]:
    def fractional_max_pool(
        input: Spec,
        kernel_size: DimOrDims,
        output_size: DimOrDims | None = None,
        output_ratio: Ratios | None = None,
        return_indices: bool = False,
        _random_samples: Spec | None = None,
    ) -> Maxima:
        require_same_dtype(input=input, _random_samples=_random_samples)
        require_floating(input.dtype)
        require_batch_layout(input, rank)
        require_filled(input, rank + 1)
        leading, sizes = input.shape[:-rank], input.shape[-rank:]
        if output_size is not None:
            counts = per_dim(output_size, rank, "output_size")
        elif output_ratio is not None:
            counts = tuple(map(scaled, sizes, _ratios(output_ratio, rank)))
            require_at_least(1, output_size=counts)
        else:
            raise ShapeError("needs either output_size or output_ratio")
        kernel = per_dim(kernel_size, rank, "kernel_size")
        # In three dims alone, PyTorch wants one element to spare.
        least = [count + width - (rank == 2) for count, width in zip(counts, kernel, strict=True)]
        if any(map(less, sizes, least)):
            raise ShapeError(
                f"needs sizes of at least {show_shape(least)} for {show_shape(counts)} windows of "
                f"{show_shape(kernel)}, got input {input}"
            )
        if _random_samples is not None:
            require_rank(_random_samples, 3, name="_random_samples")
            rows, batch = _random_samples.shape[0], leading[0] if len(leading) == 2 else 1
            wanted = (batch if less(rows, batch) else rows, leading[-1], rank)
            require_shape(_random_samples, wanted, "_random_samples")
        return with_indices(input.with_shape((*leading, *counts)), return_indices)

    return fractional_max_pool


FRACTIONAL_MAX_POOL = {rank: _fractional_max_pool(rank) for rank in (2, 3)}


@layer
class FractionalMaxPool2d:
    rank: ClassVar[int] = 2

    kernel_size: DimOrDims
    output_size: DimOrDims | None = None
    output_ratio: Ratios | None = None
    return_indices: bool = False

    def __post_init__(self) -> None:
        per_dim(self.kernel_size, self.rank, "kernel_size")
        if (self.output_size is None) == (self.output_ratio is None):
            raise ShapeError("needs either output_size or output_ratio")
        ratios = () if self.output_ratio is None else _ratios(self.output_ratio, self.rank)
        if any(isinstance(each, int | float) and not 0 < each < 1 for each in ratios):
            raise ShapeError(f"needs an output_ratio between 0 and 1, got {self.output_ratio}")

    def forward(self, input: Spec) -> Maxima:
        return FRACTIONAL_MAX_POOL[self.rank](input, **vars(self))


@layer
class FractionalMaxPool3d(FractionalMaxPool2d):
    rank = 3
