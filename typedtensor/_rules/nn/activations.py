"""Rules for activations and dropout."""

from typedtensor._rules import pointwise, promotion
from typedtensor._rules.dims import Dim
from typedtensor._rules.dtypes import Floating, Integer
from typedtensor._rules.registry import layer, rule
from typedtensor._rules.spec import (
    Spec,
    axis,
    require_dtype,
    require_floating,
    require_inexact,
    require_rank,
)


@rule("dropout", "elu", "gelu", "hardsigmoid", "hardswish", "leaky_relu", "logsigmoid", "softplus")
def floating(input: Spec) -> Spec:
    require_floating(input.dtype)
    return input


@rule()
def silu(input: Spec) -> Spec:
    require_inexact(input.dtype)
    return input


@rule("hardtanh", "relu6")
def hardtanh(input: Spec) -> Spec:
    require_dtype(input.dtype, (Floating, Integer), "a floating or integer tensor")
    return input


@rule()
def dropout2d(input: Spec) -> Spec:
    require_rank(input, 3, 4)
    return floating(input)


@layer
class ReLU:
    def forward(self, input: Spec) -> Spec:
        return pointwise.relu(input)


@layer
class SiLU:
    def forward(self, input: Spec) -> Spec:
        return silu(input)


@layer
class Hardtanh:
    def forward(self, input: Spec) -> Spec:
        return hardtanh(input)


@layer
class ReLU6(Hardtanh): ...


class _Floating:
    def forward(self, input: Spec) -> Spec:
        return floating(input)


@layer
class LeakyReLU(_Floating): ...


@layer
class ELU(_Floating): ...


@layer
class GELU(_Floating): ...


@layer
class Softplus(_Floating): ...


@layer
class Hardswish(_Floating): ...


@layer
class Hardsigmoid(_Floating): ...


@layer
class LogSigmoid(_Floating): ...


@layer
class Dropout(_Floating): ...


@layer
class Dropout2d:
    def forward(self, input: Spec) -> Spec:
        return dropout2d(input)


@layer
class Sigmoid:
    def forward(self, input: Spec) -> Spec:
        return input.with_dtype(promotion.float_promoted(input.dtype))


@layer
class Tanh(Sigmoid): ...


@layer
class Softmax:
    dim: Dim

    def forward(self, input: Spec) -> Spec:
        require_floating(input.dtype)
        axis(self.dim, input)
        return input


@layer
class LogSoftmax(Softmax): ...
