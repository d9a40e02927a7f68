"""DLPack in and out, with what numpy's own support leaves out: bfloat16."""

import ctypes
from typing import Any, Final

import numpy as np

from typedtensor._backend import devices, gpus
from typedtensor._backend.arrays import NUMPY_DTYPE, Array, is_bfloat16
from typedtensor._rules import dtypes

# From dlpack.h: the codes of two kinds of dtype, and of the devices that are CUDA's.
_UNSIGNED_CODE: Final = 1
_BFLOAT_CODE: Final = 4
_CUDA_DEVICES: Final = (2, 13)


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


def _description(capsule: object) -> _Description:
    name = _capsule_name(capsule)
    address = _capsule_pointer(capsule, name)
    if name == b"dltensor_versioned":
        address += _Versioned.description.offset
    return _Description.from_address(address)


def exported(array: Array, **options: Any) -> object:
    """A capsule for an array, given the options of `__dlpack__`."""
    if any(stride < 0 for stride in array.strides):  # these abort PyTorch
        if options.get("copy") is False:
            raise BufferError("a tensor with negative strides cannot be shared through DLPack")
        with devices.working_beside(array):
            array = array.copy()
    if not is_bfloat16(array.dtype):
        return array.__dlpack__(**options)
    capsule = array.view(np.uint16).__dlpack__(**options)
    _description(capsule).code = _BFLOAT_CODE
    return capsule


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
    on_gpu = source.__dlpack_device__()[0] in _CUDA_DEVICES
    array: Array = gpus.runtime().from_dlpack(source) if on_gpu else np.from_dlpack(source)
    return array.view(NUMPY_DTYPE[dtypes.bfloat16]) if source.is_bfloat16 else array
