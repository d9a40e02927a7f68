"""What a module, or a chain of them, makes of a value."""

from collections.abc import Sequence
from typing import Final

from mypy.subtypes import find_member
from mypy.types import CallableType, Instance, TupleType, Type, get_proper_type

from typedtensor._analysis.inference import binding, values
from typedtensor._analysis.inference.explore import Answer
from typedtensor._analysis.inference.premises import Premises
from typedtensor._analysis.inference.values import ANYTHING, Layer, Run, Typed, Value
from typedtensor._rules.errors import OpError, ShapeError
from typedtensor.mypy_plugin.types.reading import read
from typedtensor.mypy_plugin.types.signatures import Signature
from typedtensor.mypy_plugin.types.typetools import SEQUENTIAL, as_base
from typedtensor.mypy_plugin.types.writing import Writer

_MOST_TURNS: Final = 4
_PLACE: Final = " (module "
# What a layer's `forward` calls on itself, and so what its result depends on.
_STEPS: Final = {
    *("_conv_forward", "_output_padding", "_check_input_dim", "__iter__"),
    *("_get_no_batch_dim", "_handle_no_batch_input", "_apply_instance_norm"),
    *("_sa_block", "_mha_block", "_ff_block"),
}


def overrides_a_step(module: Type | None) -> bool:
    """Whether a module, or the layer that it stacks, changes a step of one of our `forward`s."""
    instance = get_proper_type(module)
    if not isinstance(instance, Instance):
        return False
    owner = instance.type.get_containing_type_info("forward")
    if owner is None or not owner.fullname.startswith("typedtensor."):
        return False
    if isinstance(layer := read(instance), Layer):
        return _stacks_an_override(layer)
    foreign = (each for each in instance.type.mro if not each.fullname.startswith("typedtensor."))
    return any(owner.get(name) for each in foreign for name in each.names.keys() & _STEPS)


def _stacks_an_override(layer: Layer) -> bool:
    return any(isinstance(each, Typed) and overrides_a_step(each.type) for each in layer.fields)


def ask_layer(layer: Layer, given: dict[str, Value], premises: Premises) -> Answer:
    """Ask a layer's rule about a call."""
    return binding.ask(layer.rule.forward, given | {"self": layer}, premises)


def write_steps(steps: Sequence[Value], writer: Writer) -> Type:
    """A Sequential's type parameter: a tuple of its modules, with `list[M]` for any number of M."""
    return writer.tuple_of(
        [
            writer.instance("builtins.list", writer.exact(step.item))
            if isinstance(step, Run)
            else writer.exact(step)
            for step in steps
        ]
    )


def read_steps(typ: Type | None) -> tuple[Value, ...] | None:
    """The modules of a Sequential, if its type records them."""
    sequential = as_base(typ, SEQUENTIAL)
    recorded = get_proper_type(sequential.args[0]) if sequential else None
    if not isinstance(recorded, TupleType):
        return None
    return tuple(
        each[0] if values.is_sequence(each) else each for each in map(read, recorded.items)
    )


def through(steps: Sequence[Value], value: Value, writer: Writer, premises: Premises) -> Value:
    """Pass a value through modules in turn. Raises the OpError of the first that cannot take it."""
    for position, step in enumerate(steps):
        if isinstance(step, Run):
            value = _repeatedly(step.item, value, writer, premises)
            continue
        try:
            value = applied(step, value, writer, premises)
        except OpError as error:
            index = position if values.is_fixed(steps[:position]) else position - len(steps)
            raise _placed(error, index) from None
    return value


def _placed(error: OpError, index: int) -> OpError:
    """Say which module refused, as the subscripts that reach it in nested chains."""
    message, _, inner = error.args[0].partition(_PLACE)
    placed = type(error)(f"{message}{_PLACE}[{index}]{inner or ' of the Sequential)'}")
    placed.op = error.op
    return placed


def _repeatedly(module: Value, value: Value, writer: Writer, premises: Premises) -> Value:
    """What holds after a module has run any number of times."""
    for _ in range(_MOST_TURNS):
        try:
            after = values.joined([value, applied(module, value, writer, premises)])
        except OpError:
            break
        if values.fingerprint(after) == values.fingerprint(value):
            return value
        value = after
    return values.any_tensor()


def applied(module: Value, value: Value, writer: Writer, premises: Premises) -> Value:
    """What one module makes of a value. Of several that it may be, one must take it."""
    results, refusals = [], []
    for each in values.alternatives(module):
        try:
            results.append(_applied_one(each, value, writer, premises))
        except OpError as error:
            refusals.append(error)
    if not results:
        raise refusals[0]
    return values.joined(results)


def _applied_one(module: Value, value: Value, writer: Writer, premises: Premises) -> Value:
    if isinstance(module, Layer):
        if _stacks_an_override(module):
            return ANYTHING
        _, first, *_ = binding.parameters(module.rule.forward)
        if values.is_sequence(value) and module.rule.__name__ != "Identity":
            raise _named(ShapeError("needs a tensor, got a tuple of results"), module.rule.__name__)
        answer = ask_layer(module, {first: value}, premises)
        if answer.error is not None:
            raise _named(answer.error, module.rule.__name__)
        return answer.result
    instance = module.type if isinstance(module, Typed) else None
    owner = (
        instance.type.get_containing_type_info("forward")
        if isinstance(instance, Instance)
        else None
    )
    if not isinstance(instance, Instance) or owner is None or overrides_a_step(instance):
        return ANYTHING
    if owner.fullname == SEQUENTIAL:
        steps = read_steps(instance)
        return ANYTHING if steps is None else through(steps, value, writer, premises)
    forward = get_proper_type(find_member("forward", instance, instance))
    if not isinstance(forward, CallableType) or not forward.arg_types:
        return ANYTHING
    if forward.ret_type == forward.arg_types[0] and forward.ret_type in forward.variables:
        return value
    signature = Signature(forward, writer, premises)
    try:
        signature.solver.meet(signature.demands(0, value))
    except OpError as error:
        raise _named(error, instance.type.name) from None
    return read(signature.result())


def _named(error: OpError, name: str) -> OpError:
    named = type(error)(*error.args)  # the original is cached, and may serve other layers
    named.op = name
    return named
