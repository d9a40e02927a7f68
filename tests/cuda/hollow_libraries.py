"""Hollow cuBLAS, cuSOLVER and cuFFT for the hollow driver. CuPy's Python around them is real."""

import sys
from collections import Counter
from types import ModuleType

import numpy as np
from cupy_backends.cuda import libs

work = Counter()


def _module(path, **members):
    module = sys.modules[path] = ModuleType(path)
    vars(module).update(members)
    return module


def _any_member(name):
    """Any constant, and any function, of a library that is not installed."""
    if name.startswith("_"):
        raise AttributeError(name)
    constants = {"CUBLAS_COMPUTE_32F": 68, "CUBLAS_COMPUTE_64F": 70}
    if "gemm" in name:
        return lambda *_: work.update(["products"])
    return constants.get(name, 0) if name.isupper() else lambda *_: 1


def install_bindings():
    """Before `import cupy`."""
    for name in ("cublas", "cusolver"):
        setattr(libs, name, _module(f"{libs.__name__}.{name}", __getattr__=_any_member))


def install_compiled_callers(cupy):
    """Replace the parts of CuPy that are linked to those libraries."""

    def qr_of_each(matrices, mode):
        factors = [cupy.linalg.qr(each, mode) for each in matrices]
        if mode == "r":
            return cupy.stack(factors)
        return tuple(map(cupy.stack, zip(*factors, strict=True)))

    def transformed(a, direction, value_type, norm, axis, overwrite_x, out_size=None, **_):
        shape, size = list(a.shape), out_size or a.shape[axis]
        shape[axis] = size // 2 + 1 if value_type == "R2C" else size
        real = a.real.dtype
        return cupy.zeros(shape, real if value_type == "C2R" else np.result_type(real, 1j))

    _module("cupyx.cusolver", check_availability=bool, _geqrf_orgqr_batched=qr_of_each)
    cupy.cuda.cufft = _module(
        "cupy.cuda.cufft",
        __getattr__=_any_member,
        get_current_plan=lambda: None,
        Plan1d=type("Plan1d", (), {}),
        PlanNd=type("PlanNd", (), {}),
    )
    cupy.fft.config.enable_nd_planning = False
    cupy.fft._fft._exec_fft = transformed
