"""Write the overloads through which checkers follow the dtype rules with no plugin.

Each rule of `typedtensor._rules.promotion` becomes a list of cases, and each list two classes: the
op as a function, and as a bound method. Three things shape the output.

- Every case is true on its own, since an operand whose dtype is a TypeVar skips those before it.
- An operand is always written `_Of[X]`, with a bounded TypeVar for a set of dtypes. A shape is
  Any, and given Any, mypy gives up on overloads unless their solved parameters are all alike.
- mypy solves a result's TypeVar from the type that the context expects, and on a mismatch moves on
  to the case that says "unknown". So the concrete results are listed too, to expose the mismatch.
"""

import argparse
import itertools
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Final, NamedTuple, TypeAlias

from typedtensor._rules import dtypes, promotion
from typedtensor._rules.dtypes import DTYPES, DType, show_dtype

TARGET: Final = Path(__file__).parents[1] / "typedtensor" / "_tensor" / "signatures.pyi"

Group: TypeAlias = frozenset[DType]


def members(*classes: type[DType]) -> Group:
    return frozenset(dtype for dtype in DTYPES if isinstance(dtype, classes))


ALL: Final = members(DType)
INEXACT: Final = members(dtypes.Inexact)
NAMED_GROUPS: Final = (DType, dtypes.Inexact, dtypes.Floating, dtypes.Complex, dtypes.Integer)
UNKNOWN: Final[Group] = frozenset()  # as an operand, only Any fits it


class Case(NamedTuple):
    """An overload. An operand is a tensor of some dtypes, or a kind of Python number.

    The result is a dtype, the position of the operand whose dtype it has, or None for unknown.
    """

    operands: tuple[Group | type, ...]
    result: DType | int | None
    alike: bool = False  # the operands have one and the same dtype


def kept_by(rule: Callable[[DType], DType]) -> Group:
    return frozenset(dtype for dtype in DTYPES if rule(dtype) is dtype)


def by_result(rule: Callable[[DType], DType], among: Group) -> Iterator[tuple[Group, DType]]:
    """Each result that a dtype of `among` has, after all the dtypes that have it."""
    for result in sorted(set(map(rule, among)), key=DTYPES.index):
        yield frozenset(dtype for dtype in DTYPES if rule(dtype) is result), result


def unary_cases(rule: Callable[[DType], DType], *, bound: bool) -> Iterator[Case]:
    kept = kept_by(rule)
    yield Case((UNKNOWN,), None)
    yield Case((kept,), 0)
    # A receiver's dtype is settled before the call, so no context can disturb it.
    for group, result in by_result(rule, ALL - kept if bound else ALL):
        yield Case((group,), result)
    yield Case((ALL,), None)


def pair_cases(rule: Callable[[DType, DType], DType], *, bound: bool) -> Iterator[Case]:
    yield Case((UNKNOWN, ALL), None)
    yield Case((ALL, UNKNOWN), None)
    stable = kept_by(lambda dtype: rule(dtype, dtype))
    yield Case((stable, stable), 0, alike=True)
    settled = {(dtype, dtype) for dtype in stable}
    absorbing = {
        strong: frozenset(weak for weak in DTYPES if all(rule(d, weak) is d for d in strong))
        for strong in (ALL, INEXACT)
    }
    for strong, weak in absorbing.items():
        if weak:
            yield Case((strong, weak), 0)
            yield Case((weak, strong), 1)
            settled |= set(itertools.product(strong, weak))
    remaining = set(itertools.product(DTYPES, DTYPES)) - (settled if bound else set())
    for result in DTYPES:
        partners = {a: frozenset(b for b in DTYPES if rule(a, b) is result) for a in DTYPES}
        # The widest blocks of the table that hold this result alone, largest first.
        blocks = [
            (frozenset(a for a in DTYPES if partners[a] >= right), right)
            for right in partners.values()
        ]
        for left, right in sorted(blocks, key=lambda block: -len(block[0]) * len(block[1])):
            if cells := remaining.intersection(itertools.product(left, right)):
                remaining -= cells
                yield Case((left, right), result)
    yield Case((ALL, ALL), None)


