"""Rules for activations and dropout."""

from typedtensor._rules import dtypes, promotion
from typedtensor._rules.dtypes import DType, Floating, Inexact, Integer
from typedtensor._rules.errors import RankError, ShapeError
from typedtensor._rules.layers import layer
from typedtensor._rules.nn.common import misplaced, require_real_parameter_dtype
from typedtensor._rules.pointwise import arithmetic
from typedtensor._rules.reductions import totals
from typedtensor._rules.sizes.dims import Dim, differ, evenly_divided, indivisible
from typedtensor._rules.spec import (
    Spec,
    require_at_least,
    require_dtype,
    require_floating,
    require_inexact,
    require_rank,
    require_same_dtype,
    sized_axis,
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


def promoted(input: Spec) -> Spec:
    require_dtype(input.dtype, (Inexact, Integer), "a tensor of numbers")
    return input.with_dtype(promotion.float_promoted(input.dtype))


def prelu(input: Spec, weight: Spec) -> Spec:
    require_same_dtype(input=input, weight=weight)
    require_rank(weight, 0, 1, name="a weight")
    (count,), channels = weight.shape or (1,), input.shape[1] if input.ndim > 1 else 1
    if differ(count, 1) and differ(count, channels):
        raise ShapeError(
            f"has num_parameters={count}, but input {input} needs num_parameters={channels}"
            + misplaced(input, count, 1)
        )
    return floating(input)


def glu(input: Spec, dim: Dim = -1) -> Spec:
    position = sized_axis(dim, floating(input))
    if indivisible(input.shape[position], 2):
        raise ShapeError(f"needs an even size to halve at dim {dim}, got {input}")
    return input.with_size(position, evenly_divided(input.shape[position], 2))


def implied_dim(ndim: int) -> int:
    """The dim along which PyTorch takes a softmax that is given none."""
    return 0 if ndim in (0, 1, 3) else 1


def softmax(input: Spec, dim: Dim | None = None, dtype: DType | None = None) -> Spec:
    return totals.softmax(input, implied_dim(input.ndim) if dim is None else dim, dtype)


def gumbel_softmax(logits: Spec, dim: Dim = -1) -> Spec:
    return totals.softmax(logits, dim)


def dropout1d(input: Spec) -> Spec:
    require_rank(input, 2, 3)
    return floating(input)


def dropout2d(input: Spec) -> Spec:
    require_rank(input, 3, 4)
    return floating(input)


def dropout3d(input: Spec) -> Spec:
    require_rank(input, 4, 5)
    return floating(input)


def feature_alpha_dropout(input: Spec, training: bool = False) -> Spec:
    if input.ndim < 2 and training:
        raise RankError(f"needs input of shape (N, C, ...), got {input}")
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
class SELU(_Floating): ...


@layer
class CELU(_Floating): ...


@layer
class Mish(_Floating): ...


@layer
class RReLU(_Floating): ...


@layer
class Hardshrink(_Floating): ...


@layer
class Softshrink(_Floating): ...


@layer
class Threshold(Hardtanh): ...


@layer
class Softsign:
    def forward(self, input: Spec) -> Spec:
        return promoted(input)


@layer
class Tanhshrink(Softsign): ...


@layer
class PReLU:
    dtype: DType = dtypes.float32
    num_parameters: Dim = 1

    def __post_init__(self) -> None:
        require_real_parameter_dtype(self.dtype)
        require_at_least(0, num_parameters=self.num_parameters)

    def forward(self, input: Spec) -> Spec:
        return prelu(input, Spec(self.dtype, (self.num_parameters,)))


@layer
class GLU:
    dim: Dim = -1

    def forward(self, input: Spec) -> Spec:
        return glu(input, self.dim)


@layer
class Dropout(_Floating): ...


@layer
class AlphaDropout(_Floating): ...


@layer
class FeatureAlphaDropout(_Floating): ...


@layer
class Dropout1d:
    def forward(self, input: Spec) -> Spec:
        return dropout1d(input)


@layer
class Dropout2d:
    def forward(self, input: Spec) -> Spec:
        return dropout2d(input)


@layer
class Dropout3d:
    def forward(self, input: Spec) -> Spec:
        return dropout3d(input)


@layer
class Sigmoid:
    def forward(self, input: Spec) -> Spec:
        return input.with_dtype(promotion.float_promoted(input.dtype))


@layer
class Tanh(Sigmoid): ...


@layer
class Softmax:
    dim: Dim | None = None

    def forward(self, input: Spec) -> Spec:
        return softmax(input, self.dim)


@layer
class LogSoftmax(Softmax): ...


@layer
class Softmin(Softmax): ...


@layer
class Softmax2d:
    def forward(self, input: Spec) -> Spec:
        require_rank(input, 3, 4)
        return floating(input)
