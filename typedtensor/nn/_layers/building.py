"""What the layers share in checking their options and making their parameters."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterator
from functools import cache
from operator import attrgetter
from typing import Any

from typing_extensions import TypeVar

from typedtensor._backend.devices import DeviceLike
from typedtensor._graph.modes import no_grad
from typedtensor._ops.creation.constructors import empty
from typedtensor._rules import dtypes
from typedtensor._rules.dtypes import DType
from typedtensor._rules.errors import OpError
from typedtensor._rules.spec import Spec
from typedtensor._tensor.base import lay_out
from typedtensor._tensor.inference import infer, naming
from typedtensor._tensor.layout.strides import packed
from typedtensor._tensor.tensor import Tensor
from typedtensor.nn._module import Module, is_ours
from typedtensor.nn._parameter import Parameter

# Sizes that layers have as type parameters, besides `In` and `Out`.
Count = TypeVar("Count", bound=int, default=Any)
Width = TypeVar("Width", bound=int, default=Any)
# The fields of rules that layers do not keep as attributes.
_NOT_KEPT = ("dtype", "custom_encoder", "custom_decoder")


def check_options(rule: type, **fields: object) -> None:
    """Put a constructor's arguments to the layer's rule. A dtype of None means Float32."""
    if "dtype" in fields and fields["dtype"] is None:
        fields["dtype"] = dtypes.float32
    with naming(rule.__name__):
        rule(**fields)


def check_call(layer: object, rule: type, weight: Tensor, *args: object) -> Any:
    """Put a call to the layer's rule, whose fields are the layer's attributes as they are now."""
    return infer(_forward, rule, weight._dtype, _fields(rule)[1](layer), *args)


@contextlib.contextmanager
def worded_by(rule: type, layer: Module, *args: object) -> Iterator[None]:
    """Let the layer's rule say what is wrong with a call that fails in this block.

    The rule is not asked first: a layer whose parts were replaced may take what it would refuse.
    """
    try:
        yield
    except OpError:
        if is_ours(type(layer)) and (weight := next(layer.parameters(), None)) is not None:
            try:
                check_call(layer, rule, weight, *args)
            except OpError as reworded:
                raise reworded from None
        raise


@cache
def _fields(rule: Any) -> tuple[list[str], Callable[[object], tuple[object, ...]]]:
    names = [field.name for field in dataclasses.fields(rule) if field.name not in _NOT_KEPT]
    return names, attrgetter(*names)


def _forward(rule: type, dtype: DType, values: tuple[object, ...], *args: Spec) -> Any:
    return rule(dtype=dtype, **dict(zip(_fields(rule)[0], values, strict=True))).forward(*args)


def blank(shape: tuple[int, ...], device: DeviceLike, dtype: DType | None) -> Parameter:
    """A parameter whose values `reset_parameters` is to set."""
    return Parameter(empty(shape, dtype=dtype, device=device))


@no_grad()
def draw_for_fan_in(fan_in: int, *parameters: Tensor | None) -> None:
    """Fill parameters with even draws from within `1 / sqrt(fan_in)` of zero."""
    bound = fan_in**-0.5 if fan_in else 0.0
    for parameter in parameters:
        if parameter is not None:
            parameter.uniform_(-bound, bound)


@no_grad()
def fill(value: float, *tensors: Tensor | None) -> None:
    """Set every element of those tensors that a layer has."""
    for tensor in tensors:
        if tensor is not None:
            tensor.fill_(value)


def seem_length_first(output: Tensor) -> None:
    """Give a new (N, L, E) the strides of PyTorch's, which it computes as (L, N, E)."""
    lay_out(output, packed(output._array.shape, (2, 0, 1)))
