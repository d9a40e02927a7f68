"""What this installation runs on, and how much of the machine it uses."""

import operator
import os
import platform
import sys
from typing import Literal

import numpy as np

from typedtensor._backend import cpu, devices, gpus
from typedtensor._backend.cpu import extension, resources
from typedtensor._backend.precision import mixed_precision
from typedtensor._rules.dtypes import Float32, float32
from typedtensor._tensor import default_device

__all__ = [
    "get_default_device",
    "get_default_dtype",
    "get_float32_matmul_precision",
    "get_num_threads",
    "mixed_precision",
    "set_float32_matmul_precision",
    "set_num_threads",
    "show_config",
]

_threads_without_kernels: int | None = None
_matmul_precision: Literal["highest", "high", "medium"] = "highest"


def get_default_dtype() -> Float32:
    """The dtype of Python's floats in a tensor, which is always Float32."""
    return float32


def get_default_device() -> devices.device:
    """Where a tensor is made unless `device=` is given, which a `with device` block changes."""
    return default_device.current()


def set_float32_matmul_precision(precision: Literal["highest", "high", "medium"]) -> None:
    """Permit Float32 products to round. They do so only under `mixed_precision`."""
    global _matmul_precision
    if precision not in ("highest", "high", "medium"):
        raise ValueError(f'expected "highest", "high" or "medium", got {precision!r}')
    _matmul_precision = precision


def get_float32_matmul_precision() -> Literal["highest", "high", "medium"]:
    """What `set_float32_matmul_precision` last permitted."""
    return _matmul_precision


def get_num_threads() -> int:
    """How many threads an op on the CPU may use."""
    if cpu.IS_COMPILED:
        return extension.native.thread_count()
    return _threads_without_kernels or resources.default_thread_count()


def set_num_threads(count: int, /) -> None:
    """Set how many threads an op on the CPU may use, for the whole process.

    This also limits numpy's BLAS. The default is `OMP_NUM_THREADS`, or else the number of cores
    that CPU affinity and container quotas allow.
    """
    global _threads_without_kernels
    count = operator.index(count)
    if not 1 <= count <= resources.MOST_THREADS:
        raise ValueError(
            f"set_num_threads needs a count from 1 to {resources.MOST_THREADS}, got {count}"
        )
    resources.set_blas_threads(count)
    if cpu.IS_COMPILED:
        extension.native.set_thread_count(count)
    else:
        _threads_without_kernels = count


def show_config() -> None:
    """Print the versions, kernels, threads and GPUs in use."""
    survey = gpus.survey()
    facts = {
        "typedtensor": sys.modules["typedtensor"].__version__,
        "Python": f"{platform.python_version()} on {platform.system()} {platform.machine()}",
        "numpy": np.__version__,
        "CPU kernels": _cpu_kernels(),
        "CPU threads": get_num_threads(),
        "GPUs": survey.gpu_count or f"none: {survey.obstacle}",
    }
    for name, value in facts.items():
        print(f"{name:<12} {value}")


def _cpu_kernels() -> str:
    if cpu.IS_COMPILED:
        bfloat16 = "with" if extension.native.has_bfloat16_instructions() else "without"
        in_use = f"compiled, {extension.chosen()}, {bfloat16} bfloat16 instructions"
        return "; ".join(filter(None, [in_use, extension.complaint()]))
    if os.environ.get(extension.VARIABLE):
        return f"numpy only, as {extension.VARIABLE} asks"
    return f"numpy only: {extension.why_absent()}"
