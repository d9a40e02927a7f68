"""The layers of einops, as modules of ours. Building one needs einops.

It is imported by name: a checker would follow an `import` to einops, and from there to every
framework that is installed.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Generic

from typedtensor._backend.devices import DeviceLike
from typedtensor._extras import require
from typedtensor._ops.linalg.einsum import einsum
from typedtensor._rules import einops as rules
from typedtensor._rules.dtypes import DType
from typedtensor._tensor.inference import infer
from typedtensor._tensor.tensor import Tensor
from typedtensor._typing import D, Options
from typedtensor.nn import init
from typedtensor.nn._layers.building import blank, check_options
from typedtensor.nn._module import Module
from typedtensor.nn._parameter import Parameter

__all__ = ["EinMix", "Rearrange", "Reduce"]


class _Patterned(Module):
    def __init__(self, pattern: str, reduction: str, axes_lengths: dict[str, int]) -> None:
        require("einops", "einops")
        self.pattern, self.reduction, self.axes_lengths = pattern, reduction, axes_lengths

    def _applied_to(self, input: Tensor) -> Tensor:
        reduce: Callable[..., Tensor] = import_module("einops").reduce
        infer(rules.reduce, input, self.pattern, self.reduction, tuple(self.axes_lengths.items()))
        return reduce(input, self.pattern, self.reduction, **self.axes_lengths)

    def extra_repr(self) -> str:
        reduction = [] if self.reduction == "rearrange" else [repr(self.reduction)]
        lengths = [f"{name}={length}" for name, length in self.axes_lengths.items()]
        return ", ".join([repr(self.pattern), *reduction, *lengths])


class Rearrange(_Patterned, Generic[Options]):
    """`einops.rearrange` as a layer: `Rearrange("b c (h p) -> b h (p c)", p=4)`."""

    def __init__(self, pattern: str, **axes_lengths: int) -> None:
        check_options(rules.Rearrange, pattern=pattern, axes_lengths=tuple(axes_lengths.items()))
        super().__init__(pattern, "rearrange", axes_lengths)

    def forward(self, input: Tensor[D]) -> Tensor[D]:
        """Rearrange the input."""
        return self._applied_to(input)


class Reduce(_Patterned, Generic[Options]):
    """`einops.reduce` as a layer: `Reduce("b c h w -> b c", "mean")`."""

    def __init__(self, pattern: str, reduction: str, **axes_lengths: int) -> None:
        lengths = tuple(axes_lengths.items())
        check_options(rules.Reduce, pattern=pattern, reduction=reduction, axes_lengths=lengths)
        super().__init__(pattern, reduction, axes_lengths)

    def forward(self, input: Tensor) -> Tensor:
        """Reduce the input."""
        return self._applied_to(input)


class EinMix(Module, Generic[D, Options]):
    """A linear layer that is written as a pattern, and whose weight is over the axes named.

    `EinMix("b t c -> b t d", weight_shape="c d", bias_shape="d", c=8, d=16)` is `Linear(8, 16)`.
    """

    _shown = ("pattern", "weight_shape", "bias_shape", "axes_lengths")

    def __init__(
        self,
        pattern: str,
        weight_shape: str,
        bias_shape: str | None = None,
        *,
        device: DeviceLike = None,
        dtype: D | None = None,
        **axes_lengths: int,
    ) -> None:
        require("einops", "einops")
        plans = import_module("typedtensor.nn._layers.einops_plan")
        plan = plans.Plan(pattern, weight_shape, bias_shape, **axes_lengths)
        self.pattern, self.weight_shape, self.bias_shape = pattern, weight_shape, bias_shape
        self.axes_lengths, self.einsum_pattern = axes_lengths, plan.einsum_pattern
        drawn = partial(_drawn, device=device, dtype=dtype)
        self.weight = drawn(*plan.weight)
        self.bias = None if plan.bias is None else drawn(*plan.bias)
        self.pre_rearrange = Rearrange(plan.before, **plan.lengths) if plan.before else None
        self.post_rearrange = Rearrange(plan.after) if plan.after else None

    def forward(self, input: Tensor[D]) -> Tensor[D]:
        """Split the input's grouped axes, mix them, and group those of the result."""
        lengths = tuple(self.axes_lengths.items())
        infer(rules.mix, input, self.weight, self.pattern, lengths)
        split: Tensor = input if self.pre_rearrange is None else self.pre_rearrange(input)
        mixed: Tensor = einsum(self.einsum_pattern, split, self.weight)
        if self.bias is not None:
            mixed = mixed + self.bias
        return mixed if self.post_rearrange is None else self.post_rearrange(mixed)


def _drawn(
    shape: tuple[int, ...], bound: float, device: DeviceLike, dtype: DType | None
) -> Parameter:
    parameter: Parameter = blank(shape, device, dtype)
    init.uniform_(parameter, -bound, bound)
    return parameter
