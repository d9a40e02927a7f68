"""All of a model's parameters as one vector."""

from collections.abc import Iterable
from typing import Any

from typedtensor._ops.shape.joining import cat
from typedtensor._rules.dtypes import show_dtype
from typedtensor._rules.errors import DeviceError, DTypeError, ShapeError
from typedtensor._tensor.inference import describe, naming
from typedtensor._tensor.tensor import Tensor
from typedtensor._typing import Shape


def parameters_to_vector(parameters: Iterable[Tensor]) -> Tensor[Any, Shape[Any]]:
    """The elements of all the parameters, one after another. Gradients flow back to them."""
    return cat([parameter.reshape(-1) for parameter in parameters])


def vector_to_parameters(vec: Tensor, parameters: Iterable[Tensor]) -> None:
    """Put each parameter on its part of a vector, whose memory it then shares.

    The vector must have their dtype, their device and enough elements, or else nothing changes.
    """
    if not isinstance(vec, Tensor):
        raise TypeError(f"vector_to_parameters needs a tensor, got {type(vec).__name__}")
    parameters = list(parameters)
    sizes = [parameter.numel() for parameter in parameters]
    with naming("vector_to_parameters"):
        if vec.ndim == 0 or vec.numel() != len(vec) or len(vec) < sum(sizes):
            raise ShapeError(f"needs a vector of {sum(sizes)} elements, got {describe(vec)}")
        for parameter in parameters:
            if parameter.dtype is not vec.dtype:
                given, own = show_dtype(vec.dtype), show_dtype(parameter.dtype)
                raise DTypeError(f"cannot put {given} into a parameter that is {own}")
            if parameter.device != vec.device:
                raise DeviceError(f"got tensors on {vec.device} and on {parameter.device}")
    start = 0
    for parameter, size in zip(parameters, sizes, strict=True):
        parameter.data = vec.detach()[start : start + size].reshape(parameter.shape)
        start += size
