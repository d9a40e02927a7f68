"""A model's last linear layer and its cross-entropy in one, so that logits need not be kept."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from typedtensor._graph.modes import enable_grad, mode, no_grad
from typedtensor._ops.shape.joining import cat
from typedtensor._rules.dtypes import DType, Floating
from typedtensor._rules.nn import losses as rules
from typedtensor._rules.nn.common import require_choice
from typedtensor._rules.promotion import accumulator, promoted
from typedtensor._tensor.dispatch import op
from typedtensor._tensor.inference import infer, naming
from typedtensor._tensor.recording import record_jointly
from typedtensor._tensor.registry import COMPOSED
from typedtensor._tensor.tensor import Tensor
from typedtensor._typing import D
from typedtensor.autograd import grad
from typedtensor.nn.functional._linear import linear
from typedtensor.nn.functional._losses.classes import cross_entropy, label_weights
from typedtensor.nn.functional._losses.reducing import averaged_by


@dataclass(frozen=True)
class LinearCrossEntropyOptions:
    """Has `linear_cross_entropy` work on a chunk of the batch at a time, to save memory.

    A chunk has `batch_chunk_size` rows, or else as many as `chunking_method` says: "aspect_ratio"
    makes its logits about as large as the whole input, "aspect_ratio:N" is 1/N of that, "auto" is
    half of it, and None is the whole batch. Arithmetic is done in Float32, or in `acc_dtype` if
    that is wider, which meets every `acc_policy`. The graph can always be retained.
    """

    allow_retain_graph: bool = False
    batch_chunk_size: int | None = None
    chunking_method: str | None = "auto"
    acc_policy: str = "auto"
    acc_dtype: DType | None = None

    def __post_init__(self) -> None:
        name, size, method = type(self).__name__, self.batch_chunk_size, self.chunking_method
        with naming(name):
            require_choice("acc_policy", self.acc_policy, "auto", "accurate", "balanced", "compact")
        if method is not None and not re.fullmatch(r"auto|aspect_ratio(:[1-9]\d*)?", method):
            raise ValueError(
                f'{name} needs chunking_method to be "auto", "aspect_ratio", "aspect_ratio:N" '
                f"or None, got {method!r}"
            )
        if size is not None and not (isinstance(size, int) and size > 0):
            raise ValueError(f"{name} needs a positive integer as batch_chunk_size, got {size!r}")
        if not isinstance(self.acc_dtype, Floating | None):
            raise ValueError(f"{name} needs a floating acc_dtype, got {self.acc_dtype}")


def _chunk_size(options: LinearCrossEntropyOptions, input: Tensor, logits_per_row: int) -> int:
    if options.batch_chunk_size is not None or options.chunking_method is None:
        return options.batch_chunk_size or len(input)
    method = options.chunking_method
    parts = 2 if method == "auto" else int(method.partition(":")[2] or 1)
    return max(input.numel() // max(logits_per_row * parts, 1), 1)


@op(rules.linear_cross_entropy, COMPOSED)
def linear_cross_entropy(
    input: Tensor[D],
    linear_weight: Tensor[D],
    target: Tensor,
    *,
    linear_bias: Tensor[D] | None = None,
    weight: Tensor[D] | None = None,
    reduction: str = "mean",
    ignore_index: int | None = None,
    label_smoothing: float = 0.0,
    options: LinearCrossEntropyOptions | None = None,
) -> Tensor[D]:
    """`cross_entropy` of `linear(input, linear_weight, linear_bias)`.

    The weight is (C, in_features), or has more dims between those for several labels a sample. With
    `options`, the logits are computed a chunk at a time, and once more for the gradient.
    """
    infer(rules.linear_cross_entropy, input, linear_weight, target, linear_bias, weight, reduction)
    has_labels = not target.is_floating_point()
    if ignore_index is not None and not has_labels:
        raise ValueError(
            "linear_cross_entropy cannot use ignore_index with probabilities as targets"
        )
    ignored = -100 if ignore_index is None else ignore_index
    classes = linear_weight.shape[:-1]

    def losses_of(
        rows: Tensor, wanted: Tensor, matrix: Tensor, bias: Tensor | None = None, how: str = "none"
    ) -> Tensor:
        logits = linear(rows, matrix.flatten(0, -2), None if bias is None else bias.flatten())
        return cross_entropy(
            logits.unflatten(-1, classes),
            wanted,
            None if weight is None else weight.to(logits.dtype),
            ignore_index=ignored,
            reduction=how,
            label_smoothing=label_smoothing,
        )

    if options is None or input.ndim == 1 or not input._array.size:
        return losses_of(input, target, linear_weight, linear_bias, reduction)
    dtype = promoted(accumulator(input.dtype), options.acc_dtype or input.dtype)
    shared = [each.to(dtype) for each in (linear_weight, linear_bias) if each is not None]
    size = _chunk_size(options, input, linear_weight[..., 0].numel())
    losses = _in_chunks(losses_of, size, [input.to(dtype), target], shared)
    shares = label_weights(target.long(), weight, ignored, losses) if has_labels else None
    return averaged_by(shares, losses, reduction, input)


def _in_chunks(
    function: Callable[..., Tensor], size: int, batched: list[Tensor], shared: list[Tensor]
) -> Tensor:
    """`function(*batched, *shared)` by chunks of rows. The gradient runs each chunk again."""
    chunks = [slice(start, start + size) for start in range(0, len(batched[0]), size)]

    def arguments(rows: slice) -> list[Tensor]:
        return [each[rows] for each in batched] + [each[:] for each in shared]

    def gradients(seeds: Sequence[Tensor | None], needed: Sequence[bool]) -> list[Tensor | None]:
        (seed,) = seeds
        assert seed is not None
        places = [place for place, need in enumerate(needed) if need]
        parts: dict[int, list[Tensor]] = {place: [] for place in places}
        for rows in chunks:
            with enable_grad():
                given = arguments(rows)
                losses = function(*given)
            wanted = [given[place] for place in places]
            found = grad(losses, wanted, seed[rows], create_graph=mode.recording)
            for place, part in zip(places, found, strict=True):
                is_summed = place >= len(batched) and parts[place]
                parts[place].append(parts[place].pop() + part if is_summed else part)
        return [cat(parts[place]) if need else None for place, need in enumerate(needed)]

    with no_grad():
        result = cat([function(*arguments(rows)) for rows in chunks])
    record_jointly([result], [*batched, *shared], gradients)
    return result
