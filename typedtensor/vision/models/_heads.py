"""What a classifier is generic in."""

from typing import Any, Final, Literal

from typing_extensions import TypeVar

from typedtensor._rules.dtypes import Float32, Floating

D = TypeVar("D", bound=Floating, default=Float32)
Classes = TypeVar("Classes", bound=int, default=Literal[1000])

# Declared Any, as `default_dtype` is, so that it can be the default of a `Classes` parameter.
IMAGENET_CLASSES: Final[Any] = 1000
