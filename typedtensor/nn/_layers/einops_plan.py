"""What einops makes of the patterns of an `EinMix`."""

from collections.abc import Sequence
from typing import Any

from einops.layers._einmix import _EinmixMixin


class Plan(_EinmixMixin):
    """Notes the layers and parameters that einops asks a framework to make."""

    def _create_rearrange_layers(
        self,
        pre_reshape_pattern: str | None,
        pre_reshape_lengths: dict[Any, Any] | None,
        post_reshape_pattern: str | None,
        post_reshape_lengths: dict[Any, Any] | None,
    ) -> None:
        self.before, self.after = pre_reshape_pattern, post_reshape_pattern
        self.lengths: dict[str, int] = pre_reshape_lengths or {}

    def _create_parameters(
        self,
        weight_shape: Sequence[int],
        weight_bound: float,
        bias_shape: Sequence[int] | None,
        bias_bound: float,
    ) -> None:
        self.weight = tuple(weight_shape), weight_bound
        self.bias = None if bias_shape is None else (tuple(bias_shape), bias_bound)