def scalar_cases(finish: Callable[[DType], DType], *, concrete: bool) -> Iterator[Case]:
    """Each kind of number also accepts the narrower kinds, so it is settled before the next."""
    tables = {
        kind: {dtype: finish(promotion.promoted_with_scalar(dtype, weak)) for dtype in DTYPES}
        for kind, weak in promotion.SCALAR_DTYPES.items()
    }
    for dtype in DTYPES if concrete else ():
        if harmless := [kind for kind, table in tables.items() if table[dtype] is dtype]:
            yield Case((frozenset({dtype}), harmless[-1]), dtype)
    for kind, wider in itertools.pairwise([*tables, None]):
        if wider is not None and tables[kind] == tables[wider]:
            continue
        kept = kept_by(tables[kind].__getitem__)
        yield Case((kept, kind), 0)
        for group, result in by_result(tables[kind].__getitem__, ALL - kept):
            yield Case((group, kind), result)
        if kept != ALL:
            yield Case((ALL, kind), None)


def binary_cases(finish: Callable[[DType], DType], *, bound: bool) -> Iterator[Case]:
    yield from pair_cases(lambda a, b: finish(promotion.promoted(a, b)), bound=bound)
    with_numbers = [Case((UNKNOWN, complex), None), *scalar_cases(finish, concrete=not bound)]
    yield from with_numbers
    if not bound:
        for case in [with_numbers[0], *scalar_cases(finish, concrete=False)]:
            yield Case(case.operands[::-1], 1 if case.result == 0 else case.result)


def class_names(group: Group) -> list[str]:
    """The fewest classes whose union is a set of dtypes."""
    names = []
    while group:
        first = min(group, key=DTYPES.index)
        cls = next(c for c in (*NAMED_GROUPS, type(first)) if {first} <= members(c) <= group)
        names.append(cls.__name__)
        group -= members(cls)
    return names


class Writer:
    """Spells cases as overloads, and collects the TypeVars that they need."""

    def __init__(self) -> None:
        self.bounds: dict[str, str] = {}

    def dtype(self, group: Group, suffix: str = "") -> str:
        names = class_names(group)
        if len(group) == 1:
            return names[0]
        top = promotion.promoted(*group)
        is_range = len(names) > 2 and group == {d for d in ALL if promotion.promoted(d, top) is top}
        name = f"_UpTo{show_dtype(top)}" if is_range else f"_{'Or'.join(names)}"
        self.bounds[name + suffix] = " | ".join(names)
        return name + suffix

    def overload(self, case: Case, *, bound: bool) -> str:
        parameters, spelled = ["self"], []
        for position, operand in enumerate(case.operands):
            name, dtype = ("input", "other")[position], ""
            if isinstance(operand, type):
                parameters.append(f"{name}: {operand.__name__}")
            elif bound and position == 0:
                dtype = "_Own_co"
                if operand != ALL:
                    parameters[0] = f"self: _Method[{' | '.join(class_names(operand)) or 'Never'}]"
            elif operand == UNKNOWN:
                parameters.append(f"{name}: TensorBase[Never]")
            else:
                repeated = not bound and operand in case.operands[:position]
                suffix = "2" if repeated else ""
                dtype = spelled[0] if case.alike and position else self.dtype(operand, suffix)
                parameters.append(f"{name}: _Of[{dtype}]")
            spelled.append(dtype)
        if case.result is None:
            result = "Tensor"
        elif isinstance(case.result, DType):
            result = f"Tensor[{show_dtype(case.result)}]"
        else:
            result = f"Tensor[{spelled[case.result]}]"
        return call(f"{', '.join(parameters)}, /, *args: _P.args, **kwargs: _P.kwargs", result)

    def family(self, name: str, arity: int, cases: Callable[[bool], Iterable[Case]]) -> str:
        """A decorator, the class of the ops that it makes, and that of their bound methods."""
        cls = f"_{name.title().replace('_', '')}"
        function, method = (
            "".join(
                [
                    *self.overrides(name, bound=bound),
                    *(self.overload(case, bound=bound) for case in cases(bound)),
                    *loose_calls(arity, bound=bound),
                    "" if bound else AS_SPECIAL_METHOD.get(name, ""),
                ]
            )
            for bound in (False, True)
        )
        return FAMILY.format(
            name=name, cls=cls, function=function, method=method, operands="Any, " * arity
        )

    def overrides(self, name: str, *, bound: bool) -> Iterator[str]:
        """Calls with a keyword that takes the dtype out of the rule's hands."""
        any_dtype = self.dtype(ALL)

        def with_keyword(keyword: str, result: str, *others: str) -> str:
            first = "self" if bound else f"self, input: _Of[{any_dtype}]"
            return call(", ".join([first, *others, "*args: Any", keyword, "**kwargs: Any"]), result)

        if name in ("sum", "inexact"):
            chosen = self.dtype(INEXACT if name == "inexact" else ALL, "2")
            yield with_keyword(f"dtype: {chosen}", f"Tensor[{chosen}]")
            yield with_keyword("dtype: DType | None", "Tensor")
        if name == "division":
            yield with_keyword("rounding_mode: str | None", "Tensor")


