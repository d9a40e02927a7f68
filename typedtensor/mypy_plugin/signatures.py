"""Calls of functions and modules whose signatures are written with shapes.

mypy's solver cannot do arithmetic, and its message for a mismatch names no shape. So the plugin
takes the dtype and size variables out of the signature, and solves for them itself.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from mypy.expandtype import expand_type
from mypy.subtypes import find_member
from mypy.types import (
    CallableType,
    Instance,
    LiteralType,
    ProperType,
    TupleType,
    Type,
    TypeVarId,
    TypeVarLikeType,
    TypeVarTupleType,
    TypeVarType,
    UnpackType,
    get_proper_type,
)

from typedtensor._rules.dims import (
    Dim,
    Symbol,
    Symbolic,
    Unknown,
    differ,
    exact_quotient,
    substituted,
    symbols_of,
)
from typedtensor._rules.divisibility import demanded_divisions
from typedtensor._rules.dtypes import DType, show_dtype
from typedtensor._rules.errors import DTypeError, OpError, ShapeError
from typedtensor._rules.spec import Spec
from typedtensor.mypy_plugin import values
from typedtensor.mypy_plugin.calls import Call
from typedtensor.mypy_plugin.conversion import (
    ARITHMETIC,
    DTYPE,
    SHAPE,
    TENSOR,
    Writer,
    as_base,
    is_bound_by,
    members,
    mentions,
    read,
    read_dtype,
    read_shape,
    read_size,
    rewritten,
    unknown_type,
)
from typedtensor.mypy_plugin.ops import blurred
from typedtensor.mypy_plugin.values import ANYTHING, AnyDType, DTypeVariable, Run, Value, Variadic

LAYER_PROTOCOL = "Layer"


def is_about_tensors(typ: Type) -> bool:
    """Whether a type mentions a tensor, a module, or a record of sizes."""

    def is_ours(part: ProperType) -> bool:
        if not isinstance(part, Instance):
            return False
        generic = bool(part.args) and any(
            base.fullname.startswith("typedtensor.") for base in part.type.mro
        )
        return generic or holds_tensors(part)

    return mentions(typ, is_ours)


def holds_tensors(instance: Instance) -> bool:
    """Whether a class that is generic in sizes has a member whose type has a shape."""
    if not any(is_bound_by(variable, "builtins.int") for variable in instance.type.defn.type_vars):
        return False
    types = [symbol.type for base in instance.type.mro[:-1] for symbol in base.names.values()]
    return any(typ and mentions(typ, _is_shape) for typ in types)


def _is_shape(typ: ProperType) -> bool:
    return isinstance(typ, Instance) and typ.type.fullname == SHAPE


def _is_size(typ: ProperType) -> bool:
    if isinstance(typ, LiteralType):
        return type(typ.value) is int
    return is_bound_by(typ, "builtins.int") or (
        isinstance(typ, Instance) and typ.type.fullname in ARITHMETIC
    )


def solved_here(signature: CallableType) -> list[TypeVarLikeType]:
    """The variables of a signature that stand for dtypes, sizes and shapes."""
    in_shapes: set[TypeVarId] = set()

    def note(part: ProperType) -> bool:
        if isinstance(part, Instance) and (tensor := as_base(part, TENSOR)):
            mentions(
                tensor.args[1],
                lambda each: isinstance(each, TypeVarLikeType) and bool(in_shapes.add(each.id)),
            )
        return False

    mentions(signature, note)
    return [
        each
        for each in signature.variables
        if each.id in in_shapes or is_bound_by(each, "builtins.int") or is_bound_by(each, DTYPE)
    ]


def loosened(signature: CallableType, writer: Writer) -> CallableType:
    """A signature without what `Solver` will check. Its result keeps the variables, unsolved."""
    variables = solved_here(signature)
    erased = _erasure(variables, writer)

    def loosen(part: ProperType) -> Type | None:
        if isinstance(part, Instance) and part.type.fullname == TENSOR:
            unsolved = [
                arg if _is_left_to_mypy(arg, signature, erased) else unknown_type()
                for arg in part.args
            ]
            return part.copy_modified(args=unsolved)
        if isinstance(part, Instance) and not part.type.fullname.startswith(
            ("builtins.", "typing.")
        ):
            args = [
                unknown_type() if _is_size(get_proper_type(arg)) or _is_int(arg) else arg
                for arg in part.args
            ]
            return expand_type(part.copy_modified(args=args), erased)
        return expand_type(part, erased) if isinstance(part, CallableType) else None

    def parameter(typ: Type) -> Type:
        def widen(part: ProperType) -> Type | None:
            if _is_size(part) and not (isinstance(part, LiteralType) and len(members(typ)) > 1):
                return writer.instance("builtins.int")
            if isinstance(part, TypeVarType) and part in variables and is_bound_by(part, DTYPE):
                return writer.instance(DTYPE)
            return loosen(part)

        return (
            expand_type(rewritten(typ, widen), erased) if not isinstance(typ, UnpackType) else typ
        )

    return signature.copy_modified(
        arg_types=[parameter(each) for each in signature.arg_types],
        variables=[each for each in signature.variables if each not in variables],
    )


def _is_int(typ: Type) -> bool:
    proper = get_proper_type(typ)
    return isinstance(proper, Instance) and proper.type.fullname == "builtins.int"


def _is_left_to_mypy(typ: Type, signature: CallableType, erased: dict[TypeVarId, Type]) -> bool:
    return isinstance(typ, TypeVarType) and typ in signature.variables and typ.id not in erased


def _erasure(variables: Sequence[TypeVarLikeType], writer: Writer) -> dict[TypeVarId, Type]:
    anything = writer.instance("builtins.tuple", unknown_type())
    return {
        each.id: anything if isinstance(each, TypeVarTupleType) else unknown_type()
        for each in variables
    }


class _Demand(NamedTuple):
    """That part of an argument be what part of its parameter's type says."""

    parameter: str
    wanted: Value
    given: Value


