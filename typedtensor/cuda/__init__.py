"""NVIDIA GPUs, through CuPy: `device = "cuda" if tt.cuda.is_available() else "cpu"`."""

from typing import TYPE_CHECKING

from typedtensor._advice import missing_name
from typedtensor._advice.paths import add_longer_paths
from typedtensor.cuda._devices import (
    current_device,
    device_count,
    empty_cache,
    get_device_name,
    is_available,
    is_initialized,
    memory_allocated,
    memory_reserved,
    set_device,
    synchronize,
)
from typedtensor.cuda._random import (
    get_rng_state,
    get_rng_state_all,
    manual_seed,
    manual_seed_all,
    set_rng_state,
    set_rng_state_all,
)

__all__ = [
    "current_device",
    "device_count",
    "empty_cache",
    "get_device_name",
    "get_rng_state",
    "get_rng_state_all",
    "is_available",
    "is_initialized",
    "manual_seed",
    "manual_seed_all",
    "memory_allocated",
    "memory_reserved",
    "set_device",
    "set_rng_state",
    "set_rng_state_all",
    "synchronize",
]

if TYPE_CHECKING:
    from typedtensor.cuda import amp as amp

    _initialized: bool
else:

    def __getattr__(name: str) -> object:
        # Reversible layers, which many models copy, read this private flag of PyTorch's.
        return is_initialized() if name == "_initialized" else missing_name(__name__, name)


add_longer_paths(__name__)
