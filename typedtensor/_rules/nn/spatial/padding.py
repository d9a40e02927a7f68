"""Rules for the padding layers."""

from collections.abc import Sequence
from typing import ClassVar

from typedtensor._rules.layers import layer
from typedtensor._rules.nn.resizing import pad
from typedtensor._rules.nn.windows import require_batch_layout
from typedtensor._rules.sizes.dims import Dims
from typedtensor._rules.spec import DimOrDims, Spec, as_dims


@layer
class ConstantPad1d:
    mode: ClassVar[str] = "constant"
    rank: ClassVar[int] = 1

    padding: DimOrDims

    @property
    def pads(self) -> Dims:
        """What `pad` is given. One number serves every side."""
        return as_dims(self.padding) * (1 if isinstance(self.padding, Sequence) else 2 * self.rank)

    def forward(self, input: Spec) -> Spec:
        return pad(input, self.pads, self.mode)


@layer
class ConstantPad2d(ConstantPad1d):
    rank = 2


@layer
class ConstantPad3d(ConstantPad1d):
    rank = 3


@layer
class ZeroPad1d(ConstantPad1d): ...


@layer
class ZeroPad2d(ZeroPad1d):
    rank = 2


@layer
class ZeroPad3d(ZeroPad1d):
    rank = 3


@layer
class ReflectionPad1d(ConstantPad1d):
    mode = "reflect"


@layer
class ReflectionPad2d(ReflectionPad1d):
    rank = 2


@layer
class ReflectionPad3d(ReflectionPad1d):
    rank = 3


@layer
class ReplicationPad1d(ConstantPad1d):
    mode = "replicate"


@layer
class ReplicationPad2d(ReplicationPad1d):
    rank = 2


@layer
class ReplicationPad3d(ReplicationPad1d):
    rank = 3


@layer
class CircularPad1d(ConstantPad1d):
    mode = "circular"

    def forward(self, input: Spec) -> Spec:
        require_batch_layout(input, self.rank)
        return super().forward(input)


@layer
class CircularPad2d(CircularPad1d):
    rank = 2


@layer
class CircularPad3d(CircularPad1d):
    rank = 3