def call(parameters: str, result: str) -> str:
    return f"    @overload\n    def __call__({parameters}) -> {result}: ...\n"


def loose_calls(arity: int, *, bound: bool) -> Iterator[str]:
    """Calls with a numpy scalar, or with operands by keyword, which a ParamSpec cannot take."""
    if arity == 1:
        if not bound:
            yield call("self, *, input: Tensor, **kwargs: Any", "Tensor")
        return
    first = "self" if bound else "self, input: Tensor | complex"
    yield call(f"{first}, other: np.generic, /, *args: _P.args, **kwargs: _P.kwargs", "Tensor")
    for keyword in ("other", "exponent"):
        yield call(f"{first}, *, {keyword}: Tensor | complex, **kwargs: Any", "Tensor")


# pyright ignores `__get__` when it matches a protocol. For the builtins `sum`, `pow` and `abs` to
# take tensors, these ops must also be callable without their first operand.
AS_SPECIAL_METHOD: Final = {
    "promoted": call("self, other: Tensor | complex, /", "Tensor"),
    "real_part": call("self, /", "Tensor"),
}

HEADER: Final = """\
# Generated by scripts/generate_signatures.py from the promotion rules. Do not edit.
#
# The overloads overlap by design, and looking for that would take mypy seconds.
# mypy: ignore-errors

from collections.abc import Callable
from typing import Any, Concatenate, Generic, Never, ParamSpec, Self, TypeAlias, TypeVar
from typing import final, overload

import numpy as np

from typedtensor._rules.dtypes import {dtypes}
from typedtensor._tensor.base import TensorBase
from typedtensor._tensor.tensor import Tensor

_P = ParamSpec("_P")
_Own_co = TypeVar("_Own_co", bound=DType, covariant=True)
{variables}

@final
class _Nothing: ...

# Given a plain Tensor[X] and a shape of Any, pyright finds the overloads ambiguous. Given a union,
# it takes the first that fits.
_Of: TypeAlias = Tensor[_DType] | _Nothing

class _Method(Generic[_Own_co]):
    @property
    def __self__(self) -> TensorBase[_Own_co]: ...
"""

FAMILY: Final = """
class {cls}Op(Generic[_P]):
    __name__: str
    @overload
    def __get__(self, instance: None, owner: object = None, /) -> Self: ...
    @overload
    def __get__(
        self, instance: TensorBase[_DType], owner: object = None, /
    ) -> {cls}Method[_DType, _P]: ...
{function}
class {cls}Method(_Method[_Own_co], Generic[_Own_co, _P]):
{method}
def {name}_op(function: Callable[Concatenate[{operands}_P], Any], /) -> {cls}Op[_P]: ...
"""


def generate() -> str:
    writer = Writer()

    def binary(name: str, finish: Callable[[DType], DType]) -> str:
        return writer.family(name, 2, lambda bound: binary_cases(finish, bound=bound))

    def unary(name: str, rule: Callable[[DType], DType]) -> str:
        return writer.family(name, 1, lambda bound: unary_cases(rule, bound=bound))

    families = [
        binary("promoted", promotion.promoted),
        binary("division", promotion.division),
        unary("float_promoted", promotion.float_promoted),
        unary("sum", promotion.summed),
        unary("real_part", promotion.real_part),
        writer.family("inexact", 1, lambda bound: [Case((INEXACT,), 0)]),
    ]
    header = HEADER.format(
        dtypes=", ".join(sorted(cls.__name__ for cls in (*NAMED_GROUPS, *map(type, DTYPES)))),
        variables="\n".join(
            f'{name} = TypeVar("{name}", bound={bound})' for name, bound in writer.bounds.items()
        ),
    )
    text = header + "".join(families)
    for command in (["check", "--select", "I", "--fix", "--quiet"], ["format"]):
        ruff = [sys.executable, "-m", "ruff", *command, "--stdin-filename", str(TARGET)]
        text = subprocess.check_output(ruff, input=text, text=True)
    return text


def main() -> None:
    parser = argparse.ArgumentParser(description=f"Generate {TARGET.name}.")
    parser.add_argument("--check", action="store_true", help="write nothing; fail if it is stale")
    check, text = parser.parse_args().check, generate()
    if not check:
        TARGET.write_text(text)
    elif not TARGET.exists() or TARGET.read_text() != text:
        sys.exit(f"{TARGET.name} is stale: run python -m scripts.generate_signatures")


if __name__ == "__main__":
    main()
