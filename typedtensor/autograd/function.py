"""What a `Function` of your own is written with."""

from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar, cast

from typedtensor._graph.modes import no_grad
from typedtensor._tensor.recording import tracked
from typedtensor._tensor.tensor import Tensor
from typedtensor.autograd._function import Function, FunctionCtx

__all__ = ["Function", "FunctionCtx", "once_differentiable"]

_P = ParamSpec("_P")
_R = TypeVar("_R")


def once_differentiable(backward: Callable[_P, _R]) -> Callable[_P, _R]:
    """Mark a `backward` that is not to be recorded. A second derivative through it is an error."""

    @wraps(backward)
    def unrecorded(*args: _P.args, **kwargs: _P.kwargs) -> _R:
        with no_grad():
            answer = backward(*args, **kwargs)
        grads = [each for each in args if isinstance(each, Tensor)]
        if not tracked(*grads):
            return answer

        def final(each: object) -> object:
            return _Final.apply(each, *grads) if isinstance(each, Tensor) else each

        return cast(_R, tuple(map(final, answer)) if isinstance(answer, tuple) else final(answer))

    return unrecorded


class _Final(Function):
    """A gradient that depends on others in a way that was not recorded."""

    @staticmethod
    def forward(ctx: FunctionCtx, gradient: Tensor, *sources: Tensor) -> Tensor:
        return gradient.clone()

    @staticmethod
    def backward(ctx: FunctionCtx, *_: Any) -> None:
        raise RuntimeError("a backward marked @once_differentiable has no second derivative")
