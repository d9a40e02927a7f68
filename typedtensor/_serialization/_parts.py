"""The state of the parts of a run, and putting it back into the very objects that the run holds."""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack
from typing import Any, NamedTuple, Protocol, TypeAlias, TypeGuard

from typedtensor._graph.modes import no_grad
from typedtensor._serialization import _limits
from typedtensor._serialization._versions import versions_of, with_versions
from typedtensor._tensor.generator import Generator
from typedtensor._tensor.tensor import Tensor


class Stateful(Protocol):
    """A module, an optimizer, an `Ema`, a `DataLoader`, or anything else with these methods."""

    def state_dict(self) -> Mapping[str, Any]:
        """What is to be saved."""

    def load_state_dict(self, state_dict: Any, /) -> object:
        """Take on what was saved, or raise and change nothing."""


Part: TypeAlias = Stateful | Generator | Tensor | dict[Any, Any] | list[Any]


def is_stateful(value: object) -> TypeGuard[Stateful]:
    """Whether something saves and loads its own state."""
    # The class is asked too, as a dict whose keys are attributes may claim to have anything.
    owner = type(value) if isinstance(value, dict) else value
    return hasattr(owner, "state_dict") and hasattr(owner, "load_state_dict")


def state_of(part: object, depth: int = 0) -> Any:
    """A part as values that `save` takes."""
    if isinstance(part, Generator):
        return part.get_state()
    if is_stateful(part):
        return part.state_dict()
    if depth > _limits.MAX_DEPTH:
        raise ValueError(
            f"cannot save a part that holds itself, or nests more than {_limits.MAX_DEPTH} levels"
        )
    return _mapped(part, lambda child: state_of(child, depth + 1))


def borrowers(parts: Mapping[str, Part], states: Mapping[str, Any]) -> list[str]:
    """Where the parts have a tensor on the memory of another, such as a model's `state_dict()`."""
    leaves = list(_leaves(parts, states))
    modules: list[Any] = [live for _, live, _ in leaves if hasattr(live, "named_parameters")]
    owned = {
        _memory(each) for module in modules for each in (*module.parameters(), *module.buffers())
    }
    found = []
    for where, live, _ in sorted(leaves, key=lambda leaf: not _is_trained(leaf.saved)):
        if isinstance(live, Tensor):
            found += [where] if _memory(live) in owned else []
            owned.add(_memory(live))
    return found


class Restoration:
    """Restores parts in place, all or none: `plan` it, and then `carry_out` the plan.

    `adopt` gives a saved tensor its device, when there is no live one to copy it into.
    """

    def __init__(self, adopt: Callable[[Tensor], Tensor]) -> None:
        self._adopt = adopt
        self._pairs: list[tuple[Part, Any]] = []
        self._writes: dict[Tensor, Tensor] = {}  # the live tensor for each saved one
        self._loads: list[tuple[Stateful | Generator, Any]] = []
        self._refilled: set[int] = set()

    def plan(
        self, parts: Mapping[str, Part], states: Mapping[str, Any], borrowed: Collection[str]
    ) -> str | None:
        """Pair the parts, the model first, with saved states. Says what does not fit, if any."""
        self._pairs = [(part, states[name]) for name, part in parts.items()]
        # These had memory of their own when they were saved, and must have it again.
        separate = set(borrowers(parts, states)).difference(borrowed)
        for where, live, saved in _leaves(parts, states):
            if not isinstance(live, Tensor):
                if saved is None:
                    return f"it has no {where}"
                self._loads.append((live, saved))
            elif not _fits(live, saved):
                if where in parts or (_is_trained(live) and where not in separate):
                    return f"its {where} is {_shown(saved)}, and this one is {_shown(live)}"
            elif where in parts or where not in separate or _is_trained(saved):
                self._writes[saved] = live
        return None

    def carry_out(self) -> None:
        """Change the parts. After an error, they are as they were."""
        model, *others = self._loads
        with ExitStack() as undo:
            for saved, live in self._writes.items():
                earlier = _copied(live)
                _write(live, saved)
                undo.callback(_write, live, earlier)
            for part, state in others:
                undo.callback(_load, part, _copied(state_of(part)))
                _load(part, self._placed(part, state))
            _load(model[0], self._placed(*model))  # last, so that it needs no copy to fall back on
            undo.pop_all()
        for live_part, state in self._pairs:
            self._merged(live_part, state)

    def _placed(self, part: object, state: Any) -> Any:
        """A state with those tensors on their device that its part may keep and not copy."""
        if isinstance(part, Generator) or hasattr(part, "param_groups"):
            return state
        if not hasattr(part, "named_parameters"):
            return self._adopted(state)
        extras = [key for key in state if key.endswith("_extra_state")]
        state.update({key: self._adopted(state[key]) for key in extras})
        return state

    def _adopted(self, saved: Any) -> Any:
        if not isinstance(saved, Tensor):
            return _mapped(saved, self._adopted)
        moved = self._adopt(saved)
        return saved if moved is saved else moved.detach().requires_grad_(saved.requires_grad)

    def _merged(self, live: Any, saved: Any) -> Any:
        """The saved value, made of live objects as far as they can stand for it."""
        if isinstance(live, Generator) or is_stateful(live):
            return live
        if isinstance(saved, Tensor) and saved in self._writes:
            return live
        if not _alike(live, saved):
            return self._adopted(saved)
        own = _children(live)
        merged = {key: self._merged(own.get(key), item) for key, item in _children(saved).items()}
        if isinstance(live, tuple):
            make = getattr(live, "_make", tuple) if len(live) == len(merged) else tuple
            return make(merged.values())
        # A container that is live in two places can hold only one of the two that were saved.
        target = type(saved)() if id(live) in self._refilled else live
        self._refilled.add(id(live))
        target.clear()
        if isinstance(target, list):
            target.extend(merged.values())
        else:
            for key, item in merged.items():
                target[key] = item
        return target


