"""Autocast, turned off. Turned on it would change dtypes, so use `mixed_precision` for that."""

from collections.abc import Callable
from typing import Any, Literal, Protocol, TypeVar, overload

from typedtensor._advice import NO_AUTOCAST
from typedtensor._advice.paths import add_longer_paths
from typedtensor._backend.precision import mixed_precision
from typedtensor._rules.dtypes import DType

__all__ = ["GradScaler", "autocast", "custom_bwd", "custom_fwd", "is_autocast_enabled"]

_Function = TypeVar("_Function", bound=Callable[..., Any])
_T = TypeVar("_T")


class _Steps(Protocol):
    def step(self) -> Any: ...


def _require_off(name: str, enabled: bool) -> None:
    if enabled:
        raise ValueError(f"{name} needs enabled=False; {NO_AUTOCAST}")


def autocast(
    device_type: str,
    dtype: DType | None = None,
    enabled: bool = True,
    cache_enabled: bool | None = None,
) -> mixed_precision:
    """With `enabled=False`, full precision for a block or a function. Otherwise an error."""
    _require_off("autocast", enabled)
    return mixed_precision(enabled=False)


def is_autocast_enabled(device_type: str = "cuda") -> Literal[False]:
    """Always False: no dtype changes, even under `mixed_precision`."""
    return False


@overload
def custom_fwd(
    fwd: None = None, *, device_type: str = "cuda", cast_inputs: DType | None = None
) -> Callable[[_Function], _Function]: ...
@overload
def custom_fwd(
    fwd: _Function, *, device_type: str = "cuda", cast_inputs: DType | None = None
) -> _Function: ...
def custom_fwd(
    fwd: object = None, *, device_type: str = "cuda", cast_inputs: DType | None = None
) -> object:
    """The method itself, as wherever autocast is off. A decorator, with or without brackets."""
    return custom_fwd if fwd is None else fwd


custom_bwd = custom_fwd


class GradScaler:
    """With `enabled=False`, a scaler that leaves all as it is. Otherwise an error."""

    def __init__(self, device: str = "cuda", *, enabled: bool = True) -> None:
        _require_off("GradScaler", enabled)

    def scale(self, outputs: _T) -> _T:
        """The loss itself."""
        return outputs

    def unscale_(self, optimizer: _Steps) -> None:
        """Leave the gradients as they are."""

    def step(self, optimizer: _Steps) -> Any:
        """Step the optimizer."""
        return optimizer.step()

    def update(self) -> None:
        """Leave the scale at 1."""

    def get_scale(self) -> float:
        """Always 1."""
        return 1.0

    def is_enabled(self) -> bool:
        """Always False."""
        return False

    def state_dict(self) -> dict[str, Any]:
        """An empty dict."""
        return {}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Leave the scale at 1, whatever it was when saved."""


add_longer_paths(__name__)
