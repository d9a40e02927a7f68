"""Ops whose gradient the user writes."""

import weakref
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, ParamSpec, Protocol, TypeVar, overload

from typedtensor._annotations import signature_of
from typedtensor._graph.modes import mode, no_grad
from typedtensor._graph.nodes import Node
from typedtensor._ops.creation.constructors import zeros
from typedtensor._rules.dtypes import Inexact
from typedtensor._rules.errors import DeviceError, ShapeError
from typedtensor._rules.spec import Spec, stretches_to
from typedtensor._tensor.base import View, alias, storage_of, view_of
from typedtensor._tensor.inference import describe
from typedtensor._tensor.observers import Call, observed
from typedtensor._tensor.recording import branch, node_of, saved_by, tracked, trunk
from typedtensor._tensor.registry import Op
from typedtensor._tensor.tensor import Tensor
from typedtensor._tensor.views import frozen, prepare_write, record_write

_P = ParamSpec("_P")
_R = TypeVar("_R")
_R_co = TypeVar("_R_co", covariant=True)


class FunctionCtx:
    """What a `Function` carries from `forward` to `backward`. It takes any other attribute too."""

    needs_input_grad: tuple[bool, ...]
    """For each argument of `apply`, whether its gradient is wanted."""

    def __init__(self, needs_input_grad: tuple[bool, ...]) -> None:
        self.needs_input_grad = needs_input_grad
        self._saved: tuple[Any, ...] = ()
        self._dirty: tuple[Tensor, ...] = ()
        self._constant: tuple[Tensor, ...] = ()
        self._materialize = True
        self._with_history: Callable[[Tensor], Tensor] | None = None

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...
        def __setattr__(self, name: str, value: Any) -> None: ...

    def save_for_backward(self, *tensors: Tensor | None) -> None:
        """Keep tensors for `backward`, which is then refused if one was changed in place."""
        for each in tensors:
            if each is not None and not isinstance(each, Tensor):
                raise TypeError(
                    f"save_for_backward takes tensors, got {type(each).__name__}; "
                    "keep other values as attributes of ctx"
                )
        self._saved = tensors

    @property
    def saved_tensors(self) -> tuple[Tensor, ...]:
        """What was given to `save_for_backward`."""
        if self._with_history is None or not mode.recording:
            return self._saved
        return tuple(map(self._with_history, self._saved))

    def save_for_forward(self, *tensors: Tensor | None) -> None:
        """Do nothing: there is no forward mode, so a `jvp` method is never called."""

    def mark_non_differentiable(self, *results: Tensor) -> None:
        """Say that no gradient flows through these results."""
        self._constant = results

    def mark_dirty(self, *inputs: Tensor) -> None:
        """Say that `forward` changed these arguments in place. It must return them."""
        self._dirty = inputs

    def set_materialize_grads(self, value: bool) -> None:
        """Choose whether a result that no gradient reached gives `backward` zeros, or None."""
        self._materialize = value


class _HasForward(Protocol[_P, _R_co]):
    @staticmethod
    def forward(ctx: Any, /, *args: _P.args, **kwargs: _P.kwargs) -> _R_co: ...


class _HasSetup(Protocol[_P, _R_co]):
    @staticmethod
    def forward(*args: _P.args, **kwargs: _P.kwargs) -> _R_co: ...
    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Any, /) -> object: ...


class _Apply:
    """Lends the signature of `forward`, less its first parameter, to `apply`."""

    @overload
    def __get__(self, _: object, owner: type[_HasSetup[_P, _R]]) -> Callable[_P, _R]: ...
    @overload
    def __get__(self, _: object, owner: type[_HasForward[_P, _R]]) -> Callable[_P, _R]: ...
    def __get__(self, _: object, owner: type[Any]) -> Callable[..., Any]:
        return partial(_apply, owner)


class Function:
    """An op with a gradient of your own. Define two static methods, and call `apply`.

    `apply` takes the arguments of `forward` after `ctx`, and has its type. If there is a third
    method, `setup_context(ctx, inputs, output)`, then `forward` takes no `ctx`.
    """

    apply = _Apply()
    """Call `forward` with the arguments after `ctx`, and record `backward` as its gradient."""

    def __init__(self) -> None:
        raise TypeError(f"a Function has no instances; call {type(self).__name__}.apply(...)")

    @staticmethod
    def forward(*args: Any, **kwargs: Any) -> Any:
        """From `ctx` and the arguments, compute a tensor or a tuple. Nothing here is recorded."""
        raise NotImplementedError("a Function needs a static method forward(ctx, ...)")

    @staticmethod
    def backward(*args: Any, **kwargs: Any) -> Any:
        """From `ctx` and each result's gradient, compute each argument's gradient, or None."""
        raise NotImplementedError("this Function needs a static method backward(ctx, ...)")


