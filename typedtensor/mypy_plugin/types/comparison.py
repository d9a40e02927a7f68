"""How the tensors in one type differ from those in the type that is wanted."""

from collections.abc import Iterator
from typing import NamedTuple

from mypy.subtypes import is_subtype
from mypy.types import (
    AnyType,
    Instance,
    ProperType,
    TupleType,
    Type,
    TypeVarType,
    get_proper_type,
)

from typedtensor._analysis.inference import values
from typedtensor._analysis.inference.premises import Premises
from typedtensor._analysis.inference.values import AnyDType, Run
from typedtensor._rules.sizes.dims import Symbolic, differ
from typedtensor._rules.sizes.divisibility import closing, simplified
from typedtensor.mypy_plugin.types.reading import read_dtype, read_shape
from typedtensor.mypy_plugin.types.typetools import PACKED, SEQUENCES, TENSOR, as_base, members


class Difference(NamedTuple):
    """Two dtypes or two shapes that do not agree."""

    is_dtype: bool
    got: str
    wanted: str
    advice: str = ""


class NotAboutTensorsError(Exception):
    """The two types differ in something other than dtypes and shapes."""


def differences(got: Type, wanted: Type, premises: Premises) -> list[Difference]:
    """Each dtype and shape that differs where these premises hold."""
    found: list[Difference] = []
    for member in members(got):
        if not is_subtype(member, wanted):
            options = [_of_pair(member, each, premises) for each in members(wanted)]
            comparable = [each for each in options if each is not None]
            if not comparable:
                raise NotAboutTensorsError
            nearest = min(comparable, key=len)
            found += nearest
    return found


def _of_pair(got: ProperType, wanted: ProperType, premises: Premises) -> list[Difference] | None:
    for shaped in (TENSOR, PACKED):
        if (needed := as_base(wanted, shaped)) and (given := as_base(got, shaped)):
            if isinstance(wanted, Instance) and not as_base(got, wanted.type.fullname):
                return None  # such as a plain tensor for a Parameter
            dtypes, shapes = zip(given.args, needed.args, strict=True)
            return [*_of_dtypes(*dtypes, premises), *_of_shapes(*shapes, premises)]
    if isinstance(wanted, TupleType):
        is_alike = isinstance(got, TupleType) and got.length() == wanted.length()
        if not (is_alike and as_base(got, wanted.partial_fallback.type.fullname)):
            return None
        assert isinstance(got, TupleType)
        pairs = zip(got.items, wanted.items, strict=True)
        return [each for pair in pairs for each in differences(*pair, premises)]
    if not isinstance(wanted, Instance) or not (base := as_base(got, wanted.type.fullname)):
        return None
    if wanted.type.fullname not in SEQUENCES:
        return None
    items = got.items if isinstance(got, TupleType) else base.args
    found = [each for item in items for each in differences(item, wanted.args[0], premises)]
    if not found and wanted.type.fullname == "builtins.list":  # which is invariant
        return None if differences(wanted.args[0], base.args[0], premises) else []
    return found


def _of_dtypes(got: Type, wanted: Type, premises: Premises) -> Iterator[Difference]:
    pair = get_proper_type(got), get_proper_type(wanted)
    if pair[0] == pair[1] or any(isinstance(each, AnyType) for each in pair):
        return
    dtypes = read_dtype(got), read_dtype(wanted)
    if any(isinstance(each, AnyDType) for each in dtypes) or not premises.dtypes_agree(*dtypes):
        yield Difference(True, _name(got), _name(wanted))


def _name(dtype: Type) -> str:
    match get_proper_type(dtype):
        case Instance(type=info):
            return info.name
        case TypeVarType(name=name):
            return name
    raise NotAboutTensorsError


def _of_shapes(got_type: Type, wanted_type: Type, premises: Premises) -> Iterator[Difference]:
    got, wanted = read_shape(got_type), read_shape(wanted_type)
    if any(isinstance(dim, Run) for dim in got + wanted):
        return
    difference = Difference(False, values.show(got), values.show(wanted))
    unequal = [pair for pair in zip(got, wanted, strict=False) if pair[0] != pair[1]]
    if len(got) != len(wanted) or not all(map(values.is_fixed, unequal)):
        yield difference
        return
    gaps = [premises.resolved(simplified(a - b, premises.even)) for a, b in unequal]
    open_gaps = [gap for gap in gaps if isinstance(gap, Symbolic)]
    if any(differ(gap, 0) for gap in gaps):
        yield difference
    elif not all(map(closing, open_gaps)):
        # These agree for some remainder, as `2*(E//2) + 1` and `E` do under `if e % 2:`.
        if not premises.has_remainder:
            yield difference
    elif needed := {each for gap in open_gaps for each in closing(gap)} - premises.even:
        facts = " and ".join(
            f"{each.denominator} divides {each.numerator}" for each in sorted(needed, key=repr)
        )
        yield difference._replace(advice=f"; they agree if {facts}, so assert that with %")
