"""Rules for activations and dropout."""

from typedtensor._rules import promotion
from typedtensor._rules.dtypes import Floating, Integer
from typedtensor._rules.layers import layer
from typedtensor._rules.pointwise import arithmetic
from typedtensor._rules.sizes.dims import Dim
from typedtensor._rules.spec import (
    Spec,
    axis,
    require_dtype,
    require_floating,
    require_inexact,
    require_rank,
)


def floating(input: Spec) -> Spec:
    require_floating(input.dtype)
    return input


def silu(input: Spec) -> Spec:
    require_inexact(input.dtype)
    return input


def hardtanh(input: Spec) -> Spec:
    require_dtype(input.dtype, (Floating, Integer), "a floating or integer tensor")
    return input


def dropout2d(input: Spec) -> Spec:
    require_rank(input, 3, 4)
    return floating(input)


@layer
class ReLU:
    def forward(self, input: Spec) -> Spec:
        return arithmetic.relu(input)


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
