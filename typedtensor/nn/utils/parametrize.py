"""Computing a module's parameter or buffer from other tensors, each time that it is read."""

from __future__ import annotations

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache, partial
from typing import Any, SupportsIndex, TypeVar

from typedtensor._graph.modes import no_grad
from typedtensor._rules.dtypes import show_dtype
from typedtensor._tensor.tensor import Tensor
from typedtensor.nn._layers.containers import ModuleDict, ModuleList
from typedtensor.nn._module import Module
from typedtensor.nn._moving import take_memory
from typedtensor.nn._parameter import Buffer, Parameter

__all__ = [
    "ParametrizationList",
    "cached",
    "is_parametrized",
    "register_parametrization",
    "remove_parametrizations",
    "transfer_parametrizations_and_params",
    "type_before_parametrizations",
]

_M = TypeVar("_M", bound=Module)


class _Cache(threading.local):
    values: dict[ParametrizationList, Tensor] | None = None


_cache = _Cache()


@contextmanager
def cached() -> Iterator[None]:
    """Compute each parametrized tensor only once in this block, in this thread."""
    outer = _cache.values
    _cache.values = {} if outer is None else outer
    try:
        yield
    finally:
        _cache.values = outer


class ParametrizationList(ModuleList[Any]):
    """The modules that compute one tensor, in order, and the tensors that the first one takes.

    Those are `original`, or else `original0`, `original1` and so on if its `right_inverse` gives
    several. `register_parametrization` makes this, as `module.parametrizations[name]`.
    """

    original: Tensor

    def __init__(self, modules: Sequence[Module], original: Tensor, unsafe: bool = False) -> None:
        if not modules:
            raise ValueError("ParametrizationList needs at least one module")
        super().__init__(modules)
        self.unsafe, was = unsafe, original.detach()
        parts: Any = original
        with no_grad():
            for module in reversed(self):
                parts = _inverted_if_possible(module, parts)
        self.is_tensor = isinstance(parts, Tensor)
        self.ntensors = len(parts := _as_tensors(parts))
        if self.is_tensor:
            _require_dtype(parts[0], original)
        # The original takes its new value last, so that a refusal leaves it as it was.
        for name, part in zip(self._original_names(), parts, strict=True):
            _register_like(self, name, part.detach(), original)
        if not unsafe:
            _require_alike(self(), was, "a parametrization")
        if self.is_tensor:
            _set(original, parts[0])
            _register_as_it_is(self, "original", original, isinstance(original, Parameter))

    def _original_names(self) -> list[str]:
        return ["original"] if self.is_tensor else [f"original{i}" for i in range(self.ntensors)]

    def forward(self) -> Tensor:
        """Compute the tensor."""
        first, *others = self
        value: Tensor = first(*(getattr(self, name) for name in self._original_names()))
        for module in others:
            value = module(value)
        return value

    @no_grad()
    def right_inverse(self, value: Tensor) -> None:
        """Set the originals so that they give `value`, by each module's `right_inverse`."""
        for module in reversed(self):
            if not hasattr(module, "right_inverse"):
                kind = type(module).__name__
                raise RuntimeError(f"{kind} has no right_inverse, so its tensor cannot be assigned")
            value = module.right_inverse(value)
        originals, parts = [getattr(self, n) for n in self._original_names()], _as_tensors(value)
        if len(parts) != len(originals):
            raise ValueError(f"right_inverse gave {len(parts)} tensors for {len(originals)}")
        for original, part in zip(originals, parts, strict=True):
            _require_dtype(part, original)
        for original, part in zip(originals, parts, strict=True):
            _set(original, part)


def _inverted_if_possible(parametrization: Any, value: object) -> object:
    if hasattr(parametrization, "right_inverse"):
        with suppress(NotImplementedError):
            return parametrization.right_inverse(value)
    return value


def _as_tensors(parts: object) -> list[Tensor]:
    several: list[Any] = list(parts) if isinstance(parts, Sequence) else [parts]
    for each in several:
        if not isinstance(each, Tensor):
            raise ValueError(f"right_inverse must give tensors, got {type(each).__name__}")
    return several


def _show(tensor: Tensor) -> str:
    return f"{show_dtype(tensor.dtype)} {tensor.shape}"


def _require_dtype(part: Tensor, original: Tensor) -> None:
    if part.dtype is not original.dtype or part.device != original.device:
        raise ValueError(
            f"right_inverse must keep the dtype and device, but gave {_show(part)} on "
            f"{part.device} for {_show(original)} on {original.device}"
        )


def _require_alike(result: object, before: Tensor, source: str) -> None:
    if not isinstance(result, Tensor):
        raise ValueError(f"{source} must give a tensor, got {type(result).__name__}")
    if _show(result) != _show(before):
        raise ValueError(
            f"{source} must keep the dtype and shape, but gave {_show(result)} for "
            f"{_show(before)}; pass unsafe=True to allow that"
        )


def _set(tensor: Tensor, values: Tensor) -> None:
    """Give a tensor other values. It stays the same object, so that an optimizer keeps it."""
    if (values.dtype, values.shape) == (tensor.dtype, tensor.shape):
        tensor.data = values
    else:
        tensor.grad = None
        take_memory(tensor, values)


def _register_like(module: Module, name: str, values: Tensor, model: Tensor) -> None:
    if isinstance(model, Parameter):
        module.register_parameter(name, Parameter(values, model.requires_grad))
    else:
        module.register_buffer(name, values.requires_grad_(model.requires_grad))


