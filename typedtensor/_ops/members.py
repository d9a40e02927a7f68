"""The members of Tensor that are more than an op under a name."""

from __future__ import annotations

from typing import Any

import numpy as np

from typedtensor._backend import devices
from typedtensor._ops.conversion import readout
from typedtensor._ops.creation.sizes_or_data import from_sizes_or_data
from typedtensor._ops.pointwise import comparison, number_parts, special
from typedtensor._ops.shape import views
from typedtensor._rules.dtypes import Bool
from typedtensor._tensor.base import Number, Real, Tensor
from typedtensor._typing import D, S

_COMPARABLE: Any = (Tensor, int, float, complex, np.generic, np.ndarray)


class Members:
    """Tensor has all of these. Each takes the place of any op that is offered under its name."""

    __slots__ = ()

    __array__ = readout.as_array
    __dlpack_device__ = readout.dlpack_device
    __index__ = readout.as_index
    __hash__ = object.__hash__

    def __eq__(self: Tensor, other: object) -> Tensor[Bool]:  # type: ignore[misc, override]
        return comparison.eq(self, other) if isinstance(other, _COMPARABLE) else NotImplemented

    def __ne__(self: Tensor, other: object) -> Tensor[Bool]:  # type: ignore[misc, override]
        return comparison.ne(self, other) if isinstance(other, _COMPARABLE) else NotImplemented

    def new(self: Tensor[D], *args: object, device: devices.DeviceLike = None) -> Tensor[D]:  # type: ignore[misc]
        """A tensor of this dtype: with elements not set, given sizes, or else with the data."""
        return from_sizes_or_data(args, self._dtype, devices.given_or(device, self._array))

    def where(self: Tensor, condition: Tensor, other: Tensor | Number) -> Tensor:  # type: ignore[misc]
        """This tensor's elements where `condition` holds, and those of `other` elsewhere."""
        return comparison.where(condition, self, other)

    def polygamma(self: Tensor[Any, S], n: int) -> Tensor[Any, S]:  # type: ignore[misc]
        """The nth derivative of `digamma`."""
        return special.polygamma(n, self)

    @property
    def T(self: Tensor[D]) -> Tensor[D]:  # type: ignore[misc]  # noqa: N802
        """A view with the dims in reverse order."""
        return views.T(self)

    @property
    def mT(self: Tensor[D]) -> Tensor[D]:  # type: ignore[misc]  # noqa: N802
        """A view with the last two dims swapped."""
        return views.mT(self)

    @property
    def H(self: Tensor[D]) -> Tensor[D]:  # type: ignore[misc]  # noqa: N802
        """The conjugate transpose of a matrix."""
        return views.H(self)

    @property
    def mH(self: Tensor[D]) -> Tensor[D]:  # type: ignore[misc]  # noqa: N802
        """The conjugate of `mT`."""
        return views.mH(self)

    @property
    def real(self: Tensor[Any, S]) -> Tensor[Any, S]:  # type: ignore[misc]
        """A view of the real parts."""
        return number_parts.real(self)

    @real.setter
    def real(self: Tensor, value: Tensor | Real) -> None:  # type: ignore[misc]
        number_parts.real(self)[...] = value

    @property
    def imag(self: Tensor[Any, S]) -> Tensor[Any, S]:  # type: ignore[misc]
        """A view of the imaginary parts."""
        return number_parts.imag(self)

    @imag.setter
    def imag(self: Tensor, value: Tensor | Real) -> None:  # type: ignore[misc]
        number_parts.imag(self)[...] = value