class Solver:
    """Solves for the dtypes, sizes and shapes in one signature."""

    def __init__(self, variables: Sequence[TypeVarLikeType], writer: Writer) -> None:
        self._variables = {Symbol(each.name, each): each for each in variables}
        self._writer = writer
        self._demands: list[_Demand] = []
        self._solved: dict[Symbol, Value] = {}
        self._mentioned: set[Symbol] = set()

    def add(self, parameter: str, wanted: Type, given: Value, given_type: Type | None) -> None:
        """Note an argument, by its value and type, and the type of its parameter."""
        mentions(
            wanted,
            lambda part: (
                isinstance(part, TypeVarLikeType)
                and bool(self._mentioned.add(Symbol(part.name, part)))
            ),
        )
        self._demands += (
            _Demand(parameter, *pair) for pair in self._pairs(wanted, given, given_type)
        )

    def _pairs(
        self, wanted: Type, given: Value, given_type: Type | None
    ) -> Iterator[tuple[Value, Value]]:
        options = [each for each in members(wanted) if read(each) is not None]
        given = values.joined(
            [each for each in values.alternatives(given) if each is not None] or [ANYTHING]
        )
        if len(options) != 1:
            return
        [formal] = options
        actuals = (
            [each for each in members(given_type) if read(each) is not None] if given_type else []
        )
        actual = actuals[0] if len(actuals) == 1 else None
        if isinstance(formal, Instance) and formal.type.has_base(TENSOR):
            yield read(formal), given if isinstance(given, Spec) else values.any_tensor()
        elif _is_size(formal):
            yield read_size(formal), given if values.is_size(given) else Unknown()
        elif is_bound_by(formal, DTYPE) or as_base(formal, DTYPE):
            yield (
                read_dtype(formal),
                given if isinstance(given, DType | DTypeVariable) else AnyDType(),
            )
        elif (
            isinstance(formal, TupleType)
            and values.is_sequence(given)
            and len(given) == formal.length()
        ):
            types = actual.items if isinstance(actual, TupleType) else [None] * len(given)
            for item in zip(formal.items, given, types, strict=False):
                yield from self._pairs(*item)
            if isinstance(actual, TupleType) and formal.partial_fallback.type.is_named_tuple:
                yield from self._pairs(formal.partial_fallback, ANYTHING, actual.partial_fallback)
        elif (
            isinstance(formal, Instance)
            and values.is_sequence(given)
            and len(formal.args) == 1
            and not isinstance(values.item_of(given), values.Typed | values.Layer)
        ):
            for each in given:
                yield from self._pairs(
                    formal.args[0], each.item if isinstance(each, Run) else each, None
                )
        elif isinstance(formal, Instance) and (base := as_base(actual, formal.type.fullname)):
            for wanted_arg, given_arg in zip(formal.args, base.args, strict=False):
                yield from self._pairs(wanted_arg, read(given_arg), given_arg)

    def solve(self) -> None:
        """Find the variables, or raise an OpError for the first argument that does not fit."""
        for demand in self._demands:
            self._bind(demand, arithmetic=False)
        for demand in self._demands:
            self._bind(demand, arithmetic=True)
        for demand in self._demands:
            self._check(demand)

    def _bind(self, demand: _Demand, *, arithmetic: bool) -> None:
        for wanted, given in _aligned(demand) or ():
            if isinstance(wanted, Symbolic):
                self._bind_size(wanted, given, arithmetic)
            elif isinstance(wanted, DTypeVariable | Variadic) and wanted.symbol in self._variables:
                known = isinstance(given, DType | DTypeVariable) or (
                    isinstance(given, tuple) and not any(isinstance(d, Run) for d in given)
                )
                if known:
                    self._solved.setdefault(wanted.symbol, given)

    def _bind_size(self, wanted: Symbolic, given: Dim, arithmetic: bool) -> None:
        open_symbols = [
            s for s in symbols_of(wanted) if s in self._variables and s not in self._solved
        ]
        if len(open_symbols) != 1 or isinstance(given, Unknown):
            return
        [symbol] = open_symbols
        if wanted == Symbolic.of(symbol):
            self._solved[symbol] = given
        elif arithmetic and symbol in wanted.factors:
            at = [substituted(wanted, self._solved | {symbol: n}) for n in (0, 1, 2)]
            slope, rest = at[1] - at[0], given - at[0]
            linear = not isinstance(slope, Unknown) and slope != 0 and at[2] - at[1] == slope
            if linear and not isinstance(slope, Unknown) and not isinstance(rest, Unknown):
                exact = exact_quotient(rest, slope)
                self._solved[symbol] = rest // slope if exact is None else exact

    def _check(self, demand: _Demand) -> None:
        name, wanted, given = demand.parameter, self._resolved(demand.wanted), demand.given
        if values.is_size(wanted):
            if differ(wanted, given):
                raise ShapeError(f"needs {name} with size {wanted}, got {given}")
            return
        tensors = isinstance(wanted, Spec)
        self._check_dtype(
            name, *(each.dtype if tensors else each for each in (demand.wanted, wanted, given))
        )
        if not tensors:
            return
        pairs = _aligned_dims(wanted.shape, given.shape)
        if pairs is None or any(_dims_differ(*pair) for pair in pairs):
            # A size that nothing has fixed reads best under its own name.
            shown = self._resolved(demand.wanted, keep_names=True).shape
            raise ShapeError(
                f"needs {name} of shape {values.show(shown)}, got {values.show(given.shape)}"
            )

    def _check_dtype(self, name: str, written: Value, wanted: Value, given: Value) -> None:
        if isinstance(given, AnyDType):
            return
        possible = given.members if isinstance(given, DTypeVariable) else (given,)
        if (
            isinstance(written, DTypeVariable)
            and written.symbol in self._variables
            and not set(possible) <= set(written.members)
        ):
            allowed = " or ".join(map(show_dtype, written.members))
            raise DTypeError(f"needs {name} of {allowed}, got {_show_dtype(given)}")
        if not isinstance(wanted, AnyDType) and wanted != given:
            fix = f"; convert it with .to(tt.{wanted.name})" if isinstance(wanted, DType) else ""
            raise DTypeError(
                f"needs {name} of {_show_dtype(wanted)}, got {_show_dtype(given)}{fix}"
            )

    def _resolved(self, value: Value, *, keep_names: bool = False) -> Value:
        """A value with the solutions in place of the variables."""
        if isinstance(value, Spec):
            return values.tensor(
                self._resolved(value.dtype), self._resolved_dims(value.shape, keep_names)
            )
        if isinstance(value, DTypeVariable) and value.symbol in self._variables:
            return self._solved.get(value.symbol, AnyDType())
        if isinstance(value, Symbolic):
            open_sizes = {} if keep_names else {symbol: Unknown() for symbol in self._variables}
            return substituted(value, open_sizes | self._solved)
        return value

    def _resolved_dims(self, dims: Sequence[Value], keep_names: bool = False) -> Iterator[Value]:
        for dim in dims:
            if isinstance(dim, Variadic) and dim.symbol in self._variables:
                yield from self._solved.get(
                    dim.symbol, (dim,) if keep_names else values.any_shape()
                )
            else:
                yield self._resolved(dim, keep_names=keep_names)

    def result(self, declared: Type) -> Type:
        """A result's type with the solutions in place of the variables."""

        def resolve(part: ProperType) -> Type | None:
            is_variable = (
                isinstance(part, TypeVarLikeType) and Symbol(part.name, part) in self._variables
            )
            if (
                isinstance(part, TypeVarType)
                and is_variable
                and Symbol(part.name, part) not in self._mentioned
                and part.has_default()
            ):
                return part.default
            if _is_shape(part) or (
                is_variable and not _is_size(part) and not is_bound_by(part, DTYPE)
            ):
                solved = (
                    self._solved.get(Symbol(part.name, part))
                    if isinstance(part, TypeVarType)
                    else None
                )
                return (
                    self._writer.exact(solved)
                    if values.is_size(solved)
                    else self._writer.shape(list(self._resolved_dims(read_shape(part))))
                )
            if is_variable or (_is_size(part) and not isinstance(part, LiteralType)):
                return self._writer.exact(self._resolved(read(part)))
            return None

        return (
            expand_type(
                rewritten(declared, resolve),
                _erasure(
                    [v for v in self._variables.values() if isinstance(v, TypeVarTupleType)],
                    self._writer,
                ),
            )
            if not self._is_recursive(declared)
            else rewritten(declared, resolve)
        )

    def _is_recursive(self, declared: Type) -> bool:
        return any(
            isinstance(dim, Variadic) and dim.symbol in self._variables
            for solved in self._solved.values()
            if isinstance(solved, tuple)
            for dim in solved
        )


