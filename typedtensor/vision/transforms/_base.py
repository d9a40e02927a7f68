"""What the transforms share."""

import dataclasses
from typing import Any, ClassVar

from typedtensor import Tensor, nn
from typedtensor._rules.spec import Spec
from typedtensor._tensor.inference import describe, naming


class Transform(nn.Module):
    """A module whose options and images are checked by the rule that mypy uses."""

    _rule: ClassVar[Any]

    def _checked_options(self) -> Any:
        names = (field.name for field in dataclasses.fields(self._rule))
        with naming(self._rule.__name__):
            return self._rule(**{name: describe(getattr(self, name)) for name in names})

    def _result_sides(self, image: Tensor) -> tuple[int, ...]:
        """Check an image, and give the height and width that it is to have."""
        if not isinstance(image, Tensor):
            raise TypeError(
                f"{self._rule.__name__} needs a tensor, got {type(image).__name__}; "
                "read files with read_image"
            )
        with naming(self._rule.__name__):
            return tuple(self._checked_options().forward(Spec(image.dtype, image.shape)).shape[-2:])
