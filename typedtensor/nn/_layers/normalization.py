"""Normalization layers.

An option can leave out a layer's weight or its running statistics. Their types end in `| Any`, so
that code which knows that they are there need not check for None.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar, Generic

from typedtensor._backend.devices import DeviceLike
from typedtensor._ops.creation.constructors import empty
from typedtensor._rules import dtypes
from typedtensor._rules.dtypes import Int64, float32
from typedtensor._rules.nn import normalization as rules
from typedtensor._rules.spec import require_rank
from typedtensor._tensor.inference import infer
from typedtensor._tensor.tensor import Tensor
from typedtensor._typing import Chosen, D, Options, S, Shape
from typedtensor.nn import functional as F
from typedtensor.nn._layers.building import Width, blank, check_options, fill
from typedtensor.nn._module import Module
from typedtensor.nn._parameter import Buffer, Parameter


class ChannelNorm(Module, Generic[D, Width]):
    """What batch and instance norms share: a scale, a shift and running statistics by channel."""

    weight: Parameter[D, Shape[Width]] | Any
    bias: Parameter[D, Shape[Width]] | None
    running_mean: Buffer[D, Shape[Width]] | Any
    running_var: Buffer[D, Shape[Width]] | Any
    num_batches_tracked: Buffer[Int64, Shape[()]] | Any

    _rule: ClassVar[type[rules.BatchNorm1d | rules.InstanceNorm1d]]
    _shown = ("num_features", "eps", "momentum", "affine", "track_running_stats")
    _optional_state = ("num_batches_tracked",)  # many published weights are older than it
    _buffer_names = dict.fromkeys(("running_mean", "running_var", "num_batches_tracked"), True)

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        device: DeviceLike = None,
        dtype: D | None = None,
        *,
        bias: bool = True,
    ) -> None:
        check_options(self._rule, dtype=dtype, num_features=num_features)
        self.num_features, self.eps, self.momentum = num_features, eps, momentum
        self.affine, self.track_running_stats = affine, track_running_stats
        self.weight = blank((num_features,), device, dtype) if affine else None
        self.bias = blank((num_features,), device, dtype) if affine and bias else None
        self.running_mean = self.running_var = self.num_batches_tracked = None
        if track_running_stats:
            self.running_mean = Buffer(empty(num_features, dtype=dtype, device=device))
            self.running_var = Buffer(empty(num_features, dtype=dtype, device=device))
            self.num_batches_tracked = Buffer(empty((), dtype=dtypes.int64, device=device))
        self.reset_parameters()

    def reset_running_stats(self) -> None:
        """Forget the batches seen so far."""
        if self.track_running_stats:
            fill(0, self.running_mean, self.num_batches_tracked)
            fill(1, self.running_var)

    def reset_parameters(self) -> None:
        """Go back to how the layer began."""
        self.reset_running_stats()
        if self.affine:
            fill(1, self.weight)
            fill(0, self.bias)

    def _check_input_dim(self, input: Tensor) -> None:
        """Refuse an input of a rank that this layer is not for."""
        if not isinstance(input, Tensor) or input._array.ndim not in self._rule.ranks:
            infer(require_rank, input, *self._rule.ranks)


class BatchNorm(ChannelNorm[D, Width]):
    """A batch norm of any rank."""

    def forward(self, input: Tensor[D, S]) -> Tensor[D, S]:
        """Normalize by the batch's statistics in training, and by the running ones otherwise."""
        self._check_input_dim(input)
        mean, variance = self.running_mean, self.running_var
        if not self.training:
            has_none, weight, bias = mean is None and variance is None, self.weight, self.bias
            return F.batch_norm(input, mean, variance, weight, bias, has_none, 0.0, self.eps)
        if not self.track_running_stats:
            return self._train_on(input, None, None, 0.0)
        seen, momentum = self.num_batches_tracked, self.momentum
        if momentum is None:
            momentum = 0.0 if seen is None else 1 / (seen.item() + 1)
        output = self._train_on(input, mean, variance, momentum)
        if seen is not None:
            seen.add_(1)
        return output

    def _train_on(
        self, input: Tensor[D, S], mean: Tensor | None, variance: Tensor | None, momentum: float
    ) -> Tensor[D, S]:
        return F.batch_norm(input, mean, variance, self.weight, self.bias, True, momentum, self.eps)


