"""Laying a batch of images out as one."""

from collections.abc import Sequence

from typedtensor import Tensor, no_grad, stack
from typedtensor._rules import vision as rules
from typedtensor._tensor.dispatch import op
from typedtensor._tensor.inference import infer
from typedtensor._typing import D
from typedtensor.nn import functional as F


@op(rules.make_grid)
def make_grid(
    tensor: Tensor[D] | Sequence[Tensor[D]],
    nrow: int = 8,
    padding: int = 2,
    normalize: bool = False,
    value_range: tuple[float, float] | None = None,
    scale_each: bool = False,
    pad_value: float = 0,
) -> Tensor[D]:
    """Lay out images (N, C, H, W), `nrow` to a row, with borders of `pad_value` around each.

    Grey becomes three channels, and a lone image gets no border. `normalize` maps `value_range` to
    between 0 and 1: by default the range of the batch, or with `scale_each` that of each image.
    """
    channels, height, width = infer(rules.make_grid, tensor, nrow, padding, normalize).shape
    if not normalize and (scale_each or value_range is not None):
        raise ValueError("make_grid needs normalize=True to use value_range or scale_each")
    with no_grad():
        batch: Tensor = tensor if isinstance(tensor, Tensor) else stack(list(tensor))
        batch = batch.reshape((1, 1, *batch.shape)[-4:])
        if normalize:
            batch = _normalized(batch, value_range, scale_each)
        batch = batch.expand(-1, channels, -1, -1)
        if len(batch) == 1:
            return batch[0].clone()
        columns = min(nrow, len(batch))
        cells = (padding, 0, padding, 0, 0, 0, 0, -len(batch) % columns)
        rows = F.pad(batch, cells, value=pad_value).unflatten(0, (-1, columns))
        grid = rows.permute(2, 0, 3, 1, 4).reshape(channels, height - padding, width - padding)
        return F.pad(grid, (0, padding, 0, padding), value=pad_value)


def _normalized(batch: Tensor, value_range: tuple[float, float] | None, scale_each: bool) -> Tensor:
    least_span = 1e-5
    if value_range is not None:
        start, end = value_range
        return (batch.clamp(start, end) - start) / max(end - start, least_span)
    dims = (1, 2, 3) if scale_each else (0, 1, 2, 3)
    low, high = batch.amin(dims, keepdim=True), batch.amax(dims, keepdim=True)
    return (batch - low) / (high - low).clamp(min=least_span)