def _show_dtype(dtype: Value) -> str:
    return dtype.symbol.name if isinstance(dtype, DTypeVariable) else show_dtype(dtype)


def _aligned(demand: _Demand) -> list[tuple[Value, Value]] | None:
    if not isinstance(demand.wanted, Spec):
        return [(demand.wanted, demand.given)]
    dims = _aligned_dims(demand.wanted.shape, demand.given.shape)
    return [(demand.wanted.dtype, demand.given.dtype), *(dims or ())]


def _aligned_dims(
    wanted: Sequence[Value], given: Sequence[Value]
) -> list[tuple[Value, Value]] | None:
    """Pair up dims from both ends; a `*Ts` is paired with all between. None if they cannot be."""
    pairs: list[tuple[Value, Value]] = []
    wanted, given = list(wanted), list(given)
    for end in (0, -1):
        while wanted and given and values.is_fixed((wanted[end], given[end])):
            pairs.append((wanted.pop(end), given.pop(end)))
    if len(wanted) == 1 and not values.is_fixed(wanted):
        return [*pairs, (wanted[0], tuple(given))]
    if any(isinstance(dim, Run) for dim in (*wanted, *given)):
        return pairs if wanted or len(given) == 1 else None
    return None if wanted or given else pairs


def _dims_differ(wanted: Value, given: Value) -> bool:
    if isinstance(wanted, Variadic):
        return given != (wanted,) and not any(isinstance(dim, Run) for dim in given)
    return not isinstance(wanted, Run) and differ(wanted, given)


