"""Calls of ops: each is answered by its rule."""

from __future__ import annotations

import inspect
import typing
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any, Final, NamedTuple

from typedtensor._analysis.facts import effects
from typedtensor._analysis.findings import Kind
from typedtensor._analysis.inference import binding, values
from typedtensor._analysis.inference.explore import Answer
from typedtensor._analysis.inference.premises import Premises
from typedtensor._analysis.inference.values import ANYTHING, AnyDType, Layer, OneOf, Run, Value
from typedtensor._analysis.state import joins
from typedtensor._analysis.state.objects import (
    CONSTANTS,
    MISSING,
    Arguments,
    Array,
    Device,
    Given,
    List,
    PackedSequence,
    Scale,
    Shifted,
    Tensor,
    Test,
)
from typedtensor._rules import dtypes
from typedtensor._rules.errors import DTypeError, OptionError
from typedtensor._rules.index import ALIASES, FIELDS, PARAMETERS, RULES, WRITES
from typedtensor._rules.nn.sequences import Packed
from typedtensor._rules.sizes.dims import Opaque, Symbolic, Unknown
from typedtensor._rules.slices import Slice
from typedtensor._rules.spec import Spec

if TYPE_CHECKING:
    from typedtensor._analysis.python.interpreter import Interpreter

_KINDS: Final[dict[type, Kind]] = {DTypeError: "dtype", OptionError: "option"}
_SHARING: Final = ("", "Tensor", "nn", "special", "linalg")  # they offer ops of the core too
_SPECIAL_NAMES: Final = {"expit": "sigmoid", "psi": "digamma", "gammaln": "lgamma"}
_PACKING: Final = ("nn.pack_padded_sequence", "nn.pack_sequence")
_UNPACKING: Final = ("pad_packed_sequence", "unpack_sequence", "RNN", "GRU", "LSTM")
_NUMPY_KEYWORDS: Final = {"axis": "dim", "keepdims": "keepdim"}
_AS_THEY_ARE: Final = (Symbolic, Unknown, Opaque, values.Variadic, Layer, *values.DTYPES)
_RUNS_A_STEP: Final = 2  # a rule runs about this often in the time that a statement takes


class _Takes(NamedTuple):
    """Which kinds of value a rule's parameter takes."""

    tensors: bool
    sizes: bool
    floats: bool
    sequences: bool
    none: bool
    anything: bool


@cache
def key_of(name: str) -> str | None:
    """The op that an external name stands for, if any."""
    if not name.startswith("tt."):
        return None
    package, _, last = name.removeprefix("tt.").rpartition(".")
    core = _SPECIAL_NAMES.get(last, last) if package == "special" else ALIASES.get(last, last)
    candidates = [
        f"{package}.{last}",
        *[core] * (package in _SHARING),
        f"nn.{last}" * (not package),
    ]
    return next((each for each in candidates if each in RULES), None)


def apply(vm: Interpreter, key: str, /, *positional: Value, **named: Value) -> Value:
    """Call an op."""
    return call(vm, key, Arguments(positional, named))


def call(vm: Interpreter, key: str, arguments: Arguments) -> Value:
    """Call an op with arguments that may not all be known."""
    rule, name = RULES[key], key.rpartition(".")[2]
    given = _bound(PARAMETERS[key].split(), rule, arguments)
    if key == "arange" and given and isinstance(end := given.get("end"), Shifted):
        given |= {"start": 0, "end": end.by} if end.start is given.get("start") else {}
    result = _unknown(rule) if given is None else answer(vm, name, rule, given)
    if given is None or arguments.others is not MISSING:
        if key in WRITES:
            vm.forget(*arguments.positional[:1])
    elif key == "nn.pad_packed_sequence" and type(result) is tuple:  # the lengths stay on the CPU
        result = effects.of_op(vm, key, given, result[0]), *result[1:]
    else:
        result = effects.of_op(vm, key, given, result, _without_tensors(rule))
    if key in FIELDS:
        vm.named_results[id(result)] = result, FIELDS[key].split()
    if key in _PACKING:
        return PackedSequence(result) if type(result) is Tensor else ANYTHING
    is_in_place = name.endswith("_") and not name.endswith("__")
    first = next(iter(arguments.positional), None)
    is_unseen = type(result) is not Tensor or None in result.cells
    return first if is_in_place and type(first) is Tensor and is_unseen else result


@cache
def _without_tensors(rule: Callable[..., Any]) -> frozenset[str]:
    declared = binding.parameters(rule).values()
    return frozenset(
        e.name for e in declared if e.name == "lengths" or not _takes(e.annotation).tensors
    )


