"""Calls of users' functions, classes and modules: each is checked against its signature."""

from mypy.nodes import ReturnStmt
from mypy.traverser import all_return_statements
from mypy.types import CallableType, Instance, ProperType, TupleType, Type, get_proper_type

from typedtensor._analysis.inference import values
from typedtensor._analysis.inference.solver import Demand, Solver
from typedtensor._analysis.inference.values import Value
from typedtensor._rules.errors import OpError, ShapeError
from typedtensor._rules.sizes.dims import Symbolic, Unknown, indivisible, substituted, symbols_of
from typedtensor._rules.spec import Spec
from typedtensor.mypy_plugin.callees.application import applied
from typedtensor.mypy_plugin.calls import Call, SignatureContext
from typedtensor.mypy_plugin.notes import Notes
from typedtensor.mypy_plugin.source.flow import class_built
from typedtensor.mypy_plugin.types.reading import layer_rule, read
from typedtensor.mypy_plugin.types.signatures import Signature
from typedtensor.mypy_plugin.types.typetools import (
    LAYER,
    MODULE,
    SHAPE,
    as_base,
    blurred,
    is_bound_by,
    is_instance_of,
    members,
    mentions,
    rewritten,
    unknown_type,
)
from typedtensor.mypy_plugin.types.writing import Writer


def is_sized(typ: ProperType) -> bool:
    """Whether a type is a class that is generic in an integer."""
    variables = typ.type.defn.type_vars if isinstance(typ, Instance) else ()
    return any(is_bound_by(each, "builtins.int") for each in variables)


def _is_ours(typ: ProperType) -> bool:
    """Whether a type is a generic one of ours, derives from one, or holds tensors of its sizes."""
    if not isinstance(typ, Instance) or not typ.args:
        return False
    bases = typ.type.mro[:-1]
    if any(base.fullname.startswith("typedtensor.") for base in bases):
        return True
    types = (symbol.type for base in bases for symbol in base.names.values())
    return is_sized(typ) and any(
        each and mentions(each, lambda part: is_instance_of(part, SHAPE)) for each in types
    )


def is_configuration(typ: ProperType) -> bool:
    """Whether a type is a record of sizes that cannot be changed."""
    typ = typ.partial_fallback if isinstance(typ, TupleType) else typ
    if not isinstance(typ, Instance) or not is_sized(typ):
        return False
    return typ.type.is_named_tuple or bool(typ.type.metadata.get("dataclass", {}).get("frozen"))


def may_concern_us(signature: Type) -> bool:
    """Whether a signature mentions tensors, modules or a frozen record of sizes."""
    return mentions(signature, lambda part: _is_ours(part) or is_configuration(part))


def set_aside(notes: Notes, ctx: SignatureContext) -> CallableType:
    """Keep a signature for `check_call`, and give mypy what is left of it."""
    written = ctx.default_signature
    # A frozen record of integers is a model's configuration only in code that uses typedtensor.
    if not (may_concern_us(written) if notes.imports_typedtensor else mentions(written, _is_ours)):
        return written
    premises = notes.conditions.at(ctx.context)
    signature = notes.signatures[ctx.context] = Signature(written, notes.writer, premises)
    return signature.loosened()


def check_call(name: str, call: Call) -> Type:
    """Check a call against the signature that was set aside for it."""
    signature = call.notes.signatures.pop(call.ctx.context, None)
    if signature is None:
        return call.declared
    inputs = tuple(map(call.value, call.arguments))
    demands = [
        demand
        for argument, value in zip(call.arguments, inputs, strict=True)
        for demand in signature.demands(
            argument.position, value, None if argument.kind.is_star() else argument.type
        )
    ]
    try:
        signature.solver.meet(demands)
        _hold_to_constructor(call, signature.solver)
        _require_sizes(read(signature.result(call.declared)))
        for argument, value in zip(call.arguments, inputs, strict=True):
            wanted = signature.written.arg_types[argument.position]
            if not call.notes.is_stale(argument.expression, argument.type):
                _hold_to_layer(value, wanted, signature.solver, call.writer, argument.name)
    except OpError as error:
        call.refuse(name, error)
        signature.solver.solved.clear()
        return blurred(signature.result(call.declared))
    result = _as_annotated(signature.result(call.declared), call)
    value = read(result)
    if not any(isinstance(part, Spec) for part in values.parts(inputs)):
        return result
    settled = call.settled(name, inputs, value, frozenset(signature.solver.divisions))
    return result if settled is value else call.writer.result(settled, result)


