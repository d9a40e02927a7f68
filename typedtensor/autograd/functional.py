"""Derivatives of a function at a point. `typedtensor.func` has them as transforms, with types.

`inputs` is a tensor or a tuple of them, as is the function's result, and the derivatives are nested
alike. They have a history only with `create_graph`. Where a result does not depend on an input they
are zero, or with `strict` an error. `vectorize` and the strategies change no result.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from typedtensor._graph.modes import enable_grad
from typedtensor._ops.creation.constructors import zeros_like
from typedtensor._ops.shape.joining import stack
from typedtensor._options import require_one_of
from typedtensor._rules.errors import ShapeError
from typedtensor._tensor.tensor import Tensor
from typedtensor.autograd._grad import grad

__all__ = ["hessian", "hvp", "jacobian", "jvp", "vhp", "vjp"]

_Tensors: TypeAlias = Tensor | tuple[Tensor, ...]
_Function: TypeAlias = Callable[..., _Tensors]


class _Run:
    """One recorded call of a function."""

    def __init__(self, func: _Function, inputs: _Tensors, create_graph: bool, strict: bool) -> None:
        self._given, self._create_graph, self._strict = inputs, create_graph, strict
        self.inputs = [
            x.view_as(x) if create_graph and x.requires_grad else x.detach().requires_grad_()
            for x in _listed(inputs, "inputs")
        ]
        self._result = func(*self.inputs)
        self.outputs = _listed(self._result, "the function's result")

    def pulled_back(
        self,
        ends: Sequence[Tensor],
        starts: Sequence[Tensor],
        weights: Sequence[Tensor],
        *,
        keep_history: bool = False,
    ) -> list[Tensor]:
        """The gradient for each of `starts` of the sum of `ends`, weighted."""
        pairs = [pair for pair in zip(ends, weights, strict=True) if pair[0].requires_grad]
        found: Sequence[Tensor | None] = [None] * len(starts)
        if pairs:
            tracked, seeds = zip(*pairs, strict=True)
            history = keep_history or self._create_graph
            found = grad(tracked, starts, seeds, True, history, allow_unused=True)
        if self._strict and (len(pairs) < len(ends) or any(each is None for each in found)):
            raise RuntimeError("a result does not depend on an input; pass strict=False for zeros")
        return [zeros_like(x) if g is None else g for x, g in zip(starts, found, strict=True)]

    def like_inputs(self, items: Sequence[Any]) -> Any:
        return tuple(items) if isinstance(self._given, tuple) else items[0]

    def like_outputs(self, items: Sequence[Any]) -> Any:
        return tuple(items) if isinstance(self._result, tuple) else items[0]

    def value(self) -> Any:
        return self.like_outputs([y if self._create_graph else y.detach() for y in self.outputs])


def _listed(tensors: object, name: str) -> list[Tensor]:
    items: list[Any] = list(tensors) if isinstance(tensors, tuple) else [tensors]
    if not all(isinstance(each, Tensor) for each in items):
        raise TypeError(f"{name} must be a tensor or a tuple of tensors")
    return items


def _vectors(v: _Tensors | None, like: Sequence[Tensor]) -> list[Tensor]:
    if v is None and [each.numel() for each in like] == [1]:
        return [zeros_like(like[0]) + 1]
    vectors = [] if v is None else _listed(v, "v")
    if (found := [x.shape for x in vectors]) != (wanted := [x.shape for x in like]):
        raise ShapeError(f"v must have the shapes {wanted}, got {found}")
    return vectors


def vjp(
    func: _Function,
    inputs: _Tensors,
    v: _Tensors | None = None,
    create_graph: bool = False,
    strict: bool = False,
) -> tuple[Any, Any]:
    """The function's result, and the product of `v` and its Jacobian."""
    with enable_grad():
        run = _Run(func, inputs, create_graph, strict)
        products = run.pulled_back(run.outputs, run.inputs, _vectors(v, run.outputs))
    return run.value(), run.like_inputs(products)