def check_signature(name: str, call: Call) -> Type:
    """Check a call against the signature that `loosened` set aside."""
    signature = call.notes.signatures.pop(call.ctx.context, None)
    if signature is None:
        return call.declared
    solver = Solver(solved_here(signature), call.writer)
    inputs = []
    for argument in call.arguments:
        wanted = signature.arg_types[argument.position]
        label = signature.arg_names[argument.position] or f"argument {argument.position + 1}"
        inputs.append(call.value(argument))
        solver.add(label, wanted, inputs[-1], None if argument.kind.is_star() else argument.type)
    try:
        with demanded_divisions() as divisions:
            solver.solve()
    except OpError as error:
        call.refuse(name, error)
        return blurred(Solver(solved_here(signature), call.writer).result(call.declared))
    result = solver.result(call.declared)
    value = read(result)
    if any(isinstance(part, Spec) for part in values.parts(tuple(inputs))):
        settled = call.settled(name, tuple(inputs), value, frozenset(divisions))
        result = result if settled is value else call.writer.result(settled, result)
    return result


def result_of_forward(module: Instance, input: Value, writer: Writer) -> Value:
    """What a user's module makes of one input. Raises an OpError if it cannot take it."""
    forward = get_proper_type(find_member("forward", module, module))
    if not isinstance(forward, CallableType) or not forward.arg_types:
        return ANYTHING
    if forward.ret_type == forward.arg_types[0] and forward.ret_type in forward.variables:
        return input
    solver = Solver(solved_here(forward), writer)
    solver.add(forward.arg_names[0] or "input", forward.arg_types[0], input, None)
    solver.solve()
    return read(solver.result(forward.ret_type))
