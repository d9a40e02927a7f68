"""CuPy's raw kernels, compiled for the CPU with emulator.h."""

import ctypes
import hashlib
import os
import subprocess
from functools import cache
from pathlib import Path

import numpy as np

from tests.cuda.sources import kernel_names
from tests.cuda.standin.arrays import check_margins, ndarray, require_current
from tests.cuda.standin.machine import MisuseError, machine

_INCLUDE = Path(__file__).parent / "include"
_BUILT = Path(__file__).parents[3] / "build" / "emulator"

_ENTRY_POINTS = """
extern "C" bool launch_{0}(int blocks, int threads, bool backwards, void** arguments) {{
  return emulator::launch<{0}>(blocks, threads, backwards, arguments);
}}
extern "C" int describe_{0}(emulator::Parameter* list) {{ return emulator::describe({0}, list); }}
"""
# What CuPy makes of Python's own scalars.
_SCALARS = {bool: np.bool_, int: np.int64, float: np.float64}


class _Parameter(ctypes.Structure):
    _fields_ = (("code", ctypes.c_char), ("is_pointer", ctypes.c_bool), ("size", ctypes.c_short))


@cache
def _library(code, options):
    text = '#include "emulator.h"\n' + code + "".join(map(_ENTRY_POINTS.format, kernel_names(code)))
    headers = [path.read_text() for path in sorted(_INCLUDE.iterdir())]
    path = _BUILT / f"{hashlib.sha256(repr((text, options, headers)).encode()).hexdigest()[:16]}.so"
    if not path.exists():
        _BUILT.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(f".{os.getpid()}")
        flags = [*options, "-O1", "-shared", "-fPIC", f"-I{_INCLUDE}", "-o", partial]
        subprocess.run(["g++", *flags, "-xc++", "-"], input=text.encode(), check=True)
        partial.replace(path)
    return ctypes.CDLL(str(path))


def _passed(argument, parameter, where):
    """The bytes that CuPy would hand the kernel, if they are what the kernel expects."""
    if argument is None and parameter.is_pointer:
        return np.zeros(1, np.uintp)
    is_pointer = isinstance(argument, ndarray)
    if is_pointer:
        require_current([argument])
        value = argument.on_host
    else:
        value = np.array(argument, _SCALARS.get(type(argument)))
    given = (value.dtype.kind.encode(), is_pointer, value.itemsize)
    if given != (parameter.code, parameter.is_pointer, parameter.size):
        raise MisuseError(f"{where} is of the wrong type: {type(argument)} of {value.dtype}")
    if not (value.flags.c_contiguous if is_pointer else value.size == 1):
        raise MisuseError(f"{where} is laid out wrongly")
    return np.array([value.ctypes.data], np.uintp) if is_pointer else value


def _arrays_in(argument):
    """The array that an argument is, and those that a struct or an uploaded table points to."""
    if isinstance(argument, np.ndarray) and not argument.nbytes % 8:
        words = argument.view(np.int64)
    elif isinstance(argument, ndarray):
        yield argument
        words = argument.on_host.ravel() if argument.dtype == np.int64 else np.empty(0)
    else:
        return
    pointed = [each for each in map(machine.guarded.get, words.tolist()) if each is not None]
    require_current(pointed)
    yield from pointed


class RawKernel:
    def __init__(self, library, name):
        self._name = name
        self._launch = library[f"launch_{name}"]
        self._launch.restype = ctypes.c_bool
        parameters = (_Parameter * 32)()
        self._parameters = parameters[: library[f"describe_{name}"](parameters)]

    def __call__(self, grid, block, args):
        (blocks,), (threads,) = grid, block
        if not (0 < blocks < 2**31 and 0 < threads <= 1024 and threads % 32 == 0):
            raise MisuseError(f"{self._name} cannot run as {blocks} blocks of {threads} threads")
        values = [
            _passed(argument, parameter, f"argument {position} of {self._name}")
            for position, (argument, parameter) in enumerate(
                zip(args, self._parameters, strict=True)
            )
        ]
        pointers = (ctypes.c_void_p * len(values))(*[value.ctypes.data for value in values])
        machine.launches[self._name] += 1
        with machine.running:
            finished = self._launch(blocks, threads, ctypes.c_bool(machine.backwards), pointers)
        if not finished:
            raise MisuseError(f"only some threads of {self._name} reach a barrier")
        check_margins([array for each in args for array in _arrays_in(each)], self._name)
        if self._name == "find_outside":
            machine.has_bad_index |= bool(args[1].on_host[0])


class RawModule:
    def __init__(self, *, code, options=()):
        self._code, self._options = code, options

    def get_function(self, name):
        return RawKernel(_library(self._code, self._options), name)
