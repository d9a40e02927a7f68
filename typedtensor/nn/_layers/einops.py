"""The layers of einops, as modules of ours. Building one needs einops."""

from __future__ import annotations

from typing import Generic

from typedtensor._extras import require
from typedtensor._rules import einops as rules
from typedtensor._tensor.inference import infer
from typedtensor._tensor.tensor import Tensor
from typedtensor._typing import D, Options
from typedtensor.nn._layers.building import check_options
from typedtensor.nn._module import Module

__all__ = ["Rearrange", "Reduce"]


class _Patterned(Module):
    def __init__(self, pattern: str, reduction: str, axes_lengths: dict[str, int]) -> None:
        require("einops", "einops")
        self.pattern, self.reduction, self.axes_lengths = pattern, reduction, axes_lengths

    def _applied_to(self, input: Tensor) -> Tensor:
        from einops import reduce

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
