"""Batch norm over the batches of all the ranks of a job."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, Generic, TypeVar, overload

from typedtensor._backend import devices
from typedtensor._backend.arrays import Array
from typedtensor._ops.shape.joining import cat
from typedtensor._rules import conversion
from typedtensor._rules.errors import ShapeError
from typedtensor._rules.nn import normalization as rules
from typedtensor._tensor.dispatch import op
from typedtensor._tensor.inference import infer
from typedtensor._tensor.recording import record
from typedtensor._tensor.tensor import Tensor
from typedtensor._typing import D, Options, S
from typedtensor.nn._layers.building import Width
from typedtensor.nn._layers.normalization import BatchNorm
from typedtensor.nn._members import own_children
from typedtensor.nn._module import Module
from typedtensor.nn.functional._normalization import blend_, channels_rescaled, per_channel
from typedtensor.nn.functional._precision import rounded, wide

_Model = TypeVar("_Model", bound=Module)

# Sums a host vector over the ranks, in place. `distributed` sets it on joining a job of several.
add_up: Callable[[Array], None] | None = None


@op(conversion.unchanged)
def summed_over_ranks(input: Tensor) -> Tensor:
    """The sum of every rank's vector. Every rank's loss depends on it, so gradients sum too."""
    assert add_up is not None
    add_up(total := devices.moved(input._array, devices.CPU).copy())
    return record(devices.moved(total, input.device), (input, summed_over_ranks))


class SyncBatchNorm(BatchNorm[D, Width], Generic[D, Width, Options]):
    """A batch norm of (N, C, ...) that trains on the statistics of all the ranks' batches together.

    In training mode, every rank must call it, and run its backward pass. In evaluation mode, or
    with one rank, it is a plain batch norm. The only `process_group` is None, the whole job.
    """

    _rule = rules.SyncBatchNorm

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        process_group: None = None,
        device: devices.DeviceLike = None,
        dtype: D | None = None,
        *,
        bias: bool = True,
    ) -> None:
        if process_group is not None:
            raise ValueError("SyncBatchNorm spans every rank, so process_group must be None")
        super().__init__(
            num_features, eps, momentum, affine, track_running_stats, device, dtype, bias=bias
        )
        self.process_group = process_group

    def _check_input_dim(self, input: Tensor) -> None:
        """Refuse an input with no dim for channels."""
        infer(rules.batch_norm, input, None, None)

    def _train_on(
        self, input: Tensor[D, S], mean: Tensor | None, variance: Tensor | None, momentum: float
    ) -> Tensor[D, S]:
        if add_up is None:
            return super()._train_on(input, mean, variance, momentum)
        infer(rules.batch_norm, input, mean, variance, self.weight, self.bias)
        centered, shared_mean, shared_variance, count = _shared_statistics(wide(input))
        if mean is not None and variance is not None:
            blend_(mean, shared_mean.detach(), momentum, 1 - momentum)
            blend_(variance, shared_variance.detach(), momentum * count / (count - 1), 1 - momentum)
        output = channels_rescaled(centered, shared_variance, self.weight, self.bias, self.eps)
        return rounded(output, input)

    @overload
    @classmethod
    def convert_sync_batchnorm(
        cls, module: BatchNorm[Any, Any], process_group: None = None
    ) -> SyncBatchNorm[Any, Any, Any]: ...
    @overload
    @classmethod
    def convert_sync_batchnorm(cls, module: _Model, process_group: None = None) -> _Model: ...
    @classmethod
    def convert_sync_batchnorm(cls, module: Module, process_group: None = None) -> Module:
        """Replace each batch norm in a model by one of these, with the same tensors.

        The model is changed in place, and returned. If it is itself a batch norm, the new layer is.
        """
        converted = module
        if isinstance(module, BatchNorm):
            options = module.eps, module.momentum, module.affine, module.track_running_stats
            converted = SyncBatchNorm(module.num_features, *options, process_group)
            for name in ("weight", "bias", *BatchNorm._buffer_names, "training"):
                setattr(converted, name, getattr(module, name))
        for name, child in list(own_children(module)):
            converted.add_module(name, cls.convert_sync_batchnorm(child, process_group))
        return converted


def _shared_statistics(values: Tensor) -> tuple[Tensor, Tensor, Tensor, float]:
    """The values centred, and each channel's mean, biased variance and count over all the ranks."""
    others = (0, *range(2, values.ndim))
    own_count = values.new_full((1,), math.prod(values.shape[dim] for dim in others))
    totals = summed_over_ranks(cat([values.sum(others), own_count]))
    if (count := totals[-1].item()) < 2:
        raise ShapeError("needs more than one value for each channel, over all the ranks, to train")
    mean = totals[:-1] / count
    centered = values - per_channel(mean, values)
    return centered, mean, summed_over_ranks(centered.square().sum(others)) / count, count
