"""Running a model on either library, and gathering what it computes as numpy's arrays."""

import random
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, TypeAlias
from unittest import mock

import numpy as np
from numpy.typing import NDArray

Arrays: TypeAlias = dict[str, NDArray[Any]]


def array_of(tensor: Any) -> NDArray[Any]:
    return np.array(tensor.detach().numpy())


@contextmanager
def same_draws(library: Any) -> Iterator[None]:
    """Have a library draw the numbers that the other will, for inputs, noise and masks."""
    random.seed(0)
    source = np.random.default_rng(0)

    def integers(shape: tuple[int, ...], *args: Any) -> Any:
        *_, low, high = [0, *(each for each in args if isinstance(each, int))]
        return source.integers(low, high, shape)

    def between(shape: tuple[int, ...], _: object, low: float = 0, high: float = 1) -> Any:
        return source.uniform(low, high, shape)

    def redrawn(original: Any, draw: Callable[..., Any]) -> Callable[..., Any]:
        def call(*args: Any, **kwargs: Any) -> Any:
            result = original(*args, **kwargs)
            result.detach().numpy()[...] = draw(tuple(result.shape), *args)
            return result

        return call

    draws: dict[str, Callable[..., Any]] = {
        "rand": lambda shape, *_: source.random(shape),
        "rand_like": lambda shape, *_: source.random(shape),
        "randn": lambda shape, *_: source.standard_normal(shape),
        "randn_like": lambda shape, *_: source.standard_normal(shape),
        "randint": integers,
        "randperm": lambda shape, *_: source.permutation(*shape),
        "uniform_": between,
    }
    with ExitStack() as stack:
        for name, draw in draws.items():
            owner = library.Tensor if name.endswith("_") else library
            stack.enter_context(mock.patch.object(owner, name, redrawn(getattr(owner, name), draw)))
        yield


def _tensors(library: Any, result: object) -> list[Any]:
    if isinstance(result, tuple | list):
        return [each for item in result for each in _tensors(library, item)]
    return [result] if isinstance(result, library.Tensor) else []


def take_float64(model: Any) -> None:
    """Have a model that has been converted to Float64 convert its inputs too."""
    model.register_forward_pre_hook(
        lambda _, args: tuple(
            each.double() if hasattr(each, "double") and each.is_floating_point() else each
            for each in args
        )
    )


def results(library: Any, names: dict[str, Any], call: str) -> Arrays:
    """The outputs and gradients of a training step, and then the outputs in evaluation mode."""
    model, run = names["model"], partial(eval, call, names)
    for each in model.modules():
        if "Dropout" in type(each).__name__:  # whose draws cannot be reached from outside
            each.p = 0.0
    model.train()
    with same_draws(library):
        outputs = _tensors(library, run())
        floating = [each for each in outputs if each.requires_grad]
        # Random weights, as the gradient of a plain sum vanishes behind a normalization.
        loss: Any = sum((each * library.randn_like(each)).sum() for each in floating)
        loss.backward()
    model.eval()
    with same_draws(library), library.no_grad():
        evaluated = _tensors(library, run())
    gradients = {name: each.grad for name, each in model.named_parameters()}
    return {
        **{f"output {i} in training": array_of(each) for i, each in enumerate(outputs)},
        **{f"output {i} in evaluation": array_of(each) for i, each in enumerate(evaluated)},
        **{f"gradient of {k}": array_of(each) for k, each in gradients.items() if each is not None},
    }