def _hold_to_constructor(call: Call, solver: Solver) -> None:
    """Refuse sizes that fail an `assert e % h == 0` in the `__init__` of a class of this file."""
    built = class_built(call.ctx.context)
    constructor = built.get_method("__init__") if built else None
    if constructor in call.notes.flow.at_exit and not all_return_statements(constructor):
        solved = {symbol.name: size for symbol, size in solver.solved.items()}
        for division in sorted(call.notes.conditions.after(constructor).even, key=repr):
            sizes = {
                each: solved.get(each.name, Unknown()) for each in symbols_of(Symbolic.of(division))
            }
            whole, parts = (
                substituted(n, sizes) for n in (division.numerator, division.denominator)
            )
            if parts != 0 and indivisible(whole, parts):
                raise ShapeError(
                    f"needs {division.numerator} divisible by {division.denominator}, "
                    f"got {whole} and {parts}"
                )


def _require_sizes(result: Value) -> None:
    for each in values.parts(result):
        if isinstance(each, Spec) and any(type(dim) is int and dim < 0 for dim in each.shape):
            raise ShapeError(f"would give {values.show(each.shape)}; its input is too small")


def _as_annotated(result: Type, call: Call) -> Type:
    """Where `Block[int]` is expected, `Block(64)` is one: its size is then not tracked."""
    built = get_proper_type(result)
    context = call.checker.expected_type
    if isinstance(built, Instance) and is_sized(built) and context is not None:
        for expected in members(context):
            if isinstance(expected, Instance) and expected.type is built.type:
                pairs = zip(built.args, map(get_proper_type, expected.args), strict=False)
                return built.copy_modified(
                    args=[e if is_instance_of(e, "builtins.int") else own for own, e in pairs]
                )
    return result


def _hold_to_layer(
    module: Value, wanted: Type, solver: Solver, writer: Writer, name: str | None
) -> None:
    """Check a module against `nn.Layer[In, Out]` by passing an `In` through it."""
    for layer in members(wanted):
        if isinstance(layer, Instance) and is_instance_of(layer, LAYER):
            input, output = map(read, layer.args)
            result = applied(module, solver.resolved(input), writer, solver.premises)
            if isinstance(output, Spec) and isinstance(result, Spec):
                solver.meet(
                    [Demand(f"a result from {name}" if name else "a result", output, result)]
                )


def as_expected_layer(call: Call, result: Type) -> Type:
    """Hold a module that is built where a `Layer[In, Out]` is declared to that declaration."""
    if not as_base(result, MODULE):
        return result
    context = call.checker.expected_type
    match call.notes.flow.statements.get(call.ctx.context.line):
        case ReturnStmt(expr=returned) if returned is call.ctx.context:
            context = call.checker.declared_result  # after an error, mypy tries without it
    expected = (
        next((each for each in members(context) if is_instance_of(each, LAYER)), None)
        if context
        else None
    )
    module = get_proper_type(result)
    if expected is None or not isinstance(module, Instance):
        return result
    # An Identity stands in for a projection where two symbols happen to be equal.
    is_identity = layer_rule(module.type) is not None and module.type.name == "Identity"
    wanted = rewritten(expected, _without_symbols) if is_identity else expected
    try:
        _hold_to_layer(read(module), wanted, Solver((), call.premises), call.writer, None)
    except OpError as error:
        call.refuse("Layer", error)
        return expected
    return expected if is_identity else result


def _without_symbols(typ: ProperType) -> Type | None:
    return unknown_type() if isinstance(read(typ), Symbolic) else None
