"""Last layers that compute their own loss, for when there are very many classes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, Generic, NamedTuple, TypeVar

from typedtensor._backend.devices import DeviceLike, working_on
from typedtensor._ops.shape.joining import cat
from typedtensor._rules.dtypes import Int64, float32
from typedtensor._rules.nn import losses as rules
from typedtensor._tensor.inference import describe
from typedtensor._tensor.tensor import Tensor
from typedtensor._typing import Chosen, D, In, Options, Out, Shape
from typedtensor.nn import functional as F
from typedtensor.nn._layers.building import check_call, check_options
from typedtensor.nn._layers.containers import ModuleList, Sequential
from typedtensor.nn._layers.linear import Linear
from typedtensor.nn._layers.losses import _WeightedLoss
from typedtensor.nn._module import Module
from typedtensor.nn.functional._embedding import require_below
from typedtensor.nn.functional._losses.linear import LinearCrossEntropyOptions

_Batch = TypeVar("_Batch", bound=int)
_Output = TypeVar("_Output")
_Mean = TypeVar("_Mean")


class LinearCrossEntropyLoss(_WeightedLoss, Generic[D, In, Out, Options]):
    """A linear layer and the cross-entropy of its logits. See `F.linear_cross_entropy`."""

    linear: Linear[D, In, Any]
    _shown = ("num_classes", "out_features", "reduction")

    def __init__(
        self: LinearCrossEntropyLoss[Chosen, Any, Any, Any],
        in_features: int,
        num_classes: int,
        *,
        out_features: tuple[int, ...] = (),
        bias: bool = False,
        device: DeviceLike = None,
        dtype: Chosen | None = float32,  # type: ignore[assignment]
        reduction: str = "mean",
        weight: Tensor | None = None,
        ignore_index: int | None = None,
        label_smoothing: float = 0.0,
        options: LinearCrossEntropyOptions | None = None,
    ) -> None:
        super().__init__(reduction=reduction)
        sizes = {"in_features": in_features, "num_classes": num_classes}
        check_options(rules.LinearCrossEntropyLoss, dtype=dtype, weight=describe(weight), **sizes)
        if not 0 <= label_smoothing <= 1:
            raise ValueError(f"label_smoothing must be from 0 to 1, got {label_smoothing}")
        self.num_classes, self.out_features, self.weight = num_classes, out_features, weight
        self.ignore_index, self.label_smoothing = ignore_index, label_smoothing
        self.options = options
        logits = num_classes * math.prod(out_features)
        self.linear = Linear(in_features, logits, bias, device, dtype)

    def forward(self, input: Tensor[D], target: Tensor) -> Tensor[D]:
        """Compare the logits of (N, in_features) with labels or with probabilities."""
        classes, bias = (self.num_classes, *self.out_features), self.linear.bias
        return F.linear_cross_entropy(
            input,
            self.linear.weight.unflatten(0, classes),
            target,
            linear_bias=None if bias is None else bias.reshape(classes),
            weight=self.weight,
            reduction=self.reduction,
            ignore_index=self.ignore_index,
            label_smoothing=self.label_smoothing,
            options=self.options,
        )


class OutputLoss(NamedTuple, Generic[_Output, _Mean]):
    """The log-probability of each label, and the negated mean of those."""

    output: _Output
    loss: _Mean


class AdaptiveLogSoftmaxWithLoss(Module, Generic[D, In, Out]):
    """A softmax that spends little on rare classes. Number the classes from the commonest.

    Those below the first of `cutoffs` are scored directly. Each later range is a cluster, which is
    scored as one class, and within itself through features `div_value` times fewer than the last.
    """

    head: Linear[D, In, Any]
    tail: ModuleList

    def __init__(
        self: AdaptiveLogSoftmaxWithLoss[Chosen, Any, Any],
        in_features: int,
        n_classes: int,
        cutoffs: Sequence[int],
        div_value: float = 4.0,
        head_bias: bool = False,
        device: DeviceLike = None,
        dtype: Chosen | None = float32,  # type: ignore[assignment]
    ) -> None:
        sizes = {"in_features": in_features, "n_classes": n_classes}
        check_options(rules.AdaptiveLogSoftmaxWithLoss, dtype=dtype, **sizes)
        bounds = [*map(int, cutoffs), n_classes]
        is_rising = all(low < high for low, high in pairwise([0, *bounds]))
        if len(bounds) == 1 or not is_rising or bounds[:-1] != list(cutoffs):
            raise ValueError(
                "AdaptiveLogSoftmaxWithLoss needs cutoffs that are rising integers "
                f"from 1 to {n_classes - 1}, got {cutoffs}"
            )
        self.in_features, self.n_classes, self.cutoffs = in_features, n_classes, bounds
        self.div_value, self.head_bias = div_value, head_bias
        self.shortlist_size, self.n_clusters = bounds[0], len(bounds) - 1
        self.head_size = self.shortlist_size + self.n_clusters
        self.head = Linear(in_features, self.head_size, head_bias, device, dtype)
        self.tail = ModuleList()
        for depth, (low, high) in enumerate(pairwise(bounds), 1):
            width = int(in_features // div_value**depth)
            narrowing = Linear(in_features, width, False, device, dtype)
            self.tail.append(Sequential(narrowing, Linear(width, high - low, False, device, dtype)))

    def reset_parameters(self) -> None:
        """Draw every weight afresh."""
        for module in self.modules():
            if isinstance(module, Linear):
                module.reset_parameters()

    def forward(self, input_: Tensor[D], target_: Tensor) -> OutputLoss[Tensor[D], Tensor[D]]:
        """Score labels (N,) given (N, in_features). A cluster is run only for its own samples."""
        check_call(self, rules.AdaptiveLogSoftmaxWithLoss, self.head.weight, input_, target_)
        with working_on(target_.device):
            require_below(self.n_classes, target_, "labels")
        rows, labels = input_ if input_.ndim == 2 else input_.unsqueeze(0), target_.flatten()
        in_head, losses = labels, rows.new_zeros(labels.shape)
        for cluster, (low, high) in enumerate(pairwise(self.cutoffs)):
            is_inside = (labels >= low) & (labels < high)
            if is_inside.any():  # a cluster that no label is in gets no gradient
                (chosen,) = is_inside.nonzero(as_tuple=True)
                logits = self.tail[cluster](rows[chosen])
                own = F.cross_entropy(logits, labels[chosen] - low, reduction="none")
                losses = losses.index_add(0, chosen, own)
                in_head = in_head.masked_fill(is_inside, self.shortlist_size + cluster)
        losses = losses + F.cross_entropy(self.head(rows), in_head, reduction="none")
        return OutputLoss(-losses.reshape(target_.shape), losses.mean())

    def log_prob(self, input: Tensor[D, Shape[_Batch, In]]) -> Tensor[D, Shape[_Batch, Out]]:
        """The log-probability of every class."""
        common, clusters = self.head(input).log_softmax(1).tensor_split([self.shortlist_size], 1)
        pairs = zip(self.tail, clusters.split(1, 1), strict=True)
        return cat([common, *(tail(input).log_softmax(1) + share for tail, share in pairs)], 1)

    def predict(self, input: Tensor[D, Shape[_Batch, In]]) -> Tensor[Int64, Shape[_Batch]]:
        """The likeliest class. The clusters are run only where one of them leads."""
        best = self.head(input).argmax(1)
        is_rare = best >= self.shortlist_size
        if is_rare.any():
            best[is_rare] = self.log_prob(input[is_rare]).argmax(1)
        return best
