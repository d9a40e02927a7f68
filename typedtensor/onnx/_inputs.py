"""The file's inputs: their names, their dynamic axes, and examples at other sizes."""

import inspect
import itertools
import typing
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from types import UnionType
from typing import Any, NamedTuple, TypeAlias, TypeVar, TypeVarTuple, Union, get_args, get_origin

import numpy as np

from typedtensor import _trees
from typedtensor._annotations import (
    evaluated,
    expanded,
    item_annotation,
    signature_of,
)
from typedtensor._ops.creation.from_data import from_numpy
from typedtensor._rules.patterns import bare_symbol
from typedtensor._rules.sizes.dims import Dim, Symbol, Symbolic, substituted, symbols_of
from typedtensor._tensor.base import Tensor
from typedtensor._tensor.checking import pattern_of
from typedtensor.nn import Module
from typedtensor.onnx._errors import ExportError
from typedtensor.onnx._graph import Dims
from typedtensor.onnx._tracer import on_host

DynamicAxes: TypeAlias = Mapping[str, Mapping[int, str] | Sequence[int]]
DynamicShapes: TypeAlias = Mapping[str, object] | Sequence[object]
Sizes: TypeAlias = Mapping[str, int]


class Input(NamedTuple):
    """A tensor among the arguments, with a size or a formula for each dim."""

    name: str
    example: Tensor
    shape: tuple[Dim, ...]

    @property
    def dims(self) -> Dims:
        """The dims as the file declares them."""
        return tuple(dim if isinstance(dim, int) else str(dim) for dim in self.shape)

    def at(self, sizes: Sizes) -> Tensor:
        """Another example at other sizes, drawn from this one so that it is as valid."""
        random = np.random.default_rng(0)
        array = on_host(self.example)
        known = {Symbol(name): size for name, size in sizes.items()}
        shape = [typing.cast("int", substituted(dim, known)) for dim in self.shape]
        if not array.size:
            array = np.ones(shape, array.dtype)
        elif array.ndim:
            array = array[np.ix_(*map(np.resize, map(np.arange, array.shape), shape))]
        if self.example._dtype.is_floating_point:
            array = array * random.uniform(0.9, 1, shape).astype(array.dtype)
        return from_numpy(np.array(array)).to(self.example.device)


@dataclass
class Inputs:
    """A call's arguments, the inputs among them, and the example's size on each dynamic axis."""

    arguments: inspect.BoundArguments
    each: list[Input]
    sizes: dict[str, int]
    # Named dims, as against TypeVars, make no promise that the model takes any size.
    named_dims: set[str]

    def filled(self, tensors: Sequence[Tensor]) -> inspect.BoundArguments:
        """The arguments with other tensors in the inputs' places."""
        supply = iter(tensors)
        filled = _trees.mapped(
            lambda leaf: next(supply) if isinstance(leaf, Tensor) else leaf,
            self.arguments.arguments,
        )
        return inspect.BoundArguments(self.arguments.signature, filled)

    def fix(self, axis: str) -> None:
        """Give an axis its size in the example for good."""
        known = {Symbol(axis): self.sizes.pop(axis)}
        self.each = [
            each._replace(shape=tuple(substituted(dim, known) for dim in each.shape))
            for each in self.each
        ]


def named(defaults: Sequence[str], given: Sequence[str] | None, kind: str) -> list[str]:
    """The names of the inputs or of the outputs: those given, and then the default ones."""
    if isinstance(given, str):
        raise TypeError(f"export needs a list as {kind}_names, got {given!r}")
    names = [*(given or ()), *defaults[len(given or ()) :]]
    if len(names) > len(defaults):
        raise ValueError(f"export got {len(names)} {kind}_names for {len(defaults)} {kind}s")
    if len(set(names)) < len(names) or not all(names):
        raise ValueError(f"export needs a distinct name for each {kind}, got {names}")
    return names


