"""Rules for losses."""

from typedtensor._rules.dims import show_shape
from typedtensor._rules.dtypes import Int64, UInt8
from typedtensor._rules.errors import ShapeError
from typedtensor._rules.registry import layer, rule
from typedtensor._rules.spec import Spec, require_dtype, require_floating, shapes_differ


def reduced(losses: Spec, reduction: str) -> Spec:
    """Apply a loss's `reduction` option."""
    if reduction not in ("none", "mean", "sum"):
        raise ValueError(f'reduction must be "none", "mean" or "sum", got {reduction!r}')
    return losses if reduction == "none" else losses.with_shape(())


@rule()
def cross_entropy(input: Spec, target: Spec, reduction: str = "mean") -> Spec:
    require_floating(input.dtype)
    require_dtype(target.dtype, (Int64, UInt8), "Int64 class labels", "convert them with .long()")
    if not input.shape:
        raise ShapeError("needs input with a dim of classes")
    per_sample = (input.shape[0], *input.shape[2:]) if input.ndim > 1 else ()
    if shapes_differ(target.shape, per_sample):
        classes_last = not shapes_differ(target.shape, input.shape[:-1])
        raise ShapeError(
            f"needs a target of shape {show_shape(per_sample)} for input {input}, got {target}"
            + "; classes go in dim 1, so use input.movedim(-1, 1)" * classes_last
        )
    return reduced(input.with_shape(per_sample), reduction)


@layer
class CrossEntropyLoss:
    reduction: str = "mean"

    def forward(self, input: Spec, target: Spec) -> Spec:
        return cross_entropy(input, target, self.reduction)
