"""The base of all layers and models."""

from __future__ import annotations

import textwrap
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, Self, TypeVar

from typedtensor._advice import leave_out
from typedtensor._backend import devices
from typedtensor._hooks import hooks_for
from typedtensor._ops.creation.constructors import empty_like
from typedtensor._rules.dtypes import DType, Float32, float32
from typedtensor._rules.errors import OpError
from typedtensor._rules.layers import LAYERS
from typedtensor._tensor.dispatch import refuse_if_not_a_tensor
from typedtensor._tensor.memory_formats import memory_format as MemoryFormat
from typedtensor._tensor.tensor import Tensor
from typedtensor.nn import _state
from typedtensor.nn._hooked_call import call_with_hooks
from typedtensor.nn._hooks import EVERY_MODULE, Hookable
from typedtensor.nn._members import Holder, child_slots, own_buffers, own_children, own_parameters
from typedtensor.nn._moving import apply_to_own, mover, require_dtype
from typedtensor.nn._parameter import Parameter
from typedtensor.nn._state import IncompatibleKeys, StateDict

if TYPE_CHECKING:
    from typedtensor.nn._layers.containers import ModuleDict

_Forward_co = TypeVar("_Forward_co", covariant=True)
_Member = TypeVar("_Member")

leave_out(Holder, "nn.Module")


class HasForward(Protocol[_Forward_co]):
    """Lends the signature of `forward` to `__call__`."""

    @property
    def forward(self) -> _Forward_co:
        """The bound method."""


