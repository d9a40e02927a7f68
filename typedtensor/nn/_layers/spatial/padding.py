"""Padding layers.

`padding` is one number for every side, or (before, after) for the last dim, then for the one
before it. A negative number cuts.
"""

from collections.abc import Sequence
from typing import ClassVar, Generic

from typedtensor._rules.nn.spatial import padding as rules
from typedtensor._rules.nn.windows import require_batch_layout
from typedtensor._tensor.inference import infer
from typedtensor._tensor.tensor import Tensor
from typedtensor._typing import D, Options
from typedtensor.nn import functional as F
from typedtensor.nn._module import Module
from typedtensor.nn.functional._windows import Sizes


class _Pad(Module):
    _rule: ClassVar[type[rules.ConstantPad1d]]
    _shown: ClassVar[tuple[str, ...]] = ("padding",)

    def __init__(self, padding: Sizes) -> None:
        sides = 2 * self._rule.rank
        self.padding = tuple(padding) if isinstance(padding, Sequence) else (padding,) * sides

    def forward(self, input: Tensor[D]) -> Tensor[D]:
        """Pad a batch or one sample."""
        return F.pad(input, self.padding, self._rule.mode)


class _ConstantPad(_Pad):
    _shown = ("padding", "value")

    def __init__(self, padding: Sizes, value: float) -> None:
        super().__init__(padding)
        self.value = value

    def forward(self, input: Tensor[D]) -> Tensor[D]:
        """Pad a tensor of any rank."""
        return F.pad(input, self.padding, "constant", self.value)


class _CircularPad(_Pad):
    def _check_input_dim(self, input: Tensor) -> None:
        """Refuse an input of a rank that this layer is not for."""
        infer(require_batch_layout, input, self._rule.rank)

    def forward(self, input: Tensor[D]) -> Tensor[D]:
        """Pad a batch or one sample."""
        self._check_input_dim(input)
        return super().forward(input)


class ConstantPad1d(_ConstantPad, Generic[Options]):
    """Pad the last dim with `value`."""

    _rule = rules.ConstantPad1d


class ConstantPad2d(_ConstantPad, Generic[Options]):
    """Pad the last two dims with `value`."""

    _rule = rules.ConstantPad2d


class ConstantPad3d(_ConstantPad, Generic[Options]):
    """Pad the last three dims with `value`."""

    _rule = rules.ConstantPad3d


class ZeroPad1d(ConstantPad1d[Options]):
    """Pad the last dim with zeros."""

    def __init__(self, padding: Sizes) -> None:
        super().__init__(padding, 0.0)


class ZeroPad2d(ConstantPad2d[Options]):
    """Pad the last two dims with zeros."""

    def __init__(self, padding: Sizes) -> None:
        super().__init__(padding, 0.0)


class ZeroPad3d(ConstantPad3d[Options]):
    """Pad the last three dims with zeros."""

    def __init__(self, padding: Sizes) -> None:
        super().__init__(padding, 0.0)


class ReflectionPad1d(_Pad, Generic[Options]):
    """Pad the last dim with a mirror image that leaves out the edge."""

    _rule = rules.ReflectionPad1d


class ReflectionPad2d(_Pad, Generic[Options]):
    """Pad the last two dims with a mirror image that leaves out the edge."""

    _rule = rules.ReflectionPad2d


class ReflectionPad3d(_Pad, Generic[Options]):
    """Pad the last three dims with a mirror image that leaves out the edge."""

    _rule = rules.ReflectionPad3d


class ReplicationPad1d(_Pad, Generic[Options]):
    """Pad the last dim with copies of the edge."""

    _rule = rules.ReplicationPad1d


class ReplicationPad2d(_Pad, Generic[Options]):
    """Pad the last two dims with copies of the edge."""

    _rule = rules.ReplicationPad2d


class ReplicationPad3d(_Pad, Generic[Options]):
    """Pad the last three dims with copies of the edge."""

    _rule = rules.ReplicationPad3d


class CircularPad1d(_CircularPad, Generic[Options]):
    """Pad the last dim with what lies at the other end."""

    _rule = rules.CircularPad1d


class CircularPad2d(_CircularPad, Generic[Options]):
    """Pad the last two dims with what lies at the other end."""

    _rule = rules.CircularPad2d


class CircularPad3d(_CircularPad, Generic[Options]):
    """Pad the last three dims with what lies at the other end."""

    _rule = rules.CircularPad3d