def jvp(
    func: _Function,
    inputs: _Tensors,
    v: _Tensors | None = None,
    create_graph: bool = False,
    strict: bool = False,
) -> tuple[Any, Any]:
    """The function's result, and the product of its Jacobian and `v`, by two backward passes."""
    with enable_grad():
        run = _Run(func, inputs, create_graph, strict)
        # The backward pass is linear in its weights, so its own gradient is the forward derivative.
        weights = [zeros_like(each).requires_grad_() for each in run.outputs]
        transposed = run.pulled_back(run.outputs, run.inputs, weights, keep_history=True)
        products = run.pulled_back(transposed, weights, _vectors(v, run.inputs))
    return run.value(), run.like_outputs(products)


def jacobian(
    func: _Function,
    inputs: _Tensors,
    create_graph: bool = False,
    strict: bool = False,
    vectorize: bool = False,
    strategy: str = "reverse-mode",
) -> Any:
    """The derivative of each result for each input, with the dims of the one and then the other."""
    require_one_of("reverse-mode", "forward-mode", strategy=strategy)

    def blocks(y: Tensor) -> Any:
        rows = [run.pulled_back([y], run.inputs, [_unit(y, i)]) for i in range(y.numel())]
        return run.like_inputs(
            [
                (stack([row[i] for row in rows]) if rows else x.new_zeros(0)).reshape(
                    y.shape + x.shape
                )
                for i, x in enumerate(run.inputs)
            ]
        )

    with enable_grad():
        run = _Run(func, inputs, create_graph, strict)
        return run.like_outputs([blocks(y) for y in run.outputs])


def _unit(like: Tensor, position: int) -> Tensor:
    flat = like.new_zeros(like.numel())
    flat[position] = 1
    return flat.reshape(like.shape)


def _gradient_of(
    func: _Function, inputs: _Tensors, strict: bool, values: list[Tensor]
) -> _Function:
    """The function that gives the gradient of `func`, and notes its value."""

    def gradient(*xs: Tensor) -> _Tensors:
        point = xs if isinstance(inputs, tuple) else xs[0]
        value, slopes = vjp(lambda *args: _scalar(func(*args)), point, None, True, strict)
        values.append(value)
        result: _Tensors = slopes
        return result

    return gradient


def _scalar(result: object) -> Tensor:
    if not isinstance(result, Tensor) or result.numel() != 1:
        raise ShapeError("a Hessian needs a function that gives one tensor with one element")
    return result


def hessian(
    func: _Function,
    inputs: _Tensors,
    create_graph: bool = False,
    strict: bool = False,
    vectorize: bool = False,
    outer_jacobian_strategy: str = "reverse-mode",
) -> Any:
    """The second derivatives of a function that gives one number."""
    gradient = _gradient_of(func, inputs, strict, [])
    return jacobian(gradient, inputs, create_graph, strict, strategy=outer_jacobian_strategy)


def vhp(
    func: _Function,
    inputs: _Tensors,
    v: _Tensors | None = None,
    create_graph: bool = False,
    strict: bool = False,
) -> tuple[Any, Any]:
    """The number that a function gives, and the product of `v` and its Hessian."""
    values: list[Tensor] = []
    _, products = vjp(_gradient_of(func, inputs, strict, values), inputs, v, create_graph, strict)
    return values[0] if create_graph else values[0].detach(), products


def hvp(
    func: _Function,
    inputs: _Tensors,
    v: _Tensors | None = None,
    create_graph: bool = False,
    strict: bool = False,
) -> tuple[Any, Any]:
    """The number that a function gives, and the product of its Hessian and `v`."""
    values: list[Tensor] = []
    _, products = jvp(_gradient_of(func, inputs, strict, values), inputs, v, create_graph, strict)
    return values[0] if create_graph else values[0].detach(), products
