"""The base of all layers and models."""

from __future__ import annotations

import textwrap
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Final, Protocol, Self, TypeVar

from typedtensor._advice import LeftOut
from typedtensor._backend import devices
from typedtensor._rules.dtypes import DType
from typedtensor._rules.errors import OpError
from typedtensor._rules.registry import LAYERS
from typedtensor._tensor.dispatch import refuse_if_not_a_tensor
from typedtensor._tensor.tensor import Tensor
from typedtensor.nn._hooks import Hook, HookHandle, call_with_hooks
from typedtensor.nn._parameter import Buffer, Parameter, move_in_place, successor_of
from typedtensor.nn._state import IncompatibleKeys, load_into

_Forward_co = TypeVar("_Forward_co", covariant=True)
_Member = TypeVar("_Member")

_PLAIN_CONTAINERS = (list, tuple, dict, set, frozenset, deque)
_TO_CONVERT = "build the model with dtype=, or take a copy with nn.converted(model, dtype)"


class HasForward(Protocol[_Forward_co]):
    """Lends the signature of `forward` to `__call__`."""

    @property
    def forward(self) -> _Forward_co:
        """The bound method."""


class Module:
    """A layer or a model. Its parameters, buffers and children are its attributes."""

    training: bool = True

    _hooks: Sequence[Hook] = ()
    # The members that were set to None. Each keeps its place in the order for the next one.
    _vacated: frozenset[str] = frozenset()
    # The attributes that the repr shows.
    _shown: ClassVar[tuple[str, ...]] = ()
    # The state that a checkpoint may lack.
    _optional_state: ClassVar[tuple[str, ...]] = ()

    def __init__(self) -> None:
        pass

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        """Compute the result. Subclasses define this; users call the module itself."""
        raise NotImplementedError(f"{type(self).__name__} has no forward method")

    if TYPE_CHECKING:

        @property
        def __call__(self: HasForward[_Forward_co]) -> _Forward_co: ...

    else:

        def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
            try:
                if self._hooks:
                    return call_with_hooks(self, tuple(self._hooks), args, kwargs)
                return self.forward(*args, **kwargs)
            except OpError as error:
                if _is_built_in(self):
                    error.op = type(self).__name__  # as the checker words it
                raise
            except AttributeError as error:
                if _is_built_in(self):
                    refuse_if_not_a_tensor(type(self).__name__, error, args)
                raise

        # Hidden from checkers, which would otherwise let any misspelt name be assigned.
        def __setattr__(self, name: str, value: object) -> None:
            object.__setattr__(self, name, _admitted(self, name, value))

        register_buffer = LeftOut("assign it, as in self.mask = nn.Buffer(mask)")
        register_parameter = LeftOut("assign it, as in self.bias = nn.Parameter(bias), or None")
        bfloat16, double, float, half = (LeftOut(_TO_CONVERT) for _ in range(4))

    def _own(self, kind: type[_Member]) -> list[tuple[str, _Member]]:
        members = []
        for name, value in vars(self).items():
            if isinstance(value, kind):
                members.append((name, value))
            elif isinstance(value, _PLAIN_CONTAINERS):  # it may have been filled since
                _refuse_hidden_members(self, name, value)
        return members

    def _named(
        self, kind: type[_Member], prefix: str, recurse: bool, remove_duplicate: bool
    ) -> Iterator[tuple[str, _Member]]:
        seen: set[int] = set()
        owners = self.named_modules(None, prefix, remove_duplicate) if recurse else [(prefix, self)]
        for path, module in owners:
            for name, member in module._own(kind):
                if not (remove_duplicate and id(member) in seen):
                    seen.add(id(member))
                    yield _joined(path, name), member

    def named_modules(
        self, memo: set[Module] | None = None, prefix: str = "", remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Module]]:
        """This module and all beneath it, but those in `memo`, with their dotted names."""
        memo = set() if memo is None else memo
        if self not in memo:
            if remove_duplicate:
                memo.add(self)
            yield prefix, self
            for name, child in self._own(Module):
                yield from child.named_modules(memo, _joined(prefix, name), remove_duplicate)

    def modules(self) -> Iterator[Module]:
        """This module and all beneath it, each once."""
        return (module for _, module in self.named_modules())

    def named_children(self) -> Iterator[tuple[str, Module]]:
        """The modules that are attributes of this one, each once, with their names."""
        return self._named(Module, "", recurse=False, remove_duplicate=True)

    def children(self) -> Iterator[Module]:
        """The modules that are attributes of this one, each once."""
        return (child for _, child in self.named_children())

    def named_parameters(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Parameter]]:
        """The parameters of this module and those beneath it, with their dotted names."""
        return self._named(Parameter, prefix, recurse, remove_duplicate)

    def parameters(self, recurse: bool = True) -> Iterator[Parameter]:
        """The parameters of this module and those beneath it. A tied one comes once."""
        return (parameter for _, parameter in self.named_parameters(recurse=recurse))

    def named_buffers(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Buffer]]:
        """The buffers of this module and those beneath it, with their dotted names."""
        return self._named(Buffer, prefix, recurse, remove_duplicate)

    def buffers(self, recurse: bool = True) -> Iterator[Buffer]:
        """The buffers of this module and those beneath it."""
        return (buffer for _, buffer in self.named_buffers(recurse=recurse))

    def add_module(self, name: str, module: Module | None) -> None:
        """Assign a child under a name that is computed."""
        if module is not None and not isinstance(module, Module):
            raise TypeError(f"{type(self).__name__} needs a module, got {type(module).__name__}")
        if not isinstance(name, str) or not name or "." in name:
            raise KeyError(f"a module's name must be a string with no dots, got {name!r}")
        if hasattr(self, name) and not isinstance(getattr(self, name), Module | None):
            raise KeyError(f"{type(self).__name__} already has an attribute {name!r}")
        setattr(self, name, module)

    def get_submodule(self, target: str) -> Module:
        """The module with a dotted name, such as "encoder.layers.0"."""
        for name, module in self.named_modules(remove_duplicate=False):
            if name == target:
                return module
        raise AttributeError(f"{type(self).__name__} has no module named {target!r}")

    def get_parameter(self, target: str) -> Parameter:
        """The parameter with a dotted name, such as "encoder.norm.weight"."""
        return self._find(Parameter, target)

    def get_buffer(self, target: str) -> Buffer:
        """The buffer with a dotted name, such as "norm.running_mean"."""
        return self._find(Buffer, target)

    def _find(self, kind: type[_Member], target: str) -> _Member:
        for name, member in self._named(kind, "", recurse=True, remove_duplicate=False):
            if name == target:
                return member
        raise AttributeError(f"{type(self).__name__} has no {kind.__name__} named {target!r}")

    def apply(self, fn: Callable[[Module], object]) -> Self:
        """Call `fn` on every module beneath this one, children first, and then on this one."""
        for child in self.children():
            child.apply(fn)
        fn(self)
        return self

    def train(self, mode: bool = True) -> Self:
        """Put this module and those beneath it into training mode, or take them out."""
        if not isinstance(mode, bool):
            raise ValueError(f"train needs True or False, got {mode!r}")
        self.training = mode
        for child in self.children():
            child.train(mode)
        return self

    def eval(self) -> Self:
        """Put this module and those beneath it into evaluation mode."""
        return self.train(False)

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        """Freeze or thaw every parameter."""
        for parameter in self.parameters():
            parameter.requires_grad_(requires_grad)
        return self

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Drop the gradient of every parameter, or fill it with zeros."""
        for parameter in self.parameters():
            grad = parameter.grad
            parameter.grad = None if set_to_none or grad is None else grad.detach().zero_()

    def to(
        self, device: devices.DeviceLike = None, dtype: None = None, *, non_blocking: bool = False
    ) -> Self:
        """Move parameters, their gradients and buffers to a device. Each stays the same object.

        The copies are complete on return, whatever `non_blocking` says. A `dtype` is refused.
        """
        if isinstance(device, DType | Tensor) or dtype is not None:
            raise TypeError(f"Module.to only moves between devices; {_TO_CONVERT}")
        if device is not None:
            move_in_place([*self.parameters(), *self.buffers()], devices.resolved(device))
        return self

    def cpu(self) -> Self:
        """Move to the host's memory."""
        return self.to("cpu")

    def cuda(self, device: int | None = None) -> Self:
        """Move to a GPU: the current one, or the one with that index."""
        return self.to(devices.device("cuda", device))

    def _state(self, prefix: str = "") -> Iterator[tuple[str, Tensor, bool]]:
        """Each key of the state dict, its tensor, and whether a checkpoint may lack it."""
        for path, module in self.named_modules(remove_duplicate=False):
            saved = [(name, each) for name, each in module._own(Buffer) if each.persistent]
            for name, tensor in [*module._own(Parameter), *saved]:
                yield prefix + _joined(path, name), tensor, name in module._optional_state

    def state_dict(self, *, prefix: str = "", keep_vars: bool = False) -> dict[str, Tensor]:
        """Parameters and persistent buffers by dotted name. They share the module's memory."""
        return {key: each if keep_vars else each.detach() for key, each, _ in self._state(prefix)}

    def load_state_dict(
        self, state_dict: Mapping[str, object], strict: bool = True
    ) -> IncompatibleKeys:
        """Copy values in, across devices and float dtypes. If any does not fit, none is copied.

        The values may be PyTorch's tensors. With `strict=False`, missing and unexpected keys are
        returned and not refused.
        """
        return load_into(type(self).__name__, list(self._state()), state_dict, strict)

    def register_forward_pre_hook(
        self, hook: Callable[..., object], *, prepend: bool = False, with_kwargs: bool = False
    ) -> HookHandle:
        """Call `hook(module, args)` before `forward`. What it returns replaces the arguments.

        With `with_kwargs` it takes `(module, args, kwargs)` and may return `(args, kwargs)`.
        """
        return HookHandle(self, Hook(hook, before=True, with_kwargs=with_kwargs), prepend)

    def register_forward_hook(
        self, hook: Callable[..., object], *, prepend: bool = False, with_kwargs: bool = False
    ) -> HookHandle:
        """Call `hook(module, args, output)` after `forward`. What it returns replaces the output.

        With `with_kwargs` it takes `(module, args, kwargs, output)`.
        """
        return HookHandle(self, Hook(hook, before=False, with_kwargs=with_kwargs), prepend)

    def extra_repr(self) -> str:
        """The settings that the repr shows between its brackets. Subclasses may define this."""
        settings = ((name, getattr(self, name)) for name in self._shown)
        return ", ".join(
            f"{name}={value is not None}" if name == "bias" else f"{name}={value!r}"
            for name, value in settings
        )

    def __repr__(self) -> str:
        children = [f"({name}): {child!r}" for name, child in self._own(Module)]
        inside = "\n".join(filter(None, [self.extra_repr(), *children]))
        if children or "\n" in inside:
            inside = f"\n{textwrap.indent(inside, '  ')}\n"
        return f"{type(self).__name__}({inside})"


