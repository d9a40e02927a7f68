"""A strict stand-in for CuPy, which runs the CUDA backend's own code and kernels with no GPU."""

import sys
from contextlib import contextmanager
from types import ModuleType, SimpleNamespace
from unittest import mock

import cupy as installed
import cupyx.scipy.special as installed_special
import numpy as np
import scipy.special

from tests.cuda.standin import arrays, cublas, kernels, linalg
from tests.cuda.standin.machine import GPU_COUNT, Device, MemoryPool, machine
from typedtensor._backend import devices, gpus


def _creating(name):
    function = getattr(np, name)
    return lambda *args, **kwargs: arrays.call(
        getattr(installed, name), name, function, args, kwargs
    )


def _scattering(name):
    return SimpleNamespace(at=lambda array, key, values: arrays.scatter(array, key, values, name))


def _from_dlpack(source):
    kind, index = source.__dlpack_device__()
    if kind != 2:
        raise TypeError("CPU arrays cannot be directly imported to CuPy")
    capsule = source.__dlpack__(stream=1, max_version=(1, 0), copy=None)
    holder = type("Holder", (), {"__dlpack__": lambda *_, **__: capsule})
    return arrays.ndarray(np.from_dlpack(holder()), Device(index))


cupy = ModuleType("cupy")
vars(cupy).update(
    __version__=installed.__version__,
    _environment=installed._environment,  # NVRTC's loader asks for this
    ndarray=arrays.ndarray,
    empty=arrays.unset,
    zeros=_creating("zeros"),
    arange=_creating("arange"),
    asarray=arrays.uploaded,
    asnumpy=lambda array: array.get() if isinstance(array, arrays.ndarray) else np.asarray(array),
    from_dlpack=_from_dlpack,
    add=_scattering("add"),
    maximum=_scattering("maximum"),
    minimum=_scattering("minimum"),
    lib=SimpleNamespace(stride_tricks=SimpleNamespace(as_strided=arrays.as_strided)),
    get_default_memory_pool=MemoryPool,
    get_default_pinned_memory_pool=MemoryPool,
    RawKernel=kernels.RawKernel,
    RawModule=kernels.RawModule,
    cuda=SimpleNamespace(
        Device=Device,
        alloc_pinned_memory=bytearray,
        cublas=cublas,
        # As if another library used GPU 0. It stays current, so work that strays there is refused.
        driver=SimpleNamespace(ctxGetCurrent=lambda: 1),
        runtime=SimpleNamespace(
            **{
                name: value for name, value in vars(installed.cuda.runtime).items() if "_R_" in name
            },
            getDeviceCount=lambda: GPU_COUNT,
            getDeviceProperties=lambda index: {"name": b"Stand-in"},
        ),
    ),
)


def _special(name):
    """A function of cupyx.scipy.special. Most are ufuncs, whose loops are known."""
    theirs, scipys = getattr(installed_special, name), getattr(scipy.special, name)
    if isinstance(theirs, installed.ufunc):
        return lambda *inputs: arrays.call_ufunc(theirs, scipys, inputs)
    return lambda *args: arrays.call(theirs, name, scipys, args, {})


special = SimpleNamespace(
    **{name: _special(name) for name in dir(installed_special) if name in scipy.special.__all__}
)


@contextmanager
def in_place_of_cupy():
    """Give this process two GPUs for a while, and leave it as if it had never used one."""
    sys.modules.update({"cupy": cupy, "cupyx.scipy.special": special})
    sys.modules["cupyx.scipy.linalg"] = linalg
    for name, module in list(sys.modules.items()):
        if name.startswith("typedtensor.") and vars(module).get("cupy") is installed:
            module.cupy = cupy
    gpus.survey.cache_clear()
    machine.clear_tally()
    try:
        with mock.patch.object(gpus, "_runtime", None):
            yield machine
    finally:
        sys.modules.update({"cupy": installed, "cupyx.scipy.special": installed_special})
        del sys.modules["cupyx.scipy.linalg"]
        gpus.survey.cache_clear()
        devices.default_gpu.index, machine.backwards, machine.has_bad_index = 0, False, False
        if faults := sys.modules.get("typedtensor._backend.cuda.faults"):
            faults.ledgers.clear()
        Device(0).use()
