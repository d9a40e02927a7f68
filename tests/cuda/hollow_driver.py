"""A hollow driver beneath the installed CuPy: its memory is the host's, and no kernel runs.

Values are therefore wrong. What is real is all that CuPy does before a launch: the arguments that
it takes, the dtypes and shapes that it gives, the code that it generates, and when it waits.
CuPy's modules take their addresses of the runtime's functions when they load, so `install` must
come before `import cupy`, in a process of its own.
"""

import ctypes
import mmap
import sys
import threading
from collections import Counter

from cupy_backends.cuda.api import driver, runtime

from tests.cuda import hollow_libraries

# "uploads" do not wait for the GPU. "downloads" and "waits" do.
traffic = Counter()
# What the GPU is given to do, other than uploads.
work = hollow_libraries.work
# Each (source, options) that CuPy would have compiled.
programs = set()

_C_TYPES = {"int": ctypes.c_int, "unsigned int": ctypes.c_uint, "PyObject *": ctypes.py_object}
_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_new_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, *[ctypes.c_void_p] * 3)(
    ("PyCapsule_New", ctypes.pythonapi)
)
_COMPUTE_CAPABILITY_MAJOR = 75  # as in driver_types.h
_blocks = {}


class _Thread(threading.local):
    gpu = 0
    has_context = False


_thread = _Thread()


def _set_device(index):
    _thread.gpu, _thread.has_context = index, True


def _replace(module, name, function):
    """Replace a Cython function for Python's callers, and for those in C."""
    capsule = module.__pyx_capi__[name]
    signature = _capsule_name(capsule)
    result, _, parameters = ctypes.string_at(signature).decode().removesuffix(")").partition("(")
    visible = [each for each in parameters.split(", ") if each != "void" and "__pyx" not in each]
    types = [_C_TYPES.get(each, ctypes.c_size_t) for each in (result.strip(), *visible)]
    callback = ctypes.CFUNCTYPE(*types)(function)
    # CuPy frees memory and modules to the very end of the process, so these must outlive all.
    ctypes.pythonapi.Py_IncRef(ctypes.py_object((capsule, callback, _blocks)))
    module.__pyx_capi__[name] = _new_capsule(callback, signature, None)
    setattr(module, name, function)


def _allocate(size, *_):
    # Pages that are mapped cost nothing until they are touched, and no kernel touches them.
    kind = ctypes.c_char * size
    block = kind() if size < 1 << 16 else kind.from_buffer(mmap.mmap(-1, size))
    _blocks[ctypes.addressof(block)] = block
    return ctypes.addressof(block)


def _copy(target, source, size, kind, *_):
    if kind in (runtime.memcpyHostToDevice, runtime.memcpyDeviceToHost):
        traffic["uploads" if kind == runtime.memcpyHostToDevice else "downloads"] += 1
    else:
        work["copies"] += 1
    ctypes.memmove(target, source, size)


def _fill(target, value, size, *_):
    work["fills"] += 1
    ctypes.memset(target, value, size)


def _attribute(attribute, _):
    return 9 if attribute == _COMPUTE_CAPABILITY_MAJOR else 0


def _giving(value):
    return lambda *_: value


_RUNTIME = {
    **dict.fromkeys(["malloc", "hostAlloc"], _allocate),
    **dict.fromkeys(["memcpy", "memcpyAsync"], _copy),
    **dict.fromkeys(["memset", "memsetAsync"], _fill),
    **dict.fromkeys(
        ["deviceSynchronize", "eventSynchronize", "streamSynchronize"],
        lambda *_: traffic.update(["waits"]),
    ),
    **dict.fromkeys(["free", "freeHost"], _blocks.__delitem__),
    **dict.fromkeys(["_ensure_context", "eventDestroy", "eventRecord"], _giving(None)),
    **dict.fromkeys(
        ["deviceCanAccessPeer", "eventQuery", "pointerGetMemoryType", "streamIsCapturing"],
        _giving(0),
    ),
    **dict.fromkeys(["driverGetVersion", "runtimeGetVersion"], _giving(13000)),
    "deviceGetAttribute": _attribute,
    "eventCreateWithFlags": _giving(1),
    "getDevice": lambda: _thread.gpu,
    "getDeviceCount": _giving(2),
    "getDeviceProperties": _giving({"name": b"Hollow", "warpSize": 32}),
    "setDevice": _set_device,
}
_DRIVER = {
    "ctxGetCurrent": lambda: int(_thread.has_context),
    "funcGetAttribute": _giving(1024),
    "launchKernel": lambda *_: work.update(["kernels"]),
    "moduleGetFunction": _giving(1),
    "moduleUnload": _giving(None),
}


def install(launching=(), load=lambda source, options, names: 0):
    """`launching` may replace functions of the driver, and `load` give a program's handle."""
    assert "cupy" not in sys.modules
    for module, functions in ((runtime, _RUNTIME), (driver, _DRIVER | dict(launching))):
        for name, function in functions.items():
            _replace(module, name, function)
    hollow_libraries.install_bindings()

    import cupy

    hollow_libraries.install_compiled_callers(cupy)

    def note(source, options, *, name_expressions, **_):
        programs.add((source, options))
        module = cupy.cuda.function.Module()
        module.ptr = load(source, options, name_expressions)
        module._set_mapping({name: name for name in name_expressions or ()})
        return module

    cupy.cuda.compiler._compile_module_with_cache = note
    # With no pool, all memory starts as zeros, and a count that no kernel wrote is never huge.
    cupy.cuda.set_allocator(None)
    # Thrust and CUB are built into CuPy with a runtime of their own.
    cupy.cuda.thrust.sort = cupy.cuda.thrust.argsort = cupy.cuda.thrust.lexsort = _giving(None)
    cupy._core.set_routine_accelerators([])
