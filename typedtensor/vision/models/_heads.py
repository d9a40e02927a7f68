"""What a classifier is generic in."""

from typing import Any, Final, Literal

from typing_extensions import TypeVar

from typedtensor._rules.dtypes import Float32, Floating

D = TypeVar("D", bound=Floating, default=Float32)
Classes = TypeVar("Classes", bound=int, default=Literal[1000])
# In an annotation, a bare `ResNet` has any number of classes.
Outputs = TypeVar("Outputs", bound=int, default=Any)

# Declared Any, as `default_dtype` is, so that it can be the default of a `Classes` parameter.
IMAGENET_CLASSES: Final[Any] = 1000


def check_classes(num_classes: int) -> None:
    """Refuse a head with no output, which elsewhere means a model with no head."""
    if num_classes < 1:
        raise ValueError(f"num_classes must be at least 1, got {num_classes}")