class _Leaf(NamedTuple):
    where: str
    live: Tensor | Generator | Stateful
    saved: Any


def _leaves(parts: Mapping[str, object], states: Mapping[str, Any]) -> Iterator[_Leaf]:
    """All that is to be restored in place, at any depth, each with what was saved in its place."""
    for where, live in parts.items():
        saved = states.get(where)
        if isinstance(live, Tensor | Generator) or is_stateful(live):
            yield _Leaf(where, live, saved)
        elif children := _children(live):
            counterparts = _children(saved) if _alike(live, saved) else {}
            for key, child in children.items():
                if not isinstance(child, float | int | str):  # of which a history has many
                    inner = f"{where}[{key!r}]"
                    yield from _leaves({inner: child}, {inner: counterparts.get(key)})


def _children(value: object) -> dict[Any, Any]:
    if isinstance(value, list | tuple):
        return dict(enumerate(value))
    return dict(value) if isinstance(value, dict) else {}


def _alike(live: object, saved: object) -> bool:
    return any(isinstance(live, kind) and isinstance(saved, kind) for kind in (dict, list, tuple))


def _mapped(value: object, function: Callable[[Any], Any]) -> Any:
    """A container with a function applied to each of its items. Anything else is itself."""
    if isinstance(value, Mapping):
        return with_versions(
            {key: function(item) for key, item in value.items()}, versions_of(value)
        )
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(map(function, value))
    return value


def _is_trained(value: object) -> bool:
    """Whether an optimizer may hold a tensor, and so would go on with it if it were replaced."""
    from typedtensor.nn import Parameter

    return isinstance(value, Tensor) and (
        isinstance(value, Parameter) or (value.requires_grad and value.is_leaf)
    )


def _fits(live: Tensor, saved: object) -> bool:
    array = live._array
    repeats = any(
        size > 1 and not step for size, step in zip(array.shape, array.strides, strict=True)
    )
    return (
        isinstance(saved, Tensor)
        and (saved.dtype, saved.shape) == (live.dtype, live.shape)
        and not (repeats and array.size)
    )


def _shown(value: object) -> str:
    if isinstance(value, Tensor):
        return f"{value.dtype.name} of shape {value.shape}"
    return "missing" if value is None else f"a {type(value).__name__}"


def _memory(tensor: Tensor) -> int:
    return id(tensor._storage or tensor)


def _copied(state: Any) -> Any:
    """A state that loading another into its owner will not change."""
    return state.detach().clone() if isinstance(state, Tensor) else _mapped(state, _copied)


@no_grad()
def _write(tensor: Tensor, values: Tensor) -> None:
    if not (tensor._is_immutable and _are_same(tensor, values.to(tensor.device))):
        tensor.copy_(values)


def _are_same(left: Tensor, right: Tensor) -> bool:
    return bool(((left == right) | (left.isnan() & right.isnan())).all())


def _load(part: Stateful | Generator, state: Any) -> None:
    if isinstance(part, Generator):
        part.set_state(state)
    else:
        part.load_state_dict(state)
