"""The arithmetic of sliding windows, which convolution and pooling share."""

from typing import Protocol

from typedtensor._rules.errors import RankError, ShapeError
from typedtensor._rules.sizes.dims import Dim, Dims, less, show_shape, smaller
from typedtensor._rules.spec import DimOrDims, Spec, as_dims, require_at_least


def per_dim(value: DimOrDims, rank: int, name: str, least: int = 1) -> Dims:
    """Read an option that is given once, or once for each spatial dim."""
    values = as_dims(value)
    if len(values) not in (1, rank):
        wanted = "one value" if rank == 1 else f"one or {rank} values"
        raise ShapeError(f"needs {wanted} for {name}, got {value}")
    require_at_least(least, **{name: value})
    return values * (rank // len(values))


def require_batch_layout(input: Spec, rank: int) -> None:
    """Refuse input that is not channels and `rank` spatial dims, with or without a batch."""
    if input.ndim not in (rank + 1, rank + 2):
        spatial = ("L", "H, W", "D, H, W")[rank - 1]
        raise RankError(f"needs input of shape (N, C, {spatial}) or (C, {spatial}), got {input}")


def require_filled(input: Spec, count: int) -> None:
    """Refuse input with a size of 0 among its last `count` dims."""
    if 0 in input.shape[-count:]:
        raise ShapeError(f"needs input that is empty in no dim but the batch, got {input}")


def span(kernel: Dim, dilation: Dim) -> Dim:
    """How many input positions a dilated window stretches over."""
    return dilation * (kernel - 1) + 1


def window_counts(
    input: Spec, kernel: Dims, stride: Dims, padding: Dims, dilation: Dims, ceil_mode: bool = False
) -> Dims:
    """How many windows fit along each spatial dim."""
    counts = []
    sizes = input.shape[-len(kernel) :]
    for size, width, step, pad, gap in zip(sizes, kernel, stride, padding, dilation, strict=True):
        room = size + 2 * pad - span(width, gap)
        count = room // step + 1
        if ceil_mode:
            # One more window may hang over the end, if it starts inside the input.
            count = (room + smaller(step, span(width, gap) - pad) - 1) // step + 1
        if less(count, 1):
            spans = show_shape(list(map(span, kernel, dilation)))
            dilated = "" if set(dilation) == {1} else f", once dilated to {spans}"
            raise ShapeError(
                f"has a kernel {show_shape(kernel)} that is larger than input {input}{dilated}"
            )
        counts.append(count)
    return tuple(counts)


class Windows(Protocol):
    """Where the windows of a real convolution or pooling lie, as far as rules care."""

    @property
    def input_size(self) -> Dims: ...
    @property
    def output_size(self) -> Dims: ...
    @property
    def kernel(self) -> Dims: ...


def to_output(input: Spec, windows: Windows) -> Spec:
    return input.with_shape((*input.shape[:2], *windows.output_size))


def to_input(output: Spec, windows: Windows) -> Spec:
    return output.with_shape((*output.shape[:2], *windows.input_size))