_MEMBERS: Final = (Module, Parameter, Buffer)


def _is_built_in(module: Module) -> bool:
    cls = type(module)
    return cls.__name__ in LAYERS and cls.__module__.startswith("typedtensor.")


def _joined(path: str, name: str) -> str:
    return f"{path}.{name}" if path else name


def _admitted(module: Module, name: str, value: object) -> object:
    """What an assignment stores. None that would quietly drop trained or saved state passes."""
    old = vars(module).get(name)
    if not isinstance(old, _MEMBERS):
        if isinstance(value, _PLAIN_CONTAINERS):
            _refuse_hidden_members(module, name, value)
        elif isinstance(value, _MEMBERS) and name not in module._vacated:
            vars(module).pop(name, None)  # members are ordered by when they became members
    elif value is None:
        module._vacated |= {name}
    elif not isinstance(value, _MEMBERS):
        if isinstance(old, Buffer) and isinstance(value, Tensor):
            return successor_of(old, value)
        kind = next(kind for kind in _MEMBERS if isinstance(old, kind))
        fix = "wrap it in nn.Parameter, or copy_ into the old one under tt.no_grad()"
        raise TypeError(
            f"{type(module).__name__}.{name} is a {kind.__name__}, so it cannot be assigned "
            f"a {type(value).__name__}" + f"; {fix}" * isinstance(value, Tensor)
        )
    return value