class Module(Holder, Hookable):
    """A layer or a model. Its parameters, buffers and children are its attributes."""

    training: bool = True

    if TYPE_CHECKING:  # only once `register_parametrization` has added it
        parametrizations: ModuleDict

    # A subclass raises this when its state changes form, for its `_load_from_state_dict` to read.
    _version: int = 1
    # The attributes that the repr shows.
    _shown: ClassVar[tuple[str, ...]] = ()
    # The state that a checkpoint may lack.
    _optional_state: ClassVar[tuple[str, ...]] = ()
    # What PyTorch would use if a subclass defined it, and we would not: each with what to do.
    _never_used: ClassVar[Mapping[str, str]] = {
        **dict.fromkeys(("_call_impl", "_wrapped_call_impl"), "override __call__ instead"),
        "call_super_init": "call the other base's __init__ yourself",
    }

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        foreign = [base for base in cls.__mro__ if not is_ours(base)]
        for base in filter(is_ours, cls.__mro__):
            for name, advice in vars(base).get("_never_used", {}).items():
                if any(name in vars(each) for each in foreign):
                    problem = f"{cls.__name__} defines {name}, which typedtensor would never use"
                    raise TypeError(f"{problem}; {advice}")

    def __init__(self) -> None:
        pass

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        """Compute the result. Subclasses define this; users call the module itself."""
        raise NotImplementedError(f"{type(self).__name__} has no forward method")

    if TYPE_CHECKING:

        @property
        def __call__(self: HasForward[_Forward_co]) -> _Forward_co: ...

    else:

        def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
            try:
                if self._hooks or EVERY_MODULE._hooks:
                    return call_with_hooks(self, args, kwargs)
                return self.forward(*args, **kwargs)
            except OpError as error:
                if _is_built_in(self):
                    error.op = type(self).__name__  # as the checker words it
                raise
            except AttributeError as error:
                if _is_built_in(self):
                    refuse_if_not_a_tensor(type(self).__name__, error, args)
                raise

    def _named_members(
        self,
        get_members_fn: Callable[[Module], Iterable[tuple[str, _Member]]],
        prefix: str = "",
        recurse: bool = True,
        remove_duplicate: bool = True,
    ) -> Iterator[tuple[str, _Member]]:
        seen: set[int] = set()
        owners: Iterable[tuple[str, Module]] = [(prefix, self)]
        if recurse:
            owners = self.named_modules(prefix=prefix, remove_duplicate=remove_duplicate)
        for path, module in owners:
            for name, member in get_members_fn(module):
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
            for name, child in own_children(self):
                yield from child.named_modules(memo, _joined(prefix, name), remove_duplicate)

    def modules(self, remove_duplicate: bool = True) -> Iterator[Module]:
        """This module and all beneath it, by default each once."""
        return (module for _, module in self.named_modules(remove_duplicate=remove_duplicate))

    def named_children(self) -> Iterator[tuple[str, Module]]:
        """The modules that are attributes of this one, each once, with their names."""
        return Module._named_members(self, own_children, recurse=False)

    def children(self) -> Iterator[Module]:
        """The modules that are attributes of this one, each once."""
        return (child for _, child in self.named_children())

    def named_parameters(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Parameter]]:
        """The parameters of this module and those beneath it, with their dotted names."""
        return self._named_members(
            own_parameters, prefix=prefix, recurse=recurse, remove_duplicate=remove_duplicate
        )

    def parameters(self, recurse: bool = True) -> Iterator[Parameter]:
        """The parameters of this module and those beneath it. A tied one comes once."""
        return (parameter for _, parameter in self.named_parameters(recurse=recurse))

    def named_buffers(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Tensor]]:
        """The buffers of this module and those beneath it, with their dotted names."""
        return self._named_members(
            own_buffers, prefix=prefix, recurse=recurse, remove_duplicate=remove_duplicate
        )

    def buffers(self, recurse: bool = True) -> Iterator[Tensor]:
        """The buffers of this module and those beneath it."""
        return (buffer for _, buffer in self.named_buffers(recurse=recurse))

    def get_submodule(self, target: str) -> Module:
        """The module with a dotted name, such as "encoder.layers.0"."""
        module: object = self
        for name in target.split(".") if target else ():
            module = getattr(module, name, None) if isinstance(module, Module) else None
        if not isinstance(module, Module):
            raise AttributeError(f"{type(self).__name__} has no module named {target!r}")
        return module

    def set_submodule(self, target: str, module: Module, strict: bool = False) -> None:
        """Put a module under a dotted name. With `strict`, there must be one there to replace."""
        if not target:
            raise ValueError("set_submodule needs the name of a module, got an empty one")
        if not isinstance(module, Module):
            raise ValueError(f"set_submodule needs a Module, got {type(module).__name__}")
        path, _, name = target.rpartition(".")
        parent = self.get_submodule(path)
        if strict or hasattr(parent, name):
            self.get_submodule(target)  # refuses anything else under that name
        setattr(parent, name, module)

    def get_parameter(self, target: str) -> Parameter:
        """The parameter with a dotted name, such as "encoder.norm.weight"."""
        path, _, name = target.rpartition(".")
        if not isinstance(found := getattr(self.get_submodule(path), name, None), Parameter):
            raise AttributeError(f"{type(self).__name__} has no Parameter named {target!r}")
        return found

    def get_buffer(self, target: str) -> Tensor:
        """The buffer with a dotted name, such as "norm.running_mean"."""
        path, _, name = target.rpartition(".")
        if (found := dict(own_buffers(self.get_submodule(path))).get(name)) is None:
            raise AttributeError(f"{type(self).__name__} has no Buffer named {target!r}")
        return found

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
        self,
        device: devices.DeviceLike | Float32 | Tensor[Float32] = None,
        dtype: Float32 | None = None,
        non_blocking: bool = False,
        *,
        memory_format: MemoryFormat | None = None,
    ) -> Self:
        """Move parameters, gradients and buffers to a device. Parameters stay the same objects.

        The copies are complete on return, whatever `non_blocking` says. A `dtype` is refused unless
        the model has it already. `memory_format` lays out the tensors of 4 and 5 dims.
        """
        if isinstance(device, Tensor):
            dtype, device = device.dtype, device.device
        elif isinstance(device, DType):
            device, dtype = None, device
        if dtype is not None:
            require_dtype(self, dtype)
        if device is not None:
            self._apply(mover(self, devices.resolved(device)))
        if memory_format is not None:
            self._apply(lambda t: t.to(memory_format=memory_format) if t.ndim in (4, 5) else t)
        return self

    def to_empty(self, *, device: devices.DeviceLike, recurse: bool = True) -> Self:
        """Give parameters and buffers new memory on a device, with no values set."""
        return self._apply(lambda tensor: empty_like(tensor, device=device), recurse=recurse)

    def float(self) -> Self:
        """The module itself, which must be in Float32 already. `nn.converted` changes a dtype."""
        return self.to(dtype=float32)

    def cpu(self) -> Self:
        """Move to the host's memory."""
        return self._apply(mover(self, devices.CPU))

    def cuda(self, device: int | devices.DeviceLike = None) -> Self:
        """Move to a GPU: the current one, or the one with that index or name."""
        gpu = devices.resolved(
            devices.device("cuda", device) if isinstance(device, int | None) else device
        )
        if gpu.type != "cuda":
            raise ValueError(f"cuda needs a GPU, got {gpu}")
        return self._apply(mover(self, gpu))

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        """Move or convert each tensor by `fn`. A subclass extends this to tensors of its own."""
        for child in self.children() if recurse else ():
            child._apply(fn)
        apply_to_own(self, fn)
        for hook in hooks_for(self, "after moving"):
            hook.function(self, fn)
        return self

    def state_dict(
        self, destination: StateDict | None = None, prefix: str = "", keep_vars: bool = False
    ) -> StateDict:
        """Parameters, persistent buffers and extra state by dotted name, on the module's memory.

        They are added to `destination`, if one is given. Each child adds its own by this method.
        """
        if destination is None:
            destination = OrderedDict()
            vars(destination)["_metadata"] = {}
        local_metadata = {"version": self._version}
        if (metadata := getattr(destination, "_metadata", None)) is not None:
            metadata[prefix[:-1]] = local_metadata
        for hook in hooks_for(self, "before saving"):
            hook.function(self, prefix, keep_vars)
        self._save_to_state_dict(destination, prefix, keep_vars)
        for name, child in own_children(self):
            child.state_dict(
                destination=destination, prefix=f"{prefix}{name}.", keep_vars=keep_vars
            )
        for hook in hooks_for(self, "after saving"):
            if (changed := hook.function(self, destination, prefix, local_metadata)) is not None:
                destination = changed
        return destination

    def _save_to_state_dict(self, destination: StateDict, prefix: str, keep_vars: bool) -> None:
        """Add this module's own state, without its children's."""
        _state.save_own(self, destination, prefix, keep_vars)

    def load_state_dict(
        self, state_dict: Mapping[str, object], strict: bool = True, assign: bool = False
    ) -> IncompatibleKeys:
        """Copy values in, across devices and float dtypes. If any does not fit, nothing changes.

        The values may be PyTorch's tensors. A tied weight needs only one of its names. With
        `strict=False`, missing and unexpected keys are returned and not refused. With `assign`
        the module takes the tensors themselves, which must have its dtypes, under every name.
        """
        return _state.load(self, state_dict, strict, assign)

    def _load_from_state_dict(
        self,
        state_dict: dict[str, Any],
        prefix: str,
        local_metadata: dict[str, Any],
        strict: bool,
        missing_keys: list[str],
        unexpected_keys: list[str],
        error_msgs: list[str],
    ) -> None:
        """Load this module's own state, without its children's, and list what does not fit."""
        found = missing_keys, unexpected_keys, error_msgs
        for hook in hooks_for(self, "before loading"):
            hook.function(self, state_dict, prefix, local_metadata, strict, *found)
        misfits = _state.Misfits(*found) if strict else _state.Misfits([], [], error_msgs)
        _state.load_own(self, state_dict, prefix, misfits, local_metadata.get(_state.ASSIGN, False))

    def get_extra_state(self) -> Any:
        """A subclass defines this and `set_extra_state` to save more than tensors."""
        raise NotImplementedError(f"{type(self).__name__} has no extra state")

    def set_extra_state(self, state: Any) -> None:
        """Take on what `get_extra_state` returned."""
        raise NotImplementedError(f"{type(self).__name__} has no extra state")

    def extra_repr(self) -> str:
        """The settings that the repr shows between its brackets. Subclasses may define this."""
        settings = ((name, getattr(self, name)) for name in self._shown)
        return ", ".join(
            f"{name}={value is not None}" if name == "bias" else f"{name}={value!r}"
            for name, value in settings
        )

    def _get_name(self) -> str:
        return type(self).__name__

    def _child_lines(self) -> list[str]:
        return [f"({name}): {child!r}" for name, child in child_slots(self).items()]

    def __repr__(self) -> str:
        children = self._child_lines()
        inside = "\n".join(filter(None, [self.extra_repr(), *children]))
        if children or "\n" in inside:
            inside = f"\n{textwrap.indent(inside, '  ')}\n"
        return f"{self._get_name()}({inside})"


def is_ours(cls: type) -> bool:
    """Whether a class is the library's own, and so overrides nothing behind its back."""
    return cls.__module__.startswith("typedtensor.")


def _is_built_in(module: Module) -> bool:
    return type(module).__name__ in LAYERS and is_ours(type(module))


def _joined(path: str, name: str) -> str:
    return f"{path}.{name}" if path else name
