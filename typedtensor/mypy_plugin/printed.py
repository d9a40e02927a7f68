"""Comparing two types as mypy prints them, which is all that its errors hold of them."""

import ast
import operator
from collections.abc import Callable, Iterator
from typing import Any, Final, NamedTuple

from typedtensor._rules.dims import (
    Dim,
    Symbol,
    Symbolic,
    Unknown,
    differ,
    substituted,
    symbols_of,
)
from typedtensor._rules.divisibility import closing
from typedtensor._rules.dtypes import DTYPES, show_dtype
from typedtensor.mypy_plugin import values
from typedtensor.mypy_plugin.premises import Premises
from typedtensor.mypy_plugin.values import Run, Value, Variadic

_OPERATORS: Final[dict[str, Callable[[Any, Any], Value]]] = {
    "Add": operator.add,
    "Sub": operator.sub,
    "Mul": operator.mul,
    "FloorDiv": operator.floordiv,
}
_TENSORS: Final = ("Tensor", "Parameter", "Buffer")
_DTYPES: Final = set(map(show_dtype, DTYPES))


class Difference(NamedTuple):
    """Two dtypes or two shapes that do not agree."""

    is_dtype: bool
    got: str
    wanted: str
    advice: str = ""


class NotAboutTensorsError(Exception):
    """The two types differ in something other than dtypes and shapes."""


class Comparison:
    """Finds how a type differs from the one that is wanted, given what holds at that place.

    With `any_branch`, a union passes if one member may: the code chose among them by a size.
    """

    def __init__(self, premises: Premises, *, any_branch: bool) -> None:
        self._premises, self._any_branch = premises, any_branch
        self._sizes = {Symbol(each.name): _by_name(n) for each, n in premises.sizes.items()}
        self._even = {repr(each) for each in premises.even}

    def differences(self, got: ast.expr, wanted: ast.expr) -> Iterator[Difference]:
        """Each dtype and shape that differs."""
        if len(_members(got)) > 1:
            yield from self._of_union(_members(got), wanted)
            return
        for option in _members(wanted):
            if (found := self._of_pair(got, option)) is not None:
                yield from found
                return
        raise NotAboutTensorsError

    def _of_union(self, options: list[ast.expr], wanted: ast.expr) -> list[Difference]:
        found = {ast.unparse(each): list(self.differences(each, wanted)) for each in options}
        for text, differences in found.items():
            # After a loop mypy also offers what the variable held before it.
            if "Any" in text and not differences:
                return []
            if self._any_branch and all(each.advice for each in differences):
                return []
        return [each for differences in found.values() for each in differences]

    def _of_pair(self, got: ast.expr, wanted: ast.expr) -> list[Difference] | None:
        (name, args), (wanted_name, wanted_args) = _generic(got), _generic(wanted)
        is_tensor = name in _TENSORS and wanted_name in (name, "Tensor")
        if is_tensor and len(args) == len(wanted_args) == 2:
            dtypes, shapes = zip(args, wanted_args, strict=True)
            return [*self._of_dtypes(*map(ast.unparse, dtypes)), *self._of_shapes(*shapes)]
        if "Any" in (name, wanted_name) or ast.unparse(got) == ast.unparse(wanted):
            return []
        if name == wanted_name and name in ("tuple", "list") and len(args) == len(wanted_args):
            pairs = zip(args, wanted_args, strict=True)
            return [each for pair in pairs for each in self.differences(*pair)]
        return None

    def _of_dtypes(self, got: str, wanted: str) -> Iterator[Difference]:
        is_narrowed = (
            bool(self._premises.ruled_out or self._premises.same_dtypes)
            and not {got, wanted} <= _DTYPES
        )
        if got != wanted and "Any" not in (got, wanted) and not is_narrowed:
            yield Difference(True, got, wanted)

    def _of_shapes(self, got_type: ast.expr, wanted_type: ast.expr) -> Iterator[Difference]:
        got, wanted = _shape(got_type), _shape(wanted_type)
        if any(isinstance(dim, Run) for dim in got + wanted):
            return
        difference = Difference(False, values.show(got), values.show(wanted))
        unequal = [pair for pair in zip(got, wanted, strict=False) if pair[0] != pair[1]]
        if len(got) != len(wanted) or not all(map(values.is_fixed, unequal)):
            yield difference
            return
        gaps = [substituted(a - b, self._sizes) for a, b in unequal]
        divisions = {each for gap in gaps for each in closing(gap)}
        may_agree = not any(differ(gap, 0) for gap in gaps)
        needed = sorted((each for each in divisions if repr(each) not in self._even), key=repr)
        if not may_agree or (not divisions and any(isinstance(gap, Symbolic) for gap in gaps)):
            yield difference
        elif needed:
            facts = " and ".join(f"{each.denominator} divides {each.numerator}" for each in needed)
            yield difference._replace(advice=f"; they agree if {facts}, so assert that with %")


def _by_name(dim: Dim) -> Dim:
    """A size in symbols that are no more than their names, as printed ones are."""
    return substituted(dim, {each: Symbolic.of(Symbol(each.name)) for each in symbols_of(dim)})


def _generic(typ: ast.expr) -> tuple[str, list[ast.expr]]:
    if not isinstance(typ, ast.Subscript):
        return ast.unparse(typ), []
    return ast.unparse(typ.value), typ.slice.elts if isinstance(typ.slice, ast.Tuple) else [
        typ.slice
    ]


def _members(typ: ast.expr) -> list[ast.expr]:
    return _members(typ.left) + _members(typ.right) if isinstance(typ, ast.BinOp) else [typ]


def _shape(typ: ast.expr) -> tuple[Value, ...]:
    name, args = _generic(typ)
    if name in ("Any", "object"):
        return values.any_shape()
    return tuple(map(size, args)) if name.endswith("Shape") else (Variadic(Symbol(name)),)


def size(typ: ast.expr) -> Value:
    """The size that a printed type stands for."""
    if isinstance(typ, ast.Starred):
        named = isinstance(typ.value, ast.Name)
        return Variadic(Symbol(ast.unparse(typ.value))) if named else values.any_shape()[0]
    name, args = _generic(typ)
    if name == "Literal" and len(args) == 1:
        return ast.literal_eval(args[0])
    if name in _OPERATORS and len(args) == 2 and (name != "FloorDiv" or size(args[1]) != 0):
        return _OPERATORS[name](*map(size, args))
    is_named = isinstance(typ, ast.Name | ast.Attribute) and name not in (
        "Any",
        "int",
        "object",
        "Dim",
    )
    return Symbolic.of(Symbol(name)) if is_named else Unknown()