def axes_given(name: str, entry: Mapping[int, str] | Sequence[int], ndim: int) -> dict[int, str]:
    """An entry of `dynamic_axes`, as a name for each position from the left."""
    if not all(isinstance(position, int) and -ndim <= position < ndim for position in entry):
        raise ValueError(f"dynamic_axes gives {entry} for {name}, which has {ndim} dims")
    if isinstance(entry, Mapping):
        if not all(isinstance(axis, str) and axis for axis in entry.values()):
            raise TypeError(f"dynamic_axes needs a name for each axis, got {entry} for {name}")
        return {position % ndim: axis for position, axis in entry.items()}
    return {position % ndim: f"{name}_{position % ndim}" for position in entry}


def _axes_by_path(
    arguments: inspect.BoundArguments, shapes: DynamicShapes
) -> dict[_trees.Path, dict[int, str]]:
    """The entries of `dynamic_shapes` as those of `dynamic_axes`, by the path to each tensor."""
    given = arguments.arguments
    if not isinstance(shapes, Mapping):
        if len(shapes) != len(given):
            raise ValueError(f"dynamic_shapes needs an entry for each of {[*given]}, got {shapes}")
        shapes = dict(zip(given, shapes, strict=True))
    return dict(_entries(given, shapes, ()))


def _entries(value: object, entry: Any, path: _trees.Path) -> Iterator[tuple[_trees.Path, Any]]:
    items, parts = _trees.children(value), _trees.children(entry)
    label = ".".join(map(str, path)) or "the arguments"
    if entry is None:
        yield from ((inner, {}) for inner, _ in _trees.leaves(value, path))
    elif isinstance(value, Tensor) and parts is not None:
        dynamic = {k: dim for k, dim in parts.items() if not isinstance(dim, int | None)}
        # A TypeVar, a named dim and PyTorch's Dim all have a name.
        axes = {k: getattr(dim, "__name__", dim) for k, dim in dynamic.items()}
        if not all(isinstance(axis, str) for axis in axes.values()):
            raise TypeError(f'dynamic_shapes needs names such as "batch", got {entry} for {label}')
        yield path, axes
    elif items is None or parts is None:
        raise ValueError(
            f"dynamic_shapes is not nested as the arguments are: {entry!r} for {label}"
        )
    else:
        if isinstance(entry, list | tuple) and len(parts) == len(items):
            parts = dict(zip(items, parts.values(), strict=True))
        for key, part in parts.items():
            if key not in items:
                raise ValueError(f"dynamic_shapes names {key!r}, which is none of {[*items]}")
            yield from _entries(items[key], part, (*path, key))


def read_inputs(
    model: Module,
    method: Callable[..., Any],
    arguments: inspect.BoundArguments,
    names: Sequence[str] | None,
    dynamic_axes: DynamicAxes,
    dynamic_shapes: DynamicShapes,
) -> Inputs:
    """Find the inputs, and their axes as they are given or else as they are annotated."""
    by_path = _axes_by_path(arguments, dynamic_shapes)
    found = [each for each in _trees.leaves(arguments.arguments) if isinstance(each[1], Tensor)]
    defaults = [".".join(map(str, path)) for path, _ in found]
    # The model's own type parameters were settled when it was built.
    settled = {
        p.__name__ for cls in type(model).__mro__ for p in getattr(cls, "__parameters__", ())
    }
    inputs = Inputs(arguments, [], {}, set())
    patterns: list[list[Dim]] = []
    for name, (path, tensor) in zip(named(defaults, names, "input"), found, strict=True):
        pattern: list[Dim] = list(tensor._array.shape)
        if (entry := by_path.get(path, dynamic_axes.get(name))) is not None:
            for position, axis in axes_given(name, entry, tensor.ndim).items():
                pattern[position] = Symbolic.of(Symbol(axis))
        else:
            shape = _shape_of_argument(method, arguments, path)
            pattern = _pattern(shape, name, tensor)
            inputs.named_dims.update(_named_dims(shape))
        patterns.append(pattern)
        inputs.each.append(Input(name, tensor, ()))
    _solve(inputs, patterns, settled)
    return inputs