def _apply(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    setup_context = getattr(function, "setup_context", None)
    if kwargs or setup_context:  # `backward` answers by position
        for_ctx = () if setup_context else (None,)
        bound = signature_of(function.forward).bind(*for_ctx, *args, **kwargs)
        bound.apply_defaults()
        args, kwargs = bound.args[len(for_ctx) :], bound.kwargs
        if tracked(*kwargs.values()):
            raise TypeError(f"{function.__name__} can give no gradient to a keyword-only argument")
    parents = [node_of(each) if mode.recording else None for each in args]
    ctx = FunctionCtx(tuple(parent is not None for parent in parents))
    with no_grad():
        if setup_context:
            returned = function.forward(*args, **kwargs)
            setup_context(ctx, args, returned)
        else:
            returned = function.forward(ctx, *args, **kwargs)
    if not any(parents):
        return returned

    def recorded(_: Call) -> Any:
        several = isinstance(returned, tuple)
        results = _record(function, ctx, args, parents, returned if several else (returned,))
        if not several:
            return results[0]
        return returned._make(results) if hasattr(returned, "_make") else tuple(results)

    return observed(Call(Op(function.__name__, function.apply, None), args, kwargs), recorded)


def _record(
    function: type[Function],
    ctx: FunctionCtx,
    args: Sequence[Any],
    parents: Sequence[Node | None],
    returned: Sequence[Any],
) -> list[Any]:
    """What `forward` returned, as new tensors whose history leads to `backward`."""
    name, dirty, constant = function.__name__, ctx._dirty, ctx._constant
    if not any(isinstance(each, Tensor) for each in returned):
        raise TypeError(f"{name}.forward must return a tensor, or a tuple with one in it")
    for each in dirty:
        if not (_among(each, args) and _among(each, returned)):
            raise RuntimeError(f"{name} may mark as dirty only an argument that it returns")
        prepare_write(each, *args)
    # The graph keeps these untracked twins: a tensor that it gave a history would make a cycle.
    twins = {id(each): alias(each) for each in dirty}
    ctx._saved = tuple(twins.get(id(each), each) for each in ctx._saved)
    ctx._dirty = ctx._constant = ()
    values = [twins.get(id(each), each) for each in returned]

    gradients = _backward_of(function, ctx, args, values)
    stem = trunk(name, len(values), parents, gradients, saved_by(ctx._saved))
    results, branches = list(returned), {}
    for position, value in enumerate(returned):
        if not isinstance(value, Tensor):
            continue
        result = alias(value)
        if isinstance(value._dtype, Inexact) and not _among(value, constant):
            result._node = branch(stem, position, result)
            if _among(values[position], ctx._saved) and not _among(values[position], args):
                branches[id(values[position])] = position, weakref.ref(result._node)
        if _among(value, dirty):
            record_write(value, (result, lambda grad: grad))
            continue
        if result._node is not None:
            result._view = _link_to_base(
                value, [*args, *returned[:position], *returned[position + 1 :]]
            )
        results[position] = frozen(result) if value._is_immutable else result
    ctx._with_history = partial(_with_history, weakref.ref(stem), branches)
    return results


def _among(tensor: object, values: Sequence[object]) -> bool:
    return any(tensor is each for each in values)


def _link_to_base(value: Tensor, others: Sequence[object]) -> View | None:
    """For a result on the memory of an argument or another result, a link that forbids writes."""
    for other in others:
        if isinstance(other, Tensor) and other._storage is value._storage:
            view = view_of(other)
            base = other if view is None else view.base
            return View(base, base._node, storage_of(value).writes, "Function")
    return None


def _with_history(
    stem: weakref.ref[Node], branches: dict[int, tuple[int, weakref.ref[Node]]], saved: Tensor
) -> Tensor:
    """A saved tensor, joined to the graph if it is a result, for the second derivative."""
    if id(saved) not in branches or (node := stem()) is None:
        return saved
    position, existing = branches[id(saved)]
    result = alias(saved)
    result._node = existing() or branch(node, position, saved)
    return result


def _backward_of(
    function: type[Function], ctx: FunctionCtx, args: Sequence[Any], results: Sequence[Any]
) -> Callable[[Sequence[Tensor | None], Sequence[bool]], list[Tensor | None]]:
    """The user's `backward`, checked. It holds on to no tensor but those that `ctx` does."""
    name = f"{function.__name__}.backward"
    expected = [
        (describe(each), each.device) if isinstance(each, Tensor) else None for each in args
    ]
    zeros = [_zeros_like(each) if isinstance(each, Tensor) else None for each in results]

    def gradients(grads: Sequence[Tensor | None], needed: Sequence[bool]) -> list[Tensor | None]:
        if ctx._materialize:
            pairs = zip(grads, zeros, strict=True)
            grads = [make() if grad is None and make else grad for grad, make in pairs]
        answer = function.backward(ctx, *map(_shared, grads))
        found = list(answer) if isinstance(answer, tuple) else [answer]
        if len(found) < len(expected) or any(each is not None for each in found[len(expected) :]):
            raise RuntimeError(
                f"{name} returned {len(found)} gradients for {len(expected)} arguments; "
                "return one for each, or None"
            )
        for position, (grad, like) in enumerate(zip(found, expected, strict=False)):
            if grad is not None and (like is None or needed[position]):
                _check_gradient(f"{name}, for argument {position},", grad, like)
        return [_shared(grad) if need else None for grad, need in zip(found, needed, strict=False)]

    return gradients


def _zeros_like(tensor: Tensor) -> Callable[[], Tensor]:
    return partial(zeros, tensor._array.shape, dtype=tensor._dtype, device=tensor.device)


def _shared(grad: Tensor | None) -> Tensor | None:
    if grad is not None:
        storage_of(grad)  # the user may still hold it, so it must not become a `.grad`
    return grad


def _check_gradient(source: str, grad: object, like: tuple[Spec, object] | None) -> None:
    if like is None:
        raise RuntimeError(f"{source} must return None, because that is not a tensor")
    if not isinstance(grad, Tensor):
        raise TypeError(f"{source} must return a tensor or None, not {type(grad).__name__}")
    spec, device = like
    if not stretches_to(spec.shape, grad._array.shape):
        raise ShapeError(f"{source} returned {describe(grad)}, but the argument is {spec}")
    if grad.device != device:
        raise DeviceError(f"{source} returned a tensor on {grad.device}, not on {device}")