def ask(vm: Interpreter, rule: Callable[..., Any], arguments: Arguments, name: str = "") -> Value:
    """Call a function of the rules, as the source of our layers does."""
    if not inspect.isfunction(rule):
        return ANYTHING
    by_position = [
        "*" * (each.kind is each.VAR_POSITIONAL) + each.name
        for each in binding.parameters(rule).values()
        if each.kind <= each.VAR_POSITIONAL
    ]
    given = _bound(by_position, rule, arguments)
    return _unknown(rule) if given is None else answer(vm, name or rule.__name__, rule, given)


def _bound(names: Sequence[str], rule: Any, arguments: Arguments) -> dict[str, Value] | None:
    """The arguments by their parameters' names, or None if it is not known which goes where."""
    positional, named, others = arguments
    wanted = binding.parameters(rule)
    plain = [each for each in names if not each.startswith("*")]
    if plain and plain[0] not in wanted and "input" in wanted and "input" not in plain:
        plain[0] = "input"  # a method's receiver
    is_variadic = len(plain) < len(names)
    if not values.is_fixed(positional[: len(plain)]) or (
        len(positional) > len(plain) and not is_variadic
    ):
        return None
    given = dict(zip(plain, positional, strict=False))
    for name, value in named.items():
        given[name if name in wanted else _NUMPY_KEYWORDS.get(name, name)] = value
    if is_variadic:
        name = names[-1][1:]
        by_keyword = [given.pop(each) for each in {name, "size"} if each in given]
        given[name] = (*positional[len(plain) :], *by_keyword)
    if others is not MISSING:
        given = dict.fromkeys(wanted, ANYTHING) | given
    return given


def answer(
    vm: Interpreter, name: str, rule: Callable[..., Any], given: Mapping[str, Value]
) -> Value:
    """What a rule makes of some values. If it certainly refuses them, the path ends."""
    asked = {
        parameter: _argument(vm, name, rule, parameter, value)
        for parameter, value in given.items()
        if parameter in binding.parameters(rule)
    }
    found = _asked(vm, rule, asked)
    if found.error is not None:
        everything = tuple(asked.values())
        loose = dict(zip(asked, values.loosened(everything), strict=True))
        if values.is_generic(everything) or _asked(vm, rule, loose).error is None:
            vm.surprises += 1
            return _unknown(rule)  # whether that is so is for the function's signature to say
        kind = _KINDS.get(type(found.error), "shape")
        vm.fail(kind, found.error.args[0], subject=name, given=everything)
    if found.divisions:
        vm.learn(Premises(even=found.divisions))
    for gap in found.gaps:
        vm.note_gap(gap, name)
    if found.result is ANYTHING:
        return _unknown(rule)
    return _as_value(vm.simplified(found.result))


def _asked(vm: Interpreter, rule: Callable[..., Any], asked: Mapping[str, Value]) -> Answer:
    found = binding.ask(rule, asked, vm.premises)
    vm.steps += 1 + found.runs // _RUNS_A_STEP
    return found


def _unknown(rule: Callable[..., Any]) -> Value:
    gives_a_tensor = inspect.get_annotations(rule).get("return") in (Spec, "Spec")
    return Tensor(values.any_tensor()) if gives_a_tensor else ANYTHING


def _as_value(result: Value) -> Value:
    if type(result) is Spec:
        return Tensor(result)
    if type(result) is Run:
        return Run(_as_value(result.item), result.count)
    if type(result) is OneOf:
        return joins.join_all(map(_as_value, result.options))
    if type(result) in (tuple, list):
        return tuple(map(_as_value, result))
    # A rule gives None where it leaves the result to the op's signature.
    is_plain = type(result) in CONSTANTS or isinstance(result, _AS_THEY_ARE)
    return result if is_plain and result is not None else ANYTHING


@cache
def _takes(annotation: Any) -> _Takes:
    leaves, pending = set(), [annotation]
    while pending:
        each = pending.pop()
        leaves.add(typing.get_origin(each) or each)
        pending += typing.get_args(each)
    anything = not leaves.isdisjoint((object, Any, inspect.Parameter.empty))

    def takes(*kinds: type) -> bool:
        return anything or not leaves.isdisjoint(kinds)

    return _Takes(
        tensors=takes(Spec),
        sizes=takes(int),
        floats=takes(float, complex),
        sequences=takes(tuple, Sequence),
        none=takes(type(None)),
        anything=anything,
    )


def _argument(vm: Interpreter, name: str, rule: Any, parameter: str, value: Value) -> Value:
    if type(value) is Layer:
        return value
    if parameter == "key" and name in ("index", "set_item"):
        return _as_index(vm, value)
    declared = binding.parameters(rule)[parameter]
    takes = _takes(declared.annotation)
    if declared.kind is declared.VAR_POSITIONAL:
        return tuple(converted(vm, name, each, takes, is_item=len(value) > 1) for each in value)
    if parameter == "target" and type(value) is Given and "device" in value.name:
        return vm.guess(Opaque(str))
    return converted(vm, name, value, takes)


def field(vm: Interpreter, name: str, value: Value, annotation: Any) -> Value:
    """A value as the field of a layer's rule."""
    return converted(vm, name, value, _takes(annotation))