def _register_as_it_is(module: Module, name: str, tensor: Any, is_parameter: bool) -> None:
    (module.register_parameter if is_parameter else module.register_buffer)(name, tensor)


def _read(name: str, module: Module) -> Tensor:
    steps: ParametrizationList = module.parametrizations[name]
    if (values := _cache.values) is None:
        return steps()
    if steps not in values:
        values[steps] = steps()
    return values[steps]


def _write(name: str, module: Module, value: Tensor) -> None:
    if isinstance(value, Parameter | Buffer) or not isinstance(value, Tensor):
        raise TypeError(
            f"{name} is parametrized, so it takes only a plain tensor's values, "
            f"not a {type(value).__name__}; call remove_parametrizations first"
        )
    module.parametrizations[name].right_inverse(value)


@cache
def _class_with(base: type, names: tuple[str, ...]) -> type:
    """A subclass that computes some attributes. It never changes, so copies may share it."""

    def reduce(module: Module, protocol: SupportsIndex) -> tuple[Any, ...]:
        return _blank, (base, names), module.__getstate__()  # pickle cannot find this class

    properties = {name: property(partial(_read, name), partial(_write, name)) for name in names}
    body = {**properties, "__reduce_ex__": reduce, "__module__": __name__}
    return type(f"Parametrized{base.__name__}", (base,), body) if names else base


def _blank(base: type, names: tuple[str, ...]) -> object:
    return object.__new__(_class_with(base, names))


def register_parametrization(
    module: _M, tensor_name: str, parametrization: Module, *, unsafe: bool = False
) -> _M:
    """Have a parameter or buffer read as `parametrization(original)`. Returns the module.

    The original moves to `module.parametrizations[tensor_name].original`. If the parametrization
    has a method `right_inverse`, that gives its first value, and lets the tensor be assigned. A
    further parametrization takes the result of those before it. Unless `unsafe`, each must keep
    the tensor's dtype and shape.
    """
    if not isinstance(parametrization, Module):
        raise TypeError(f"a parametrization must be a Module, got {type(parametrization).__name__}")
    parametrization.train(module.training)
    if is_parametrized(module, tensor_name):
        if not unsafe:
            before = getattr(module, tensor_name)
            _require_alike(after := parametrization(before), before, "a parametrization")
            _require_alike(_inverted_if_possible(parametrization, after), before, "right_inverse")
        module.parametrizations[tensor_name].append(parametrization).unsafe |= unsafe
        return module
    original = {**module._parameters, **module._buffers}.get(tensor_name)
    if original is None:
        owner = type(module).__name__
        raise ValueError(f"{owner} has no parameter or buffer named {tensor_name!r}")
    base = type_before_parametrizations(module)
    held: ModuleDict = module.parametrizations if is_parametrized(module) else ModuleDict()
    held[tensor_name] = ParametrizationList([parametrization], original, unsafe)
    delattr(module, tensor_name)
    module.parametrizations = held
    module.__class__ = _class_with(base, tuple(held))
    return module


def remove_parametrizations(module: _M, tensor_name: str, leave_parametrized: bool = True) -> _M:
    """Make a tensor a plain member again, with its present value or else the original's."""
    if not is_parametrized(module, tensor_name):
        raise ValueError(f"{type(module).__name__}.{tensor_name} is not parametrized")
    steps, base = module.parametrizations[tensor_name], type_before_parametrizations(module)
    if not (steps.is_tensor or leave_parametrized):
        raise ValueError(f"{tensor_name} has several originals, so leave_parametrized must be True")
    originals = [getattr(steps, name) for name in steps._original_names()]
    tensor, is_parameter = originals[0], isinstance(originals[0], Parameter)
    if leave_parametrized:
        with no_grad():
            value = getattr(module, tensor_name)
        if steps.is_tensor:
            _set(tensor, value)
        else:  # as in PyTorch, what is not being trained becomes a buffer
            is_parameter = any(each.requires_grad for each in originals)
            tensor = Parameter(value) if is_parameter else value
    del module.parametrizations[tensor_name]
    module.__class__ = _class_with(base, tuple(module.parametrizations))
    if not module.parametrizations:
        del module.parametrizations
    _register_as_it_is(module, tensor_name, tensor, is_parameter)
    return module


def is_parametrized(module: Module, tensor_name: str | None = None) -> bool:
    """Whether one tensor of a module is parametrized, or with no name whether any is."""
    held = getattr(module, "parametrizations", None)
    if not isinstance(held, ModuleDict):
        return False
    return len(held) > 0 if tensor_name is None else tensor_name in held


def type_before_parametrizations(module: Module) -> type:
    """A module's own class. A parametrized module is of a subclass that was made for it."""
    return type(module).__bases__[0] if is_parametrized(module) else type(module)


def transfer_parametrizations_and_params(
    from_module: Module, to_module: _M, tensor_name: str | None = None
) -> _M:
    """Have one module share another's parametrizations and originals: all, or one tensor's."""
    if not is_parametrized(from_module):
        return to_module
    for name in list(from_module.parametrizations) if tensor_name is None else [tensor_name]:
        steps = from_module.parametrizations[name]
        if not hasattr(to_module, name):
            to_module.register_parameter(name, Parameter(getattr(from_module, name)))
        for parametrization in steps:
            register_parametrization(to_module, name, parametrization, unsafe=steps.unsafe)
        for original in steps._original_names():
            setattr(to_module.parametrizations[name], original, getattr(steps, original))
    return to_module
