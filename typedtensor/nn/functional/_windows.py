"""Where the windows of a convolution or a pooling lie."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from typedtensor._backend.windows import Windows
from typedtensor._rules.errors import ShapeError
from typedtensor._rules.nn.pooling import window_options
from typedtensor._rules.sizes.dims import Dims
from typedtensor._rules.spec import Spec

# An option that is given once, or once for each spatial dim.
Sizes: TypeAlias = int | Sequence[int]
# The size that adaptive pooling is to give. None keeps the input's in that dim.
OutputSize: TypeAlias = int | Sequence[int | None]


def windows_of(input: Spec, output: Spec, kernel: Dims, *options: Dims) -> Windows:
    """The windows between two real tensors. `options` are the stride, padding and dilation."""
    fields: Any = (input.shape[-len(kernel) :], output.shape[-len(kernel) :], kernel, *options)
    return Windows(*fields)


def pooling_windows(
    rule: Callable[..., Any],
    rank: int,
    input: Spec,
    kernel_size: Sizes,
    stride: Sizes | None,
    padding: Sizes,
    ceil_mode: bool,
    *dilation: Sizes,
) -> Windows:
    """Check a pooling by its rule, and lay out its windows. Only max pooling has a dilation."""
    output = rule(input, kernel_size, stride, padding, *dilation, ceil_mode)
    options = window_options(rank, kernel_size, stride, padding, dilation[0] if dilation else 1)
    windows = windows_of(input, output, *options)
    # A dilated window that starts in the padding can step over the whole of a small input.
    for size, count, _, step, pad, gap in zip(*windows, strict=True):
        if any(start % gap >= size for start in range(-pad, 0, step)[:count]):
            raise ShapeError(f"has a window that holds only padding, for input {input}")
    return windows
