"""Checks that the rules of many layers share."""

from typedtensor._rules.dims import Dim, Opaque, differ
from typedtensor._rules.dtypes import DType, Floating, Inexact
from typedtensor._rules.errors import ShapeError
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
        raise ShapeError(f"needs {name} with at least one dim")
    if differ(tensor.shape[-1], width):
        raise ShapeError(
            f"has {option}={width}, but {name} {tensor} needs {option}={tensor.shape[-1]}"
        )


def require_choice(name: str, value: object, *choices: str) -> None:
    """Refuse an option that is not one of a few strings."""
    if not isinstance(value, Opaque) and value not in choices:
        *others, last = (f'"{choice}"' for choice in choices)
        raise ValueError(f"{name} must be {', '.join(others)} or {last}, got {value!r}")
