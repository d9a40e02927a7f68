"""Write the overloads through which checkers follow the dtype rules with no plugin.

Each rule of `typedtensor._rules.promotion` becomes a list of cases, and each list two classes: the
op as a function, and as a bound method. Three things shape the output.

- Every case is true on its own, since an operand whose dtype is a TypeVar skips those before it.
- An operand is always written `_Of[X]`, with a bounded TypeVar for a set of dtypes. A shape is
  Any, and given Any, mypy gives up on overloads unless their solved parameters are all alike.
- Checkers infer an argument again for each overload (mypy, for each generic one), so the time for
  nested calls grows as a power of the number of overloads. Methods and operators can hold the whole
  table, since the receiver sifts it first. Binary functions hold only the common cases, and say
  "unknown" for the rest.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Final, NamedTuple, TypeAlias

from typedtensor._rules import dtypes, promotion
from typedtensor._rules.dtypes import DTYPES, DType, show_dtype

Group: TypeAlias = frozenset[DType]
Rule: TypeAlias = Callable[..., DType]  # of one or more dtypes


def members(*classes: type[DType]) -> Group:
    return frozenset(dtype for dtype in DTYPES if isinstance(dtype, classes))


ALL: Final = members(DType)
INEXACT: Final = members(dtypes.Inexact)
EXACT: Final = ALL - INEXACT
# mypy solves a result's TypeVar from the type that the context expects, and on a mismatch moves on
# to the case that says "unknown". A concrete case exposes the mismatch, for the commonest dtype.
DEFAULT: Final = members(dtypes.Float32)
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
    if bound:
        yield Case((UNKNOWN,), None)
    yield Case((kept,), 0)
    if not bound:
        yield Case((DEFAULT,), rule(dtypes.float32))
    for group, result in by_result(rule, ALL - kept):
        yield Case((group,), result)
    yield Case((ALL,), None)


def with_number(rule: Rule, kind: type) -> Callable[[DType], DType]:
    weak = promotion.SCALAR_DTYPES[kind]
    return lambda dtype: rule(promotion.promoted_with_scalar(dtype, weak))


def method_cases(rule: Rule) -> Iterator[Case]:
    """The whole table, for a receiver and a tensor or a number."""
    yield Case((UNKNOWN, ALL), None)
    yield Case((ALL, UNKNOWN), None)
    yield Case((kept_by(rule),) * 2, 0, alike=True)
    for group, result in by_result(rule, ALL - kept_by(rule)):
        yield Case((group, group), result, alike=True)
    for other in DTYPES:
        yield from split(partial(rule, other), frozenset({other}))
    yield Case((EXACT, INEXACT), 1)  # for a second operand whose dtype is a TypeVar
    yield Case((ALL, ALL), None)

    yield Case((UNKNOWN, complex), None)
    # Each kind of number also accepts the narrower kinds, so it is settled before the next.
    for kind in promotion.SCALAR_DTYPES:
        yield from split(with_number(rule, kind), kind)
        yield Case((ALL, kind), None)


def split(rule: Callable[[DType], DType], other: Group | type) -> Iterator[Case]:
    """The cases for one second operand: receivers that keep their dtype, and then the rest."""
    kept = kept_by(rule)
    yield Case((kept, other), 0)
    for group, result in by_result(rule, ALL - kept):
        yield Case((group, other), result)


def function_cases(rule: Rule) -> Iterator[Case]:
    """Operands of one dtype, an inexact with an exact one, and a number that changes nothing."""
    yield Case((UNKNOWN, ALL), None)
    yield Case((ALL, UNKNOWN), None)
    yield Case((kept_by(rule),) * 2, 0, alike=True)
    yield Case((DEFAULT, DEFAULT), rule(dtypes.float32))
    yield Case((INEXACT, EXACT), 0)
    yield Case((EXACT, INEXACT), 1)
    yield Case((ALL, ALL), None)
    for group, kind in {kept_by(with_number(rule, k)): k for k in (int, float)}.items():
        yield Case((group, kind), 0)
    yield Case((DEFAULT, float), with_number(rule, float)(dtypes.float32))
    yield Case((ALL, complex), None)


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
        name = f"_{'Or'.join(names)}{suffix}"
        self.bounds[name] = " | ".join(names)
        return name

    def overload(self, case: Case, *, bound: bool) -> str:
        parameters = ["self"]
        spelled: list[str] = []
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
                    *(
                        self.with_dtype(TAKES_DTYPE[name], bound=bound)
                        if name in TAKES_DTYPE
                        else ()
                    ),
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

    def with_dtype(self, allowed: Group, *, bound: bool) -> Iterator[str]:
        """Calls whose `dtype=` takes the result out of the rule's hands."""
        first = "self" if bound else f"self, input: _Of[{self.dtype(ALL)}]"
        chosen = self.dtype(allowed, "2")
        for dtype, result in [(chosen, f"Tensor[{chosen}]"), ("DType | None", "Tensor")]:
            yield call(f"{first}, *args: Any, dtype: {dtype}, **kwargs: Any", result)


def call(parameters: str, result: str) -> str:
    return f"    @overload\n    def __call__({parameters}) -> {result}: ...\n"


def loose_calls(arity: int, *, bound: bool) -> Iterator[str]:
    """Calls whose dtype is left unknown: a numpy scalar, a number first, operands by keyword."""
    if arity == 1:
        if not bound:
            yield call("self, *, input: Tensor, **kwargs: Any", "Tensor")
        return
    first = "self" if bound else "self, input: Tensor | Number"
    yield call(f"{first}, other: np.generic, /, *args: _P.args, **kwargs: _P.kwargs", "Tensor")
    if not bound:
        operands = "input: Number, other: Tensor | Number"
        yield call(f"self, {operands}, /, *args: _P.args, **kwargs: _P.kwargs", "Tensor")
    for keyword in ("other", "exponent"):
        yield call(f"{first}, *, {keyword}: Tensor | Number, **kwargs: Any", "Tensor")


TAKES_DTYPE: Final = {"sum": ALL, "inexact": INEXACT}

# pyright ignores `__get__` when it matches a protocol. For the builtins `sum`, `pow` and `abs` to
# take tensors, these ops must also be callable without their first operand.
AS_SPECIAL_METHOD: Final = {
    "promoted": call("self, other: Tensor | Number, /", "Tensor"),
    "real_part": call("self, /", "Tensor"),
}

HEADER: Final = """\
#
# The overloads overlap by design, and looking for that would take mypy seconds.
# mypy: ignore-errors

from collections.abc import Callable
from typing import Any, Concatenate, Generic, Never, ParamSpec, Self, TypeAlias, TypeVar
from typing import final, overload

import numpy as np

from typedtensor._rules.dtypes import {dtypes}
from typedtensor._tensor.base import Number, TensorBase
from typedtensor._tensor.base import Tensor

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
def {name}(function: Callable[Concatenate[{operands}_P], Any], /) -> {cls}Op[_P]: ...
"""


def overloads() -> str:
    writer = Writer()

    def binary(name: str, rule: Rule) -> str:
        return writer.family(
            name, 2, lambda bound: (method_cases if bound else function_cases)(rule)
        )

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
    return header + "".join(families)
