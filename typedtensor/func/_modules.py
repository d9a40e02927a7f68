"""Modules as functions of their parameters and buffers."""

from collections.abc import Iterator, Mapping, MutableMapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, TypeAlias

from typedtensor._ops.shape.joining import stack
from typedtensor._tensor.tensor import Tensor
from typedtensor.nn._members import lending, own_buffers, own_parameters, walk
from typedtensor.nn._module import Module

State: TypeAlias = Mapping[str, Tensor]


def functional_call(
    module: Module,
    parameter_and_buffer_dicts: State | Sequence[State],
    args: Any = None,
    kwargs: Mapping[str, Any] | None = None,
    *,
    tie_weights: bool = True,
    strict: bool = False,
) -> Any:
    """Call a module with other tensors in place of its parameters and buffers of those names.

    `args` is a tuple, or the one argument. With `tie_weights`, a tensor that has several names is
    replaced under all of them. With `strict`, every parameter and buffer must be given, and nothing
    else. The module is as it was afterwards; a buffer that it assigned is put in the dict instead.
    """
    dicts = parameter_and_buffer_dicts
    dicts = [dicts] if isinstance(dicts, Mapping) else dicts
    given, places = _merged(dicts), _places(module)
    if tie_weights:
        given = _with_ties(given, places)
    if strict and given.keys() != places.keys():
        missing, unexpected = sorted(places.keys() - given), sorted(given.keys() - places)
        raise RuntimeError(f"functional_call is missing {missing}, and did not expect {unexpected}")
    with ExitStack() as swaps:
        for key, tensor in given.items():
            holder = next((each for each in dicts if key in each), {})
            swaps.enter_context(_swapped(module, key, tensor, holder))
        positional = () if args is None else args if isinstance(args, tuple) else (args,)
        return module(*positional, **(kwargs or {}))


def _merged(dicts: Sequence[State]) -> dict[str, Tensor]:
    merged: dict[str, Tensor] = {}
    for each in dicts:
        if not isinstance(each, Mapping):
            raise TypeError(f"functional_call needs dicts of tensors, got {type(each).__name__}")
        for key, tensor in each.items():
            if key in merged:
                raise ValueError(f"functional_call was given {key!r} in two dicts")
            if tensor is not None and not isinstance(tensor, Tensor):
                raise TypeError(f"{key!r} must be a tensor, not {type(tensor).__name__}")
            merged[key] = tensor
    return merged


def _places(module: Module) -> dict[str, Tensor]:
    """Every parameter and buffer, under each of its names."""
    return {
        prefix + name: tensor
        for prefix, owner in walk(module)
        for name, tensor in (*own_parameters(owner), *own_buffers(owner))
    }


def _with_ties(given: dict[str, Tensor], places: dict[str, Tensor]) -> dict[str, Tensor]:
    chosen: dict[int, str] = {}
    for key in given:
        if (
            key in places
            and given[first := chosen.setdefault(id(places[key]), key)] is not given[key]
        ):
            raise ValueError(
                f"{first!r} and {key!r} are tied, but were given different tensors; "
                "give one of them, or pass tie_weights=False"
            )
    return given | {key: given[chosen[id(old)]] for key, old in places.items() if id(old) in chosen}


@contextmanager
def _swapped(module: Module, key: str, tensor: Tensor, holder: State) -> Iterator[None]:
    path, _, name = key.rpartition(".")
    owner = module.get_submodule(path)
    if not isinstance(vars(owner).get(name), Tensor | None):
        raise TypeError(f"{key!r} is a {type(vars(owner)[name]).__name__}, not a tensor")
    with lending(owner, name, tensor):
        yield
        if vars(owner).get(name) is not tensor and isinstance(holder, MutableMapping):
            holder[key] = vars(owner).get(name)


def stack_module_state(models: Sequence[Module]) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
    """The parameters and the buffers of some like modules, stacked along a new first dim.

    They are copies with no history, for `vmap` of `functional_call` to run as an ensemble.
    """
    models = list(models)
    if not models:
        raise ValueError("stack_module_state needs at least one module")
    if len({(type(each), each.training) for each in models}) > 1:
        raise ValueError("stack_module_state needs modules of one class, all training or all not")
    parameters = _stacked([dict(each.named_parameters()) for each in models])
    return parameters, _stacked([dict(each.named_buffers()) for each in models])


def _stacked(states: Sequence[State]) -> dict[str, Tensor]:
    if odd := {key for each in states for key in each.keys() ^ states[0].keys()}:
        raise ValueError(f"only some of the modules to stack have {sorted(odd)}")
    return {
        key: stack([each[key].detach() for each in states]).requires_grad_(first.requires_grad)
        for key, first in states[0].items()
    }
