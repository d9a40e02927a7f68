"""Checks that the rules of many layers share."""

from typedtensor._rules.dtypes import DType, Floating, Inexact
from typedtensor._rules.errors import RankError, ShapeError
from typedtensor._rules.options import require_choice as require_choice
from typedtensor._rules.sizes.dims import Dim, differ, product
from typedtensor._rules.spec import Spec, require_dtype


def require_parameter_dtype(dtype: DType) -> None:
    """Refuse a layer's dtype if its parameters could not have gradients."""
    require_dtype(dtype, Inexact, "a floating or complex dtype")


def require_real_parameter_dtype(dtype: DType) -> None:
    """Refuse all but the real floating dtypes for a layer."""
    require_dtype(dtype, Floating, "a floating dtype")


def require_width(tensor: Spec, width: Dim, option: str, name: str = "input") -> None:
    """Refuse a tensor whose last dim is not the size that a layer's `option` gave."""
    if not tensor.shape:
        raise RankError(f"needs {name} with at least one dim")
    if differ(tensor.shape[-1], width):
        is_unflattened = tensor.ndim > 2 and product(tensor.shape[1:]) == width
        fix = "; or flatten it with .flatten(1)" if is_unflattened else misplaced(tensor, width, -1)
        raise ShapeError(
            f"has {option}={width}, but {name} {tensor} needs {option}={tensor.shape[-1]}{fix}"
        )


def misplaced(tensor: Spec, size: Dim, wanted: int) -> str:
    """The fix for a batch that has a size, but at another dim than the one that is wanted."""
    found = [dim for dim in range(1, tensor.ndim) if tensor.shape[dim] == size]
    return f"; or move that size with .movedim({found[0]}, {wanted})" if len(found) == 1 else ""