class BatchNorm1d(BatchNorm[D, Width], Generic[D, Width, Options]):
    """Standardize each channel of (N, C) or (N, C, L) over the batch, then scale and shift it.

    With `momentum=None` the running statistics are the plain average of all batches.
    """

    _rule = rules.BatchNorm1d


class BatchNorm2d(BatchNorm[D, Width], Generic[D, Width, Options]):
    """`BatchNorm1d` for images (N, C, H, W)."""

    _rule = rules.BatchNorm2d


class BatchNorm3d(BatchNorm[D, Width], Generic[D, Width, Options]):
    """`BatchNorm1d` for volumes (N, C, D, H, W)."""

    _rule = rules.BatchNorm3d


class _InstanceNorm(ChannelNorm[D, Width]):
    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = False,
        track_running_stats: bool = False,
        device: DeviceLike = None,
        dtype: D | None = None,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__(
            num_features, eps, momentum, affine, track_running_stats, device, dtype, bias=bias
        )

    def _get_no_batch_dim(self) -> int:
        """The rank of one sample."""
        return self._rule.ranks[0]

    def _handle_no_batch_input(self, input: Tensor[D]) -> Tensor[D]:
        """Normalize one sample."""
        return self._apply_instance_norm(input.unsqueeze(0)).squeeze(0)

    def _apply_instance_norm(self, input: Tensor[D]) -> Tensor[D]:
        """Normalize a batch."""
        vectors = self.running_mean, self.running_var, self.weight, self.bias
        use_input_stats = self.training or not self.track_running_stats
        return F.instance_norm(input, *vectors, use_input_stats, self.momentum or 0.0, self.eps)

    def forward(self, input: Tensor[D, S]) -> Tensor[D, S]:
        """Normalize by each sample's statistics, or in evaluation mode by any running ones."""
        self._check_input_dim(input)
        if input.ndim == self._get_no_batch_dim():
            return self._handle_no_batch_input(input)
        return self._apply_instance_norm(input)


class InstanceNorm1d(_InstanceNorm[D, Width], Generic[D, Width, Options]):
    """Standardize each channel of each sample of (N, C, L), or of one (C, L).

    By default it has no weight, bias or running statistics.
    """

    _rule = rules.InstanceNorm1d


class InstanceNorm2d(_InstanceNorm[D, Width], Generic[D, Width, Options]):
    """`InstanceNorm1d` for images (N, C, H, W), or one (C, H, W)."""

    _rule = rules.InstanceNorm2d


class InstanceNorm3d(_InstanceNorm[D, Width], Generic[D, Width, Options]):
    """`InstanceNorm1d` for volumes (N, C, D, H, W), or one (C, D, H, W)."""

    _rule = rules.InstanceNorm3d


