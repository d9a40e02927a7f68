"""Saving a module's state, and loading it: all of it, or none."""

from __future__ import annotations

import contextlib
import copy
import warnings
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Final, NamedTuple, TypeAlias

from typedtensor._backend.arrays import address
from typedtensor._backend.devices import working_beside
from typedtensor._backend.dry import is_dry_run
from typedtensor._graph.modes import no_grad
from typedtensor._hooks import hooks_for
from typedtensor._ops.creation.from_data import as_tensor
from typedtensor._rules.dtypes import Inexact, show_dtype
from typedtensor._rules.promotion import category, promoted
from typedtensor._tensor import base
from typedtensor._tensor.base import storage_of
from typedtensor._tensor.tensor import Tensor
from typedtensor._tensor.views import prepare_write
from typedtensor.nn._members import overrides, own_children, own_state, replace_tensor, walk

if TYPE_CHECKING:
    from typedtensor.nn._module import Module

# Extra state may be anything.
StateDict: TypeAlias = dict[str, Tensor | Any]

_Share: TypeAlias = tuple["Module", StateDict, str]

_EXTRA_STATE: Final = "_extra_state"
# The key under which `_load_from_state_dict` learns of `assign=True`.
ASSIGN: Final = "assign_to_params_buffers"


class IncompatibleKeys(NamedTuple):
    """The keys that only the module has, and those that only the state dict has."""

    missing_keys: list[str]
    unexpected_keys: list[str]


class Misfits(NamedTuple):
    """What a load has found wrong so far."""

    missing: list[str]
    unexpected: list[str]
    errors: list[str]


class _Match(NamedTuple):
    """One of a module's own tensors, and the value for it."""

    module: Module
    name: str
    target: Tensor
    value: Tensor


def save_own(module: Module, destination: StateDict, prefix: str, keep_vars: bool) -> None:
    """Add a module's own tensors and extra state to a state dict."""
    for name, tensor in own_state(module):
        destination[prefix + name] = tensor if keep_vars else tensor.detach()
    if overrides(module, "get_extra_state"):
        destination[prefix + _EXTRA_STATE] = module.get_extra_state()


def load_own(
    module: Module, values: StateDict, prefix: str, misfits: Misfits, assign: bool
) -> None:
    """Take in those of a module's own tensors that fit, and hand it its extra state."""
    _take_all(_matched(module, values, prefix, misfits, assign), assign)
    if overrides(module, "set_extra_state") and prefix + _EXTRA_STATE in values:
        module.set_extra_state(values[prefix + _EXTRA_STATE])


def load(
    model: Module, state_dict: Mapping[str, object], strict: bool, assign: bool
) -> IncompatibleKeys:
    """Load a state dict into a model, or raise and leave the model as it was."""
    if not isinstance(state_dict, Mapping):
        raise TypeError(f"load_state_dict needs a dict of tensors, got {type(state_dict).__name__}")
    modules = [module for _, module in walk(model)]
    values, misfits = _set_apart(state_dict, [] if assign else modules), Misfits([], [], [])
    if any(map(_loads_its_own_way, modules)):
        metadata = getattr(state_dict, "_metadata", {})
        with _undone_on_failure(modules):
            given = _load_in_turn(model, values, "", metadata, misfits, assign)
            return _verdict(model, set() if assign else given, misfits, strict)
    # All can be checked before the first write, so no copy is needed to fall back on.
    matches = [each for part in _parts(model, values) for each in _matched(*part, misfits, assign)]
    keys = _verdict(model, set() if assign else set(values), misfits, strict)
    _take_all(matches, assign)
    return keys


def _loads_its_own_way(module: Module) -> bool:
    return (
        overrides(module, "_load_from_state_dict")
        or overrides(module, "set_extra_state")
        or bool(hooks_for(module, "before loading") or hooks_for(module, "after loading"))
    )


