"""A model that is trained by every rank at once."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Final, Generic, Protocol

from typing_extensions import TypeVar

from typedtensor.distributed._replica import Replica
from typedtensor.nn._module import HasForward, Module

_Model_co = TypeVar("_Model_co", bound=Module, covariant=True, default=Any)
_Forward_co = TypeVar("_Forward_co", covariant=True)

_MEBIBYTE: Final = 1 << 20


class _Wraps(Protocol[_Forward_co]):
    @property
    def module(self) -> HasForward[_Forward_co]: ...


class DistributedDataParallel(Module, Generic[_Model_co]):
    """Keeps the ranks' copies of a model alike. It is called, and checked, as the model is.

    It starts each copy from rank 0's parameters. When a `backward` that reached the model returns,
    each `.grad` is the mean over the ranks. With `broadcast_buffers`, each buffer is rank 0's at
    both times. Messages hold about `bucket_cap_mb` MiB. Parameters that a rank did not use are
    always handled, whatever `find_unused_parameters` says.
    """

    def __init__(
        self,
        module: _Model_co,
        *,
        broadcast_buffers: bool = True,
        bucket_cap_mb: float = 25,
        find_unused_parameters: bool = False,
    ) -> None:
        super().__init__()
        if not isinstance(module, Module):
            raise TypeError(f"DistributedDataParallel needs a module, got {type(module).__name__}")
        if not bucket_cap_mb > 0:
            raise ValueError(f"bucket_cap_mb must be positive, got {bucket_cap_mb}")
        self.module: Final = module
        self.training = module.training
        self._replica = Replica(broadcast_buffers, bucket_cap_mb * _MEBIBYTE)
        self._replica.start(module)

    if TYPE_CHECKING:
        # A checker that finds the model here goes on to check a call of the model itself.
        @property
        def __call__(self) -> _Model_co: ...

        @property
        def forward(self: _Wraps[_Forward_co]) -> _Forward_co:
            """Call the model."""

    else:

        def forward(self, /, *args: Any, **kwargs: Any) -> Any:
            """Call the model."""
            self._replica.watch(self.module)  # this may be a copy of the wrapper
            return self.module(*args, **kwargs)

    @property
    def broadcast_buffers(self) -> bool:
        """Whether each exchange gives every rank the buffers of rank 0."""
        return self._replica.shares_buffers

    @broadcast_buffers.setter
    def broadcast_buffers(self, shares: bool) -> None:
        self._replica.shares_buffers = shares

    @property
    def require_backward_grad_sync(self) -> bool:
        """Whether `backward` averages gradients. `no_sync` turns this off for a block."""
        return self._replica.syncs

    @require_backward_grad_sync.setter
    def require_backward_grad_sync(self, syncs: bool) -> None:
        self._replica.syncs = syncs

    @contextlib.contextmanager
    def no_sync(self) -> Iterator[None]:
        """In this block, `backward` only accumulates. The next one outside it averages the sum."""
        outer, self._replica.syncs = self._replica.syncs, False
        try:
            yield
        finally:
            self._replica.syncs = outer
