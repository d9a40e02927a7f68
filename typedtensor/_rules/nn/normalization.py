"""Rules for normalization."""

from typing import ClassVar

from typedtensor._rules import dtypes
from typedtensor._rules.dtypes import DType
from typedtensor._rules.errors import RankError, ShapeError
from typedtensor._rules.layers import layer
from typedtensor._rules.nn.common import misplaced, require_real_parameter_dtype
from typedtensor._rules.sizes.dims import Dim, differ, indivisible, product, show_shape
from typedtensor._rules.spec import (
    DimOrDims,
    Spec,
    as_dims,
    axes,
    axis,
    broadcast,
    require_at_least,
    require_floating,
    require_inexact,
    require_rank,
    require_same_dtype,
    require_shape,
    shapes_differ,
)


def _require_per_channel(input: Spec, option: str, **vectors: Spec | None) -> None:
    require_same_dtype(input=input, **vectors)
    require_floating(input.dtype)
    if input.ndim < 2:
        raise RankError(f"needs input of shape (N, C, ...), got {input}")
    channels = input.shape[1]
    for name, vector in vectors.items():
        if vector is not None and vector.ndim == 1 and differ(vector.shape[0], channels):
            raise ShapeError(
                f"has {option}={vector.shape[0]}, but input {input} needs {option}={channels}"
                + misplaced(input, vector.shape[0], 1)
            )
        require_shape(vector, (channels,), name)


def batch_norm(
    input: Spec,
    running_mean: Spec | None,
    running_var: Spec | None,
    weight: Spec | None = None,
    bias: Spec | None = None,
    training: bool = False,
) -> Spec:
    _require_per_channel(
        input,
        "num_features",
        weight=weight,
        bias=bias,
        running_mean=running_mean,
        running_var=running_var,
    )
    if product(input.with_size(1, 1).shape) == 1 and training:
        raise ShapeError(
            f"needs more than one value for each channel to train, got input {input}; "
            "use a larger batch (drop_last=True), or call .eval()"
        )
    return input


@layer
class BatchNorm1d:
    ranks: ClassVar[tuple[int, ...]] = (2, 3)

    dtype: DType = dtypes.float32
    num_features: Dim
    affine: bool = True
    track_running_stats: bool = True

    def __post_init__(self) -> None:
        require_real_parameter_dtype(self.dtype)
        require_at_least(0, num_features=self.num_features)

    def forward(self, input: Spec) -> Spec:
        require_rank(input, *self.ranks)
        vector = Spec(self.dtype, (self.num_features,))
        running = vector if self.track_running_stats else None
        weight = vector if self.affine else None
        return batch_norm(input, running, running, weight, training=running is None)


@layer
class BatchNorm2d(BatchNorm1d):
    ranks = (4,)


@layer
class BatchNorm3d(BatchNorm1d):
    ranks = (5,)


@layer
class SyncBatchNorm(BatchNorm1d):
    def forward(self, input: Spec) -> Spec:
        # One value for each channel may be enough, as the other ranks have more.
        vector = Spec(self.dtype, (self.num_features,))
        running = vector if self.track_running_stats else None
        return batch_norm(input, running, running, vector if self.affine else None)


def instance_norm(
    input: Spec,
    running_mean: Spec | None = None,
    running_var: Spec | None = None,
    weight: Spec | None = None,
    bias: Spec | None = None,
    use_input_stats: bool = True,
) -> Spec:
    batch_norm(input, running_mean, running_var, weight, bias)
    if product(input.shape[2:]) == 1 and use_input_stats:
        raise ShapeError(f"needs more than one value in each channel of a sample, got {input}")
    return input


@layer
class InstanceNorm1d:
    ranks: ClassVar[tuple[int, ...]] = (2, 3)

    dtype: DType = dtypes.float32
    num_features: Dim
    affine: bool = False
    track_running_stats: bool = False

    def __post_init__(self) -> None:
        require_real_parameter_dtype(self.dtype)
        require_at_least(0, num_features=self.num_features)

    def forward(self, input: Spec) -> Spec:
        require_rank(input, *self.ranks)
        batch = input.with_shape((1, *input.shape)) if input.ndim == self.ranks[0] else input
        vector = Spec(self.dtype, (self.num_features,))
        running = vector if self.track_running_stats else None
        weight = vector if self.affine else None
        instance_norm(batch, running, running, weight, use_input_stats=running is None)
        return input


