"""An `Identity` that stands in for a projection where the sizes agree without one.

    self.fit = nn.Identity() if before == after else nn.Linear(before, after)

gives `(B, Before)` or `(B, After)`, but the first only where it is the second.
"""

from collections.abc import Iterator
from contextlib import suppress

from mypy import nodes

from typedtensor._analysis.inference import values
from typedtensor._analysis.inference.premises import Premises
from typedtensor._analysis.inference.values import Value
from typedtensor._rules.errors import OpError
from typedtensor._rules.spec import Spec
from typedtensor.mypy_plugin.callees.application import applied
from typedtensor.mypy_plugin.calls import Call
from typedtensor.mypy_plugin.notes import Notes
from typedtensor.mypy_plugin.source import attributes
from typedtensor.mypy_plugin.source.flow import Event, class_built
from typedtensor.mypy_plugin.types.reading import read
from typedtensor.mypy_plugin.types.typetools import SEQUENTIAL, members


def as_the_projection(call: Call, input: Value) -> Value:
    """What an identity gives: its input, in the sizes of what may be in its place if they agree."""
    callee = getattr(call.ctx.context, "callee", None)
    modules = members(typ) if callee and (typ := call.checker.type_of(callee)) else []
    if callee is None or len(modules) < 2 or not isinstance(input, Spec):
        return input
    cases = list(_when_chosen(call.notes, _settings(call, callee)))
    for module in modules:
        with suppress(OpError):  # which the hook for that module reports
            result = applied(read(module), input, call.writer, call.premises)
            is_another = cases and isinstance(result, Spec) and result != input
            if is_another and all(_agree(input, result, call.premises | e) for e in cases):
                return result
    return input


def _agree(left: Spec, right: Spec, premises: Premises) -> bool:
    resolved = [values.map_sizes(each, premises.resolved) for each in (left, right)]
    return bool(resolved[0] == resolved[1])


def _settings(call: Call, callee: nodes.Expression) -> list[Event]:
    flow, function = call.notes.flow, call.checker.function
    if isinstance(callee, nodes.MemberExpr):
        is_own = function and function.info and attributes.is_self(callee.expr)
        events = attributes.events(flow, function.info, callee.name) if function and is_own else []
    else:
        events = flow.events_of(callee)
    return [each for each in events if each.kind == "set"]


def _when_chosen(notes: Notes, settings: list[Event]) -> Iterator[Premises]:
    """What holds in each case in which what is set may be an identity."""
    flow, conditions = notes.flow, notes.conditions
    for position, event in enumerate(settings):
        for source in _arms(None if event.unpacked_from else event.source):
            if not _may_be_an_identity(source):
                continue
            holds = conditions.before(flow.condition_at(source))
            # It stays only if the `if`s that would replace it are not entered.
            for later in settings[position + 1 :]:
                test = flow.condition_at(later.place.statement)
                is_under_one_if = later.place.frames[:-1] == event.place.frames
                owner = later.place.frames[-1].owner if is_under_one_if else None
                if test and isinstance(owner, nodes.IfStmt) and test.expression in owner.expr:
                    holds |= conditions.of_test(test.expression, not test.truth, checked=False)
            yield holds


def _arms(source: nodes.Expression | None) -> list[nodes.Expression | None]:
    if isinstance(source, nodes.ConditionalExpr):
        return _arms(source.if_expr) + _arms(source.else_expr)
    return [source]


def _may_be_an_identity(source: nodes.Expression | None) -> bool:
    built = class_built(source)
    if built is None or not isinstance(source, nodes.CallExpr):
        return True
    return built.name == "Identity" or (built.fullname == SEQUENTIAL and not source.args)