def converted(
    vm: Interpreter, name: str, value: Value, takes: _Takes, is_item: bool = False
) -> Value:
    """A value as a rule takes it, or ANYTHING if it is not of a kind that the rule can judge."""
    match value:
        case Tensor(spec):
            return spec if takes.tensors else ANYTHING
        case PackedSequence(Tensor(spec)):
            return Packed(*spec) if name in _UNPACKING else ANYTHING
        case Array(spec) if takes.anything or name == "from_numpy":
            return spec
        case Array(spec):
            return _scalar(value, takes) if not spec.shape else ANYTHING
        case None:
            return None if takes.none else ANYTHING
        case Scale(made_of):
            return Opaque(float) if takes.floats and made_of <= vm.integers else ANYTHING
        case Given() if (takes.sizes or takes.floats) and not takes.none and vm.is_integer(value):
            return value.size
        case Given():
            is_size = takes.sizes and not (takes.tensors or takes.floats)
            is_single = is_item or not takes.sequences
            return value.size if is_size and is_single else ANYTHING
        case Test():
            return OneOf((False, True))
        case Device():
            return Opaque(str) if takes.anything else ANYTHING
        case OneOf(options):
            kept = [each for each in options if each is not None or takes.none]
            if len(kept) > 1 and not takes.sequences:
                kept = [each for each in kept if type(each) is not tuple]
            return values.one_of(converted(vm, name, each, takes, is_item) for each in kept)
        case Run(item, count):
            return Run(converted(vm, name, item, takes, True), count)
        case float() if takes.sizes and not (takes.floats or takes.tensors):
            vm.fail("dtype", f"needs an integer, got {value}; divide with //", subject=name)
    if type(value) in (tuple, List, range):
        return _sequence(vm, name, value, takes)
    is_wanted = takes.sizes or takes.floats or not takes.tensors
    return (
        value
        if is_wanted and (type(value) in CONSTANTS or isinstance(value, _AS_THEY_ARE))
        else ANYTHING
    )


def _scalar(scalar: Array, takes: _Takes) -> Value:
    """One of numpy's numbers, which ops take as they do Python's."""
    if isinstance(scalar.spec.dtype, dtypes.Integer) and (takes.sizes or takes.floats):
        return values.NumpyInteger() if scalar.number is None else scalar.number
    if not takes.floats:
        return ANYTHING
    if isinstance(scalar.spec.dtype, dtypes.Floating):
        return values.NumpyNumber(float)
    return OneOf((True, values.NumpyInteger(), *map(values.NumpyNumber, (float, complex))))


def _sequence(vm: Interpreter, name: str, value: Value, takes: _Takes) -> Value:
    items = vm.items(value)
    if takes.sequences:
        return tuple(converted(vm, name, each, takes, True) for each in items)
    if takes.tensors and any(type(each) is Tensor for each in items):
        kind = "tuple" if type(value) is tuple else "list"
        vm.fail("shape", f"needs a tensor, got a {kind} of them", subject=name)
    return ANYTHING


def _as_index(vm: Interpreter, key: Value) -> Value:
    """A subscript as the rules take it. Here alone a list differs from a tuple: it is an index."""
    if type(key) is not tuple:
        return _one_key(vm, key)
    keys = tuple(_one_key(vm, each) for each in key)
    return ANYTHING if any(each is ANYTHING for each in keys) else keys


def _one_key(vm: Interpreter, key: Value) -> Value:
    match key:
        case Tensor(spec) | Array(spec):
            return spec
        case Slice(Unknown() as start, Shifted() as stop, None) if stop.start is start:
            return Slice(0, stop.by)
        case Slice():
            return Slice(*map(_bound_of_slice, key))
    if type(key) not in (tuple, List, range):
        return key if key is None or key is ... or values.is_size(key) else ANYTHING
    return _listed_index(vm, key)


def _listed_index(vm: Interpreter, key: Value) -> Value:
    if type(key) not in (tuple, List, range):
        dtype = dtypes.bool_ if isinstance(key, bool | Test) else dtypes.int64
        return Spec(dtype, ()) if dtype is dtypes.bool_ or values.is_size(key) else ANYTHING
    items = vm.items(key)
    rows = [_listed_index(vm, joins.any_item([each])) for each in items]
    if not rows or any(each is ANYTHING for each in rows):
        return ANYTHING
    row = values.joined(rows)
    return row.with_shape((values.length(items), *row.shape))


def _bound_of_slice(bound: Value) -> Value:
    return bound if bound is None or values.is_size(bound) or type(bound) is float else Unknown()


def unknown_tensor(dtype: Value = None) -> Tensor:
    """A tensor of any shape."""
    known = dtype if isinstance(dtype, values.DTYPES) else AnyDType()
    return Tensor(values.tensor(known, values.any_shape()))
