"""DLPack in and out, with what numpy's own support leaves out: bfloat16."""

import ctypes
from typing import Any, Final

import numpy as np

from typedtensor._backend import devices, gpus
from typedtensor._backend.arrays import NUMPY_DTYPE, Array, is_bfloat16
from typedtensor._rules import dtypes
from typedtensor._rules.errors import DeviceError

# From dlpack.h: the codes of two kinds of dtype and of devices, and the flag of a copy.
_UNSIGNED_CODE: Final = 1
_BFLOAT_CODE: Final = 4
_DEVICE_TYPES: Final = {1: "cpu", 2: "cuda"}
_CUDA_DEVICES: Final = (2, 13)  # the second is managed memory
_IS_COPIED: Final = 1 << 1


class _Description(ctypes.Structure):
    """A DLTensor, as far as its dtype."""

    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device", ctypes.c_int32 * 2),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
    )


class _Versioned(ctypes.Structure):
    """A DLManagedTensorVersioned. The older DLManagedTensor starts with its description."""

    _fields_ = (
        ("version", ctypes.c_uint32 * 2),
        ("context", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
        ("description", _Description),
    )


_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def _versioned(capsule: object) -> _Versioned | None:
    name = _capsule_name(capsule)
    is_versioned = name == b"dltensor_versioned"
    return _Versioned.from_address(_capsule_pointer(capsule, name)) if is_versioned else None


def _description(capsule: object) -> _Description:
    if versioned := _versioned(capsule):
        description: _Description = versioned.description
        return description
    return _Description.from_address(_capsule_pointer(capsule, _capsule_name(capsule)))


def exported(
    array: Array,
    *,
    stream: Any,
    max_version: tuple[int, int] | None,
    dl_device: tuple[int, int] | None,
    copy: bool | None,
) -> object:
    """A capsule for an array, given the options of `__dlpack__`.

    Any copy is made here, since numpy makes none to another device and CuPy none on a GPU.
    """
    here, there = devices.device_of(array), _destination(array, dl_device)
    is_reversed = any(stride < 0 for stride in array.strides)  # such strides abort PyTorch
    if copy is False and there is not here:
        raise BufferError(f"a tensor on {here} cannot reach {there} with copy=False")
    if copy is False and is_reversed:
        raise BufferError("a tensor with negative strides cannot be shared through DLPack")
    with devices.working_on(there):
        given = devices.moved(array, there)
        if given is array and (copy or is_reversed):
            given = array.copy("K")
        if there is devices.CPU and there is not here:
            stream = None  # the copy has finished, and numpy takes no stream
        plain = given.view(np.uint16) if is_bfloat16(given.dtype) else given
        capsule = plain.__dlpack__(stream=stream, max_version=max_version)
    if plain is not given:
        _description(capsule).code = _BFLOAT_CODE
    if given is not array and (versioned := _versioned(capsule)):
        versioned.flags |= _IS_COPIED
    return capsule


def _destination(array: Array, dl_device: tuple[int, int] | None) -> devices.device:
    if dl_device is None or tuple(dl_device) == array.__dlpack_device__():
        return devices.device_of(array)
    kind, index = dl_device
    try:
        if kind in _DEVICE_TYPES:
            return devices.resolved(devices.device(_DEVICE_TYPES[kind], index))
    except DeviceError as error:
        raise BufferError(str(error)) from None
    raise BufferError(f"a tensor can be given to the CPU or to CUDA, not to the device {dl_device}")


class _Relabelled:
    """A producer whose bfloat16 is passed off as uint16."""

    def __init__(self, producer: Any) -> None:
        self.producer = producer
        self.is_bfloat16 = False

    def __dlpack_device__(self) -> Any:
        return self.producer.__dlpack_device__()

    def __dlpack__(self, **options: Any) -> Any:
        capsule = self.producer.__dlpack__(**options)
        description = _description(capsule)
        if description.code == _BFLOAT_CODE and description.bits == 16:
            description.code, self.is_bfloat16 = _UNSIGNED_CODE, True
        return capsule


def imported(producer: Any) -> Array:
    """An array on the memory of anything that has `__dlpack__`."""
    source = _Relabelled(producer)
    kind, index = source.__dlpack_device__()
    on_gpu = kind in _CUDA_DEVICES
    array: Array = (
        gpus.true_runtime().from_dlpack(source, index) if on_gpu else np.from_dlpack(source)
    )
    return array.view(NUMPY_DTYPE[dtypes.bfloat16]) if source.is_bfloat16 else array
