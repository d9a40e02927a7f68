"""Checking gradients against finite differences.

A complex element counts as two real ones, so every Jacobian here is a real matrix.
"""

import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from typedtensor._backend import arrays, devices
from typedtensor._backend.arrays import Array
from typedtensor._graph.modes import enable_grad
from typedtensor._rules.dtypes import Inexact, complex128, float64
from typedtensor._tensor.base import wrap
from typedtensor._tensor.tensor import Tensor
from typedtensor.autograd._grad import grad

# Not 1, so that a backward which forgets to multiply by its incoming gradient is caught.
_WEIGHT = -2.0


class GradcheckError(RuntimeError):
    """A gradient disagrees with finite differences."""


@enable_grad()
def gradcheck(
    func: Callable[..., Any],
    inputs: Tensor | Sequence[object],
    *,
    eps: float = 1e-6,
    atol: float = 1e-5,
    rtol: float = 1e-3,
    raise_exception: bool = True,
) -> bool:
    """Whether the gradients of `func(*inputs)` agree with central differences of step `eps`.

    Each input that requires grad is checked, and should be Float64 or Complex128. A mismatch raises
    `GradcheckError`, or returns False without `raise_exception`.
    """
    args = _as_tuple(inputs)
    varied = _varied(args)

    def evaluate() -> list[Tensor]:
        return _inexact(func(*args))

    outputs = evaluate()
    computed = [_jacobians_by_backward(each, list(varied.values())) for each in outputs]
    for column, (position, input) in enumerate(varied.items()):
        for row, expected in enumerate(_jacobians_by_differences(evaluate, outputs, input, eps)):
            found = computed[row][column]
            wrong = np.argwhere(~np.isclose(found, expected, rtol=rtol, atol=atol))
            if len(wrong) and not raise_exception:
                return False
            if len(wrong):
                at = tuple(wrong[0])
                raise GradcheckError(
                    f"the gradient of output {row}{_element(outputs[row], at[0])} with respect to "
                    f"input {position}{_element(input, at[1])} is {found[at]:.8g}, but finite "
                    f"differences give {expected[at]:.8g} ({len(wrong)} of {found.size} differ)"
                )
    return True


@enable_grad()
def gradgradcheck(
    func: Callable[..., Any],
    inputs: Tensor | Sequence[object],
    grad_outputs: Tensor | Sequence[Tensor] | None = None,
    *,
    eps: float = 1e-6,
    atol: float = 1e-5,
    rtol: float = 1e-3,
    raise_exception: bool = True,
) -> bool:
    """`gradcheck` for second derivatives. `grad_outputs` are arbitrary unless given."""
    args = _as_tuple(inputs)
    varied = list(_varied(args).values())

    def evaluate() -> list[Tensor]:
        return [each for each in _inexact(func(*args)) if each.requires_grad]

    weights = _arbitrary_like(evaluate()) if grad_outputs is None else _as_tuple(grad_outputs)

    def gradients(*_: object) -> tuple[Tensor | None, ...]:
        return grad(evaluate(), varied, weights, create_graph=True, allow_unused=True)

    return gradcheck(
        gradients, (*args, *weights), eps=eps, atol=atol, rtol=rtol, raise_exception=raise_exception
    )


def _as_tuple(values: object) -> tuple[Any, ...]:
    return tuple(values) if isinstance(values, tuple | list) else (values,)


def _inexact(returned: object) -> list[Tensor]:
    tensors = [each for each in _as_tuple(returned) if isinstance(each, Tensor)]
    return [each for each in tensors if isinstance(each._dtype, Inexact)]


def _varied(args: Sequence[object]) -> dict[int, Tensor]:
    """The arguments that require grad, by position."""
    varied = {i: arg for i, arg in enumerate(args) if isinstance(arg, Tensor) and arg.requires_grad}
    if not varied:
        raise ValueError("gradcheck needs at least one input that requires grad")
    for position, tensor in varied.items():
        if arrays.overlaps_itself(tensor._array):
            raise ValueError(f"gradcheck cannot vary input {position}, which is expanded")
        if tensor._is_immutable:
            raise ValueError(
                f"gradcheck cannot vary input {position}, which is immutable; .clone() it first"
            )
        if tensor._dtype not in (float64, complex128):
            warnings.warn(
                f"gradcheck will probably fail: input {position} is not in double precision",
                stacklevel=4,
            )
    return varied


def _arbitrary_like(tensors: Sequence[Tensor]) -> tuple[Tensor, ...]:
    generator = np.random.default_rng(0)  # leaves the user's random stream alone

    def draw(like: Tensor) -> Tensor:
        real, imaginary = generator.uniform(-1, 1, (2, *like._array.shape))
        array = arrays.converted(np.asarray(real + 1j * imaginary), like._dtype).copy()
        return wrap(devices.moved(array, like.device)).requires_grad_()

    return tuple(map(draw, tensors))


def _directions(tensor: Tensor) -> Iterator[tuple[tuple[int, ...], complex]]:
    """Each real degree of freedom: an index, and 1 or 1j."""
    units = (1, 1j) if tensor._dtype.is_complex else (1,)
    return ((index, unit) for index in np.ndindex(tensor._array.shape) for unit in units)


def _element(tensor: Tensor, number: int) -> str:
    index, unit = list(_directions(tensor))[number]
    part = "" if not tensor._dtype.is_complex else ".real" if unit == 1 else ".imag"
    return f"{list(index) or ''}{part}"


def _reals(tensor: Tensor) -> Array:
    """A copy of the values on the host, in the order of `_directions`."""
    wide = np.complex128 if tensor._dtype.is_complex else np.float64
    return devices.moved(tensor._array, devices.CPU).astype(wide).flatten().view(np.float64)


def _jacobians_by_backward(output: Tensor, inputs: Sequence[Tensor]) -> list[Array]:
    jacobians = [np.zeros((_reals(output).size, _reals(each).size)) for each in inputs]
    for row, (index, unit) in enumerate(_directions(output) if output.requires_grad else ()):
        with devices.working_beside(output._array):
            weights = wrap(np.zeros_like(output._array))
            weights._array[index] = _WEIGHT * unit
        found = grad(output, inputs, weights, retain_graph=True, allow_unused=True)
        for jacobian, each in zip(jacobians, found, strict=True):
            if each is not None:
                jacobian[row] = _reals(each) / _WEIGHT
    return jacobians


def _jacobians_by_differences(
    evaluate: Callable[[], list[Tensor]], outputs: Sequence[Tensor], input: Tensor, eps: float
) -> list[Array]:
    jacobians = [np.zeros((_reals(each).size, _reals(input).size)) for each in outputs]

    def nudged(index: tuple[int, ...], step: complex) -> list[Array]:
        # In place, so that a function which closes over its input, as a module does, sees it.
        with devices.working_beside(input._array):
            original = input._array[index].copy()
            input._array[index] = original + step
            try:
                return list(map(_reals, evaluate()))
            finally:
                input._array[index] = original

    for column, (index, unit) in enumerate(_directions(input)):
        above, below = nudged(index, eps * unit), nudged(index, -eps * unit)
        with np.errstate(all="ignore"):
            for jacobian, high, low in zip(jacobians, above, below, strict=True):
                jacobian[:, column] = (high - low) / (2 * eps)
    return jacobians
