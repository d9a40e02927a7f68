"""Activation checkpointing: less memory for a backward pass, at the cost of a second forward."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypeVar

from typedtensor import _trees, cuda
from typedtensor._advice import missing_name
from typedtensor._backend import precision
from typedtensor._graph.modes import mode
from typedtensor._graph.nodes import collecting
from typedtensor._graph.recomputation import Segment
from typedtensor._options import require_count, require_one_of
from typedtensor._tensor.generator import noting_draws, repeating_draws
from typedtensor._tensor.recording import saved_by
from typedtensor._tensor.tensor import Tensor
from typedtensor.nn._members import lending, loans

__all__ = [
    "checkpoint",
    "checkpoint_sequential",
    "detach_variable",
    "get_device_states",
    "noop_context_fn",
    "set_checkpoint_debug_enabled",
    "set_checkpoint_early_stop",
    "set_device_states",
]

_Result = TypeVar("_Result")
_Contexts: TypeAlias = tuple[AbstractContextManager[object], AbstractContextManager[object]]


def checkpoint(
    function: Callable[..., _Result],
    /,
    *args: Any,
    use_reentrant: bool | None = None,
    preserve_rng_state: bool = True,
    context_fn: Callable[[], _Contexts] | None = None,
    determinism_check: Literal["default", "none"] = "default",
    debug: bool = False,
    early_stop: bool = True,
    **kwargs: Any,
) -> _Result:
    """`function(*args, **kwargs)`, but what its gradients need is computed again in `backward`.

    Only the arguments stay in memory. The second run has the first one's precision, and its random
    numbers unless `preserve_rng_state` is off. It must take the same ops, which is checked, with
    their shapes and dtypes unless `determinism_check` is "none". `context_fn` gives a context for
    each of the two runs. `use_reentrant`, `debug` and `early_stop` choose among PyTorch's ways to
    the same result. Here there is one, which runs the function to its end.

    mypy checks and types this call as it would the function's own.
    """
    require_one_of("default", "none", determinism_check=determinism_check)
    if not mode.recording or mode.batches:  # a function cannot run again once its `vmap` has ended
        return function(*args, **kwargs)
    first_context, second_context = (context_fn or noop_context_fn)()
    inputs, first_precision = saved_by((*args, *kwargs.values())), precision.current()
    lent = loans.standing  # by `functional_call`, which will have returned
    with noting_draws() as draws, first_context, collecting() as nodes:
        result = function(*args, **kwargs)

    def run_again() -> None:
        random = repeating_draws(draws) if preserve_rng_state else nullcontext()
        with random, first_precision, second_context, ExitStack() as swaps:
            for each in lent:
                swaps.enter_context(lending(*each))
            function(*args, **kwargs)

    Segment(run_again, inputs, compares_shapes=determinism_check == "default").take_over(nodes)
    return result


def checkpoint_sequential(
    functions: Iterable[Callable[[Any], Any]],
    segments: int,
    input: Tensor,
    use_reentrant: bool | None = None,
    *,
    preserve_rng_state: bool = True,
) -> Tensor:
    """Call a `Sequential` or a list of functions in `segments` parts, keeping only their inputs.

    The last part runs as usual, because `backward` starts there.
    """
    steps = list(functions)
    require_count(1, segments=segments)
    if segments > len(steps):
        raise ValueError(f"cannot make {segments} segments of {len(steps)} functions")
    size = len(steps) // segments
    last = size * (segments - 1)
    for start in range(0, last, size):
        part = partial(_in_turn, steps[start : start + size])
        input = checkpoint(part, input, preserve_rng_state=preserve_rng_state)
    return _in_turn(steps[last:], input)


def _in_turn(functions: Sequence[Callable[[Any], Any]], input: Tensor) -> Tensor:
    for function in functions:
        input = function(input)
    return input


def noop_context_fn() -> _Contexts:
    """The default `context_fn`: no context for either run."""
    return nullcontext(), nullcontext()


def set_checkpoint_early_stop(enable: bool) -> AbstractContextManager[None]:
    """A block in which `checkpoint` gives what it does outside, as with its `early_stop`."""
    return nullcontext()


def set_checkpoint_debug_enabled(enabled: bool | None) -> AbstractContextManager[None]:
    """A block in which `checkpoint` gives what it does outside, as with its `debug`."""
    return nullcontext()


def detach_variable(inputs: tuple[Any, ...]) -> tuple[Any, ...]:
    """The arguments, with each tensor a new leaf that requires grad if it did."""
    return tuple(
        each.detach().requires_grad_(each.requires_grad) if isinstance(each, Tensor) else each
        for each in inputs
    )


def get_device_states(*args: object) -> tuple[list[int], list[Tensor]]:
    """The GPUs that some tensors are on, and the random state of each, for reversible layers."""
    tensors = [leaf for _, leaf in _trees.leaves(args) if isinstance(leaf, Tensor)]
    gpus = sorted({each.device.index or 0 for each in tensors if each.is_cuda})
    return gpus, [cuda.get_rng_state(gpu) for gpu in gpus]


def set_device_states(
    devices: Sequence[int], states: Sequence[Tensor], *, device_type: str | None = None
) -> None:
    """Restore what `get_device_states` gave."""
    for gpu, state in zip(devices, states, strict=True):
        cuda.set_rng_state(state, gpu)


if not TYPE_CHECKING:
    __getattr__ = partial(missing_name, __name__)