def _refuse_hidden_members(module: Module, name: str, container: Any) -> None:
    pending, seen = [container], {id(container)}
    while pending:
        items = each.values() if isinstance(each := pending.pop(), dict) else each
        for kind in set(map(type, items)):  # quick even for a vocabulary
            if not issubclass(kind, (Module, Parameter, *_PLAIN_CONTAINERS)):
                continue
            found = {id(item): item for item in items if type(item) is kind}
            if issubclass(kind, _PLAIN_CONTAINERS):
                pending += [found[key] for key in found.keys() - seen]
                seen.update(found)
            elif not found.keys() <= _registered(module):
                held, holder = _proper_holder(kind, container)
                raise TypeError(
                    f"{type(module).__name__}.{name} is a plain {type(container).__name__} of "
                    f"{held}, which would never be trained, moved or saved; use nn.{holder}"
                )


def _proper_holder(kind: type, container: object) -> tuple[str, str]:
    if issubclass(kind, Parameter):
        return "parameters", "ParameterList"
    return "modules", "ModuleDict" if isinstance(container, dict) else "ModuleList"


def _registered(module: Module) -> set[int]:
    """The ids of the modules and parameters beneath one. A plain list of these loses nothing."""
    found, pending = {id(module)}, [module]
    while pending:
        for value in vars(pending.pop()).values():
            if isinstance(value, Module | Parameter) and id(value) not in found:
                found.add(id(value))
                pending += [value] if isinstance(value, Module) else []
    return found