def _load_in_turn(
    module: Module,
    values: StateDict,
    prefix: str,
    metadata: Mapping[str, Any],
    misfits: Misfits,
    assign: bool,
) -> set[str]:
    """Have each module load itself, parents first. Returns the keys, as they have been renamed."""
    own_metadata = dict(metadata.get(prefix[:-1], {})) | ({ASSIGN: True} if assign else {})
    module._load_from_state_dict(values, prefix, own_metadata, True, *misfits)
    given = set(values)
    for share in _shares(module, values, prefix):
        given |= _load_in_turn(*share, metadata, misfits, assign)
    for hook in hooks_for(module, "after loading"):
        hook.function(module, IncompatibleKeys(misfits.missing, misfits.unexpected))
    return given


@no_grad()
def _set_apart(state_dict: Mapping[str, object], modules: Sequence[Module]) -> StateDict:
    """The values, with PyTorch's tensors as ours, and none on memory that the load will write."""
    written = {id(storage_of(each)) for module in modules for _, each in own_state(module)}

    def apart(value: object) -> object:
        if isinstance(value, Tensor):
            return value.clone() if id(value._storage) in written else value
        return as_tensor(value.detach()) if _is_array(value) and hasattr(value, "detach") else value

    return {str(key): apart(value) for key, value in state_dict.items()}


def _is_array(value: object) -> bool:
    return hasattr(value, "__dlpack__")


def _parts(module: Module, values: StateDict, prefix: str = "") -> Iterator[_Share]:
    """Each module of a model with the values under its prefix."""
    yield module, values, prefix
    for share in _shares(module, values, prefix):
        yield from _parts(*share)


def _shares(module: Module, values: StateDict, prefix: str) -> Iterator[_Share]:
    """Each of a module's children with the values under its prefix."""
    by_child = defaultdict[str, StateDict](dict)
    for key, value in values.items():
        name, dot, _ = key.removeprefix(prefix).partition(".")
        if dot and key.startswith(prefix):
            by_child[name][key] = value
    for name, child in own_children(module):
        yield child, by_child[name], f"{prefix}{name}."


def _matched(
    module: Module, values: StateDict, prefix: str, misfits: Misfits, assign: bool
) -> list[_Match]:
    """Each of a module's own tensors with its value. What does not fit is added to `misfits`."""
    targets, matches = dict(own_state(module)), []
    names = [*targets, *[_EXTRA_STATE] * overrides(module, "set_extra_state")]
    absent = (name for name in names if prefix + name not in values)
    misfits.missing.extend(prefix + name for name in absent if name not in module._optional_state)
    children = dict(own_children(module))
    for key in values:
        name, dot, _ = key.removeprefix(prefix).partition(".")
        if key.startswith(prefix) and name not in (children if dot else names):
            misfits.unexpected.append(key)
    for name, target in targets.items():
        if (key := prefix + name) in values:
            value = as_tensor(values[key]) if _is_array(values[key]) else values[key]
            if problem := _misfit(value, target, assign):
                misfits.errors.append(f"{key} {problem}")
            else:
                matches.append(_Match(module, name, target, value))
    return matches


def _misfit(value: object, target: Tensor, assign: bool) -> str | None:
    if not isinstance(value, Tensor):
        return f"is a {type(value).__name__}, not a tensor"
    if value.shape != target.shape:
        return f"has shape {value.shape}, but the module's has {target.shape}"
    given, own = value.dtype, target.dtype
    converts = category(given) == category(own) and (
        isinstance(own, Inexact) or promoted(given, own) is own
    )
    if given is own or (converts and not assign):
        return None
    return f"is {show_dtype(given)}, but the module's is {show_dtype(own)}"


def _verdict(model: Module, given: set[str], misfits: Misfits, strict: bool) -> IncompatibleKeys:
    """The keys to report, or an error that lists every problem."""
    missing = [] if strict and _are_tied(model, misfits.missing, given) else misfits.missing
    problems = [
        f"{kind} keys: {', '.join(keys)}"
        for kind, keys in (("missing", missing), ("unexpected", misfits.unexpected))
        if strict and keys
    ]
    if problems := problems + misfits.errors:
        heading = f"the state dict does not fit {type(model).__name__}:"
        raise RuntimeError("\n  ".join([heading, *problems]))
    return IncompatibleKeys(missing, misfits.unexpected)


