"""Loading a state dict: all of it, or none."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from typedtensor._backend.devices import working_beside
from typedtensor._graph.modes import no_grad
from typedtensor._rules.dtypes import Inexact, show_dtype
from typedtensor._rules.promotion import category, promoted
from typedtensor._tensor.intake import as_tensor
from typedtensor._tensor.tensor import Tensor
from typedtensor._tensor.views import prepare_write


class IncompatibleKeys(NamedTuple):
    """The keys that only the module has, and those that only the state dict has."""

    missing_keys: list[str]
    unexpected_keys: list[str]


def _misfit(value: object, target: Tensor) -> str | None:
    if not isinstance(value, Tensor):
        return f"is a {type(value).__name__}, not a tensor"
    if value.shape != target.shape:
        return f"has shape {value.shape}, but the module's has {target.shape}"
    given, own = value.dtype, target.dtype
    if category(given) == category(own) and (
        isinstance(own, Inexact) or promoted(given, own) is own
    ):
        return None
    return f"is {show_dtype(given)}, but the module's is {show_dtype(own)}"


def load_into(
    owner: str,
    state: Sequence[tuple[str, Tensor, bool]],
    values: Mapping[str, object],
    strict: bool,
) -> IncompatibleKeys:
    """Copy `values` into `state`: each a key, its tensor, and whether it may be left out."""
    if not isinstance(values, Mapping):
        raise TypeError(f"load_state_dict needs a dict of tensors, got {type(values).__name__}")
    values = {
        key: as_tensor(value) if hasattr(value, "__dlpack__") else value
        for key, value in values.items()
    }
    targets = {key: tensor for key, tensor, _ in state}
    keys = IncompatibleKeys(
        [key for key, _, optional in state if key not in values and not optional],
        [key for key in values if key not in targets],
    )
    problems = [
        f"{kind} keys: {', '.join(map(str, listed))}"
        for kind, listed in zip(("missing", "unexpected"), keys, strict=True)
        if strict and listed
    ]
    problems += [
        f"{key} {problem}"
        for key, target in targets.items()
        if key in values and (problem := _misfit(values[key], target))
    ]
    if problems:
        raise RuntimeError("\n  ".join([f"the state dict does not fit {owner}:", *problems]))
    with no_grad():
        _copy_all(
            [
                (targets[key], value)
                for key, value in values.items()
                if key in targets and isinstance(value, Tensor)
            ]
        )
    return keys


def _copy_all(pairs: Sequence[tuple[Tensor, Tensor]]) -> None:
    # Whatever can fail comes before the first write. A value on the module's own memory is copied
    # aside, as an earlier write could change it.
    written = {id(target._storage) for target, _ in pairs}
    staged = [
        (value.clone() if id(value._storage) in written else value).to(target)._array
        for target, value in pairs
    ]
    for target, _ in pairs:
        prepare_write(target)
    for (target, _), array in zip(pairs, staged, strict=True):
        with working_beside(array):
            target._array[...] = array