class GroupNorm(Module, Generic[D, Width, Options]):
    """Standardize each sample's groups of channels, then scale and shift each channel."""

    weight: Parameter[D, Shape[Width]] | Any
    bias: Parameter[D, Shape[Width]] | None
    _shown = ("num_groups", "num_channels", "eps", "affine")

    def __init__(
        self: GroupNorm[Chosen, Any, Any],
        num_groups: int,
        num_channels: int,
        eps: float = 1e-5,
        affine: bool = True,
        device: DeviceLike = None,
        dtype: Chosen | None = float32,  # type: ignore[assignment]
        *,
        bias: bool = True,
    ) -> None:
        check_options(
            rules.GroupNorm, dtype=dtype, num_channels=num_channels, num_groups=num_groups
        )
        self.num_groups, self.num_channels = num_groups, num_channels
        self.eps, self.affine = eps, affine
        self.weight = blank((num_channels,), device, dtype) if affine else None
        self.bias = blank((num_channels,), device, dtype) if affine and bias else None
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Set the weight to 1 and the bias to 0."""
        fill(1, self.weight)
        fill(0, self.bias)

    def forward(self, input: Tensor[D, S]) -> Tensor[D, S]:
        """Normalize (N, num_channels, ...)."""
        return F.group_norm(input, self.num_groups, self.weight, self.bias, self.eps)


def _as_shape(sizes: int | Sequence[int]) -> tuple[int, ...]:
    return tuple(sizes) if isinstance(sizes, Sequence) else (sizes,)


class LayerNorm(Module, Generic[D, Options]):
    """Standardize over the last dims, whose sizes are given, then scale and shift."""

    weight: Parameter[D] | Any
    bias: Parameter[D] | None
    _shown = ("normalized_shape", "eps", "elementwise_affine")

    def __init__(
        self: LayerNorm[Chosen, Any],
        normalized_shape: int | Sequence[int],
        eps: float = 1e-5,
        elementwise_affine: bool = True,
        bias: bool = True,
        device: DeviceLike = None,
        dtype: Chosen | None = float32,  # type: ignore[assignment]
    ) -> None:
        check_options(rules.LayerNorm, dtype=dtype, normalized_shape=normalized_shape)
        shape = self.normalized_shape = _as_shape(normalized_shape)
        self.eps, self.elementwise_affine = eps, elementwise_affine
        self.weight = blank(shape, device, dtype) if elementwise_affine else None
        self.bias = blank(shape, device, dtype) if elementwise_affine and bias else None
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Set the weight to 1 and the bias to 0."""
        fill(1, self.weight)
        fill(0, self.bias)

    def forward(self, input: Tensor[D, S]) -> Tensor[D, S]:
        """Normalize (..., *normalized_shape)."""
        return F.layer_norm(input, self.normalized_shape, self.weight, self.bias, self.eps)


class RMSNorm(Module, Generic[D, Options]):
    """Divide by the root mean square over the last dims, whose sizes are given, then scale."""

    weight: Parameter[D] | Any
    _shown = ("normalized_shape", "eps", "elementwise_affine")

    def __init__(
        self: RMSNorm[Chosen, Any],
        normalized_shape: int | Sequence[int],
        eps: float | None = None,
        elementwise_affine: bool = True,
        device: DeviceLike = None,
        dtype: Chosen | None = float32,  # type: ignore[assignment]
    ) -> None:
        check_options(rules.RMSNorm, dtype=dtype, normalized_shape=normalized_shape)
        self.normalized_shape = _as_shape(normalized_shape)
        self.eps, self.elementwise_affine = eps, elementwise_affine
        self.weight = blank(self.normalized_shape, device, dtype) if elementwise_affine else None
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Set the weight to 1."""
        fill(1, self.weight)

    def forward(self, input: Tensor[D, S]) -> Tensor[D, S]:
        """Normalize (..., *normalized_shape)."""
        return F.rms_norm(input, self.normalized_shape, self.weight, self.eps)


class LocalResponseNorm(Module, Generic[Options]):
    """Divide by `(k + alpha * m) ** beta`, where m is the mean square of `size` nearby channels."""

    _shown = ("size", "alpha", "beta", "k")

    def __init__(self, size: int, alpha: float = 1e-4, beta: float = 0.75, k: float = 1.0) -> None:
        check_options(rules.LocalResponseNorm, size=size)
        self.size, self.alpha, self.beta, self.k = size, alpha, beta, k

    def forward(self, input: Tensor[D, S]) -> Tensor[D, S]:
        """Normalize (N, C, L, ...)."""
        return F.local_response_norm(input, self.size, self.alpha, self.beta, self.k)
