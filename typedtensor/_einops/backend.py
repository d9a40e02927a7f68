"""The ops that einops asks of a tensor library."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from einops._backends import AbstractBackend

if TYPE_CHECKING:
    from typedtensor._tensor.tensor import Tensor


class Backend(AbstractBackend):
    """einops builds this when it first meets a kind of tensor that it does not know."""

    framework_name = "typedtensor"

    def __init__(self) -> None:
        from typedtensor import _api
        from typedtensor._tensor.observers import is_observed

        self._tt, self._is_observed = _api, is_observed

    def is_appropriate_type(self, tensor: object) -> bool:
        return isinstance(tensor, self._tt.Tensor)

    def is_float_type(self, x: Tensor) -> bool:
        return x.is_floating_point()

    def to_numpy(self, x: Tensor) -> Any:
        return x.detach().cpu().numpy()

    def shape(self, x: Tensor) -> Sequence[int]:
        # einops caches its plans by shape, and so would forget where export's sizes came from.
        # It takes a shape that cannot be hashed for a symbolic one, and plans afresh.
        return list(x.shape) if self._is_observed() else x.shape

    def transpose(self, x: Tensor, axes: Sequence[int]) -> Tensor:
        return x.permute(axes)

    def reduce(self, x: Tensor, operation: str, axes: Sequence[int]) -> Tensor:
        if operation != "prod":
            method = getattr(x, {"min": "amin", "max": "amax"}.get(operation, operation))
            result: Tensor = method(axes)
            return result
        for axis in sorted(axes, reverse=True):
            x = x.prod(axis)
        return x

    def add_axes(self, x: Tensor, n_axes: int, pos2len: Mapping[int, int]) -> Tensor:
        for position in sorted(pos2len):
            x = x.unsqueeze(position)
        return x.expand([pos2len.get(position, -1) for position in range(n_axes)])

    def stack_on_zeroth_dimension(self, tensors: list[Tensor]) -> Tensor:
        return self._tt.stack(tensors)

    def concat(self, tensors: Sequence[Tensor], axis: int) -> Tensor:
        return self._tt.cat(tensors, axis)

    def einsum(self, pattern: str, *x: Tensor) -> Tensor:
        return self._tt.einsum(pattern, *x)