@layer
class InstanceNorm2d(InstanceNorm1d):
    ranks = (3, 4)


@layer
class InstanceNorm3d(InstanceNorm1d):
    ranks = (4, 5)


def local_response_norm(input: Spec, size: Dim) -> Spec:
    require_floating(input.dtype)
    require_at_least(1, size=size)
    if input.ndim < 3:
        raise RankError(f"needs input of shape (N, C, L, ...), got {input}")
    return input


@layer
class LocalResponseNorm:
    size: Dim

    def __post_init__(self) -> None:
        require_at_least(1, size=self.size)

    def forward(self, input: Spec) -> Spec:
        return local_response_norm(input, self.size)


def _require_groups(num_groups: Dim, channels: Dim) -> None:
    require_at_least(1, num_groups=num_groups)
    if indivisible(channels, num_groups):
        raise ShapeError(f"needs channels that divide into {num_groups} groups, got {channels}")


def group_norm(
    input: Spec, num_groups: Dim, weight: Spec | None = None, bias: Spec | None = None
) -> Spec:
    _require_per_channel(input, "num_channels", weight=weight, bias=bias)
    _require_groups(num_groups, input.shape[1])
    return input


@layer
class GroupNorm:
    dtype: DType = dtypes.float32
    num_channels: Dim
    num_groups: Dim
    affine: bool = True

    def __post_init__(self) -> None:
        require_real_parameter_dtype(self.dtype)
        require_at_least(0, num_channels=self.num_channels)
        _require_groups(self.num_groups, self.num_channels)

    def forward(self, input: Spec) -> Spec:
        weight = Spec(self.dtype, (self.num_channels,)) if self.affine else None
        return group_norm(input, self.num_groups, weight)


def blend_(input: Spec, fresh: Spec) -> Spec:
    require_shape(fresh, input.shape, "a statistic")
    return input


def layer_norm(
    input: Spec, normalized_shape: DimOrDims, weight: Spec | None = None, bias: Spec | None = None
) -> Spec:
    require_same_dtype(input=input, weight=weight, bias=bias)
    require_floating(input.dtype)
    if not (shape := as_dims(normalized_shape)):
        raise ShapeError("needs a normalized_shape of at least one dim")
    if shapes_differ(input.shape[-len(shape) :], shape):
        raise ShapeError(
            f"has normalized_shape={show_shape(shape)}, but input {input} does not end with that"
            + (misplaced(input, shape[0], -1) if len(shape) == 1 else "")
        )
    require_shape(weight, shape, "a weight")
    require_shape(bias, shape, "a bias")
    return input


def rms_norm(input: Spec, normalized_shape: DimOrDims, weight: Spec | None = None) -> Spec:
    return layer_norm(input, normalized_shape, weight)


@layer
class LayerNorm:
    dtype: DType = dtypes.float32
    normalized_shape: DimOrDims
    elementwise_affine: bool = True

    def __post_init__(self) -> None:
        require_real_parameter_dtype(self.dtype)
        require_at_least(0, normalized_shape=self.normalized_shape)

    def forward(self, input: Spec) -> Spec:
        shape = as_dims(self.normalized_shape)
        return layer_norm(
            input, shape, Spec(self.dtype, shape) if self.elementwise_affine else None
        )


@layer
class RMSNorm(LayerNorm): ...


def normalize(input: Spec, dim: DimOrDims = 1) -> Spec:
    require_inexact(input.dtype)
    axes(dim, input)
    return input


def cosine_similarity(x1: Spec, x2: Spec, dim: Dim = 1) -> Spec:
    require_same_dtype(x1=x1, x2=x2)
    require_floating(x1.dtype)
    both = x1.with_shape(broadcast(x1.shape, x2.shape))
    position = axis(dim, both)
    return both.with_shape(both.shape[:position] + both.shape[position + 1 :])
