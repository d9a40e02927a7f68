"""The tensors that an op is given."""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Final, NamedTuple

from typedtensor._analysis.facts import cells
from typedtensor._analysis.inference import values
from typedtensor._analysis.inference.values import OneOf, Run, Value
from typedtensor._analysis.state.objects import (
    CONSTANTS,
    Array,
    Device,
    Facts,
    List,
    PackedSequence,
    Tensor,
    Test,
)
from typedtensor._rules.sizes.dims import Opaque
from typedtensor._rules.slices import Slice

if TYPE_CHECKING:
    from typedtensor._analysis.python.interpreter import Interpreter

_NO_TENSORS: Final = (*CONSTANTS, *values.SIZES, *values.DTYPES, Opaque, Test, Array, Slice, Device)
_OPTIONS: Final = {"device", "dtype", "generator", "memory_format", "non_blocking", "pin_memory"}
_DEEPEST: Final = 4


class Operand(NamedTuple):
    """A tensor that an op is certainly given."""

    parameter: str
    tensor: Tensor
    facts: Facts

    @property
    def has_dims(self) -> bool:
        """Whether it certainly has."""
        return any(map(values.is_size, self.tensor.spec.shape))


class Call(NamedTuple):
    """One call of an op."""

    key: str
    given: Mapping[str, Value]
    operands: list[Operand]
    unknown: set[str]  # the parameters that may be given other tensors too

    @property
    def name(self) -> str:
        """The op's, without its package."""
        return self.key.rpartition(".")[2]

    def operand(self, parameter: str) -> Operand | None:
        """The tensor that one parameter is given, if it is given just that."""
        is_single = type(self.given.get(parameter)) is Tensor
        return next((e for e in self.operands if is_single and e.parameter == parameter), None)

    @property
    def first(self) -> Operand | None:
        """The first argument, if that is a tensor."""
        return self.operand(next(iter(self.given), ""))


def read(vm: Interpreter, key: str, given: Mapping[str, Value], plain: Container[str]) -> Call:
    """A call. Its `plain` parameters take a tensor only for the number in it."""
    call = Call(key, given, [], set())
    for parameter, value in given.items():
        if type(value) in CONSTANTS or parameter in plain or parameter in _OPTIONS:
            continue
        for each in _tensors(value, _DEEPEST):
            if each is None:
                call.unknown.add(parameter)
            else:
                call.operands.append(Operand(parameter, each, cells.facts_of(vm, each)))
    return call


def _tensors(value: Value, depth: int) -> Iterator[Tensor | None]:
    """Those in an argument, and None wherever there may be one."""
    if type(value) is Tensor:
        yield value
    elif type(value) is PackedSequence:
        yield value.step
    elif type(value) is Run:
        yield from _tensors(value.item, depth)
    elif type(value) is OneOf:
        yield from (None for each in value.options for _ in _tensors(each, depth))
    elif type(value) in (tuple, List) and depth:
        for each in value if type(value) is tuple else value.items:
            yield from _tensors(each, depth - 1)
    elif not isinstance(value, _NO_TENSORS):
        yield None


def any_of(tests: Iterable[bool | None]) -> bool | None:
    """`any`, where None is not known."""
    found = set(tests)
    return True if True in found else None if None in found else False


def all_of(*tests: bool | None) -> bool | None:
    """`all`, where None is not known."""
    return False if False in tests else None if None in tests else True
