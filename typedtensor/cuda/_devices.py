"""Finding GPUs, waiting for them, and their memory."""

from typing import TypeAlias

from typedtensor._backend import devices, gpus
from typedtensor._rules.errors import DeviceError

# A GPU by name or by number. None is the current one.
Gpu: TypeAlias = devices.DeviceLike


def index_of(device: Gpu) -> int:
    """The number of a GPU, which must be available."""
    if device is None or isinstance(device, int):
        device = devices.device("cuda", device)
    index = devices.resolved(device).index
    if index is None:
        raise DeviceError(f"expected a CUDA device, got {device}")
    return index


def is_available() -> bool:
    """Whether CuPy, a driver and a GPU are all there. `tt.zeros(1, device="cuda")` says why not."""
    return device_count() > 0


def device_count() -> int:
    """The number of GPUs that can be used."""
    return gpus.count()


def is_initialized() -> bool:
    """Whether this process has used a GPU. Asking does not import CuPy."""
    return gpus.is_started()


def current_device() -> int:
    """The number of the GPU that plain "cuda" means in this thread."""
    return index_of(None)


def set_device(device: devices.device | str | int) -> None:
    """Choose the GPU that plain "cuda" means in this thread."""
    devices.default_gpu.index = index_of(device)
    gpus.runtime().switch_to(devices.default_gpu.index)


def get_device_name(device: Gpu = None) -> str:
    """A GPU's model, such as "NVIDIA H100"."""
    return gpus.runtime().name(index_of(device))


def synchronize(device: Gpu = None) -> None:
    """Wait until a GPU has finished its work. Only timing needs this: reading a value waits too."""
    gpus.runtime().synchronize(index_of(device))


def memory_allocated(device: Gpu = None) -> int:
    """The bytes that tensors, and any other CuPy arrays, hold on a GPU that tensors have used."""
    return gpus.runtime().memory_allocated(index_of(device)) if is_initialized() else 0


def memory_reserved(device: Gpu = None) -> int:
    """`memory_allocated` plus the bytes that are kept for reuse."""
    return gpus.runtime().memory_reserved(index_of(device)) if is_initialized() else 0


def empty_cache() -> None:
    """Give back what is kept for reuse: memory on each GPU in use, and page-locked host memory."""
    if is_initialized():
        gpus.runtime().empty_cache()