def _solve(inputs: Inputs, patterns: list[list[Dim]], settled: set[str]) -> None:
    """Give each symbol its size in the example, and each input its shape."""
    known: dict[Symbol, Dim] = {}
    for each, pattern in zip(inputs.each, patterns, strict=True):
        for dim, size in zip(pattern, each.example._array.shape, strict=True):
            if symbol := bare_symbol(dim):
                known.setdefault(symbol, size)
    fixed = {symbol: size for symbol, size in known.items() if symbol.name in settled}
    for number, (each, pattern) in enumerate(zip(inputs.each, patterns, strict=True)):
        shape: list[Dim] = []
        for dim, size in zip(pattern, each.example._array.shape, strict=True):
            if not isinstance(dim, Symbolic) or {s.name for s in symbols_of(dim)} <= settled:
                shape.append(size)
                continue
            if not symbols_of(dim) <= known.keys():  # such as 2*T, with T nowhere on its own
                known.setdefault(symbol := Symbol(str(dim)), size)
                dim = Symbolic.of(symbol)
            if (expected := substituted(dim, known)) != size:
                raise ValueError(f"export got {expected} for {dim}, and then {size} in {each.name}")
            shape.append(substituted(dim, fixed))
        inputs.each[number] = each._replace(shape=tuple(shape))
    inputs.sizes = {s.name: typing.cast("int", n) for s, n in known.items() if s not in fixed}


def returned_dims(method: Callable[..., Any], result: object, path: _trees.Path) -> Dims:
    """The leading dims that a method's annotation gives to the part of its result at `path`."""
    try:
        annotation = evaluated(signature_of(method).return_annotation, method)
        pattern = pattern_of(_shape_in(annotation, result, path))
    except NameError:
        return ()
    leading = itertools.takewhile(lambda dim: dim is not ..., pattern)
    return tuple(dim if isinstance(dim, int) else str(dim) for dim in leading)


def _shape_of_argument(
    method: Callable[..., Any], arguments: inspect.BoundArguments, path: _trees.Path
) -> Any:
    parameter, value = arguments.signature.parameters[path[0]], arguments.arguments[path[0]]
    if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
        value, path = value[path[1]], path[1:]
    try:
        return _shape_in(evaluated(parameter.annotation, method), value, path[1:])
    except NameError as error:
        raise ExportError(
            f"cannot read the annotation of {parameter.name}, as {error} at run time; "
            "import it, or give this input's dynamic_axes"
        ) from None


def _shape_in(annotation: Any, value: Any, path: _trees.Path) -> Any:
    """The shape that a value's annotation gives to the tensor at `path` within it, or Any."""
    for key in path:
        annotation = item_annotation(_alternative_for(value, annotation), key)
        value = (_trees.children(value) or {})[key]
    return (*get_args(_alternative_for(value, annotation)), Any, Any)[1]


def _alternative_for(value: object, annotation: Any) -> Any:
    annotation = expanded(annotation)
    origin = get_origin(annotation) or annotation
    if origin in (Union, UnionType):
        members = (_alternative_for(value, member) for member in get_args(annotation))
        return next((member for member in members if member is not Any), Any)
    if typing.is_typeddict(origin):
        return annotation if isinstance(value, dict) else Any
    if not isinstance(origin, type) or origin is Any or getattr(origin, "_is_protocol", False):
        return Any
    return annotation if isinstance(value, origin) else Any


def _pattern(shape: Any, name: str, tensor: Tensor) -> list[Dim]:
    pattern, sizes = pattern_of(shape), tensor._array.shape
    dims = [dim for dim in pattern if dim is not ...]
    spare = len(sizes) - len(dims)
    if spare < 0 or (spare and ... not in pattern):
        raise ValueError(f"{name} is annotated with {len(dims)} dims, but has shape {sizes}")
    if spare:
        gap = pattern.index(...)
        run = next(
            (p for p in getattr(shape, "__parameters__", ()) if type(p) is TypeVarTuple), None
        )
        dims[gap:gap] = [
            sizes[gap + i] if run is None else Symbolic.of(Symbol(f"{run.__name__}_{i}"))
            for i in range(spare)
        ]
    return dims


def _named_dims(annotation: Any) -> Iterator[str]:
    if not isinstance(annotation, TypeVar) and not get_args(annotation):
        yield getattr(annotation, "__name__", "")
    for argument in get_args(annotation):
        yield from _named_dims(argument)