def _are_tied(model: Module, missing: list[str], given: set[str]) -> bool:
    """Whether the memory of every missing key is filled under another name."""
    if not missing:
        return True
    targets = {prefix + name: t for prefix, each in walk(model) for name, t in own_state(each)}
    filled = defaultdict[int, list[Tensor]](list)
    for key in given & targets.keys():
        filled[id(storage_of(targets[key]))].append(targets[key])

    def is_filled(target: Tensor) -> bool:
        others = () if target._is_immutable else filled[id(storage_of(target))]
        return any(_covers(each, target) for each in others)

    return all(key in targets and is_filled(targets[key]) for key in missing)


def _covers(whole: Tensor, part: Tensor) -> bool:
    """Whether writing one tensor sets every element of another on the same block of memory."""
    outer, inner = _span(whole), _span(part)
    has_no_gaps = len(outer) == whole._array.nbytes
    return whole is part or (has_no_gaps and outer.start <= inner.start < inner.stop <= outer.stop)


def _span(tensor: Tensor) -> range:
    """The addresses from a tensor's first byte to its last."""
    array = tensor._array
    reaches = [(size - 1) * step for size, step in zip(array.shape, array.strides, strict=True)]
    start = address(array) + sum(each for each in reaches if each < 0)
    return range(start, start + sum(map(abs, reaches)) + array.itemsize)


def _take_all(matches: Sequence[_Match], assign: bool) -> None:
    if not assign:  # an immutable buffer keeps its values, and the module gets another
        with no_grad():
            fixed = [
                each._replace(value=each.value.to(each.target))
                for each in matches
                if each.target._is_immutable
            ]
        _copy_all([(each.target, each.value) for each in matches if not each.target._is_immutable])
        matches = fixed
    for module, name, _, value in matches:
        replace_tensor(module, name, value)


@no_grad()
def _copy_all(pairs: Sequence[tuple[Tensor, Tensor]]) -> None:
    """Write in order, so that of tied tensors the last wins. Whatever can fail comes first."""
    if is_dry_run():  # only an op knows to spare a tensor that has data
        for target, value in pairs:
            target.copy_(value)
        return
    if any(target.is_meta and not value.is_meta for target, value in pairs):
        problem = "load_state_dict copies nothing into a tensor on the meta device"
        warnings.warn(f"{problem}; pass assign=True, or call to_empty first", stacklevel=6)
    staged = [value.to(target)._array for target, value in pairs]
    for target, _ in pairs:
        prepare_write(target)
    for (target, _), array in zip(pairs, staged, strict=True):
        with working_beside(array):
            target._array[...] = array


@contextlib.contextmanager
def _undone_on_failure(modules: Sequence[Module]) -> Iterator[None]:
    """Put back the modules' extra state, attributes and tensors if the block raises."""
    with contextlib.ExitStack() as undo:
        for module in modules:
            undo.callback(_restore_attributes, module, dict(vars(module)))
        for tensor in {id(t): t for each in modules for _, t in own_state(each)}.values():
            alias = tensor.detach()
            undo.callback(_restore_tensor, tensor, alias, storage_of(alias).writes, alias.clone())
        for module in modules:
            if overrides(module, "set_extra_state"):
                # A module may have no state to give before its first load.
                with contextlib.suppress(Exception):
                    undo.callback(module.set_extra_state, copy.deepcopy(module.get_extra_state()))
        yield
        undo.pop_all()


def _restore_attributes(module: Module, attributes: dict[str, Any]) -> None:
    vars(module).clear()
    vars(module).update(attributes)


def _restore_tensor(tensor: Tensor, alias: Tensor, writes: int, values: Tensor) -> None:
    if storage_of(alias).writes != writes:
        base.share(tensor, alias)  # `data` may have been set
        _copy_all([(tensor, values)])
