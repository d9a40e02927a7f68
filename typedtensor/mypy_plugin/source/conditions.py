"""Reading the `if`s and asserts on the way to a piece of code as premises."""

import operator
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import reduce
from typing import Any, Final

from mypy import nodes
from mypy.traverser import all_return_statements
from mypy.types import CallableType, Instance, get_proper_type

from typedtensor._analysis.inference import values
from typedtensor._analysis.inference.premises import Premises
from typedtensor._analysis.inference.values import DTypeVariable, Value
from typedtensor._rules.dtypes import Complex, DType, Floating
from typedtensor._rules.sizes.dims import Dim, Quotient, Symbolic
from typedtensor._rules.sizes.divisibility import Division
from typedtensor._rules.spec import Spec
from typedtensor.mypy_plugin.adapter import Checker
from typedtensor.mypy_plugin.source import attributes
from typedtensor.mypy_plugin.source.evaluation import Evaluator
from typedtensor.mypy_plugin.source.flow import Condition, Event, Flow

_COMPARISONS: Final[dict[str, Callable[[Any, Any], bool]]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_OPPOSITES: Final = {"==": "!=", "!=": "==", "<": ">=", ">=": "<", ">": "<=", "<=": ">"}
_SYNONYMS: Final = {"is": "==", "is not": "!="}
_DTYPE_TESTS: Final = {"is_floating_point": Floating, "is_complex": Complex}


class Conditions:
    """Reads the conditions of one module."""

    def __init__(self, checker: Checker, flow: Flow) -> None:
        self._checker, self._flow = checker, flow
        self._known: dict[tuple[Condition, int], Premises] = {}
        self._granted: dict[nodes.FuncItem | None, Premises | None] = {}

    def at(self, context: nodes.Context | None) -> Premises:
        """What holds at an expression or a statement, given what its class's `__init__` checked."""
        found = self._given(self._flow.condition_at(context), checked=True)
        function = self._checker.function
        if function not in self._granted:
            self._granted[function] = self._granted_in(function)
        return found if (granted := self._granted[function]) is None else found | granted

    def _granted_in(self, function: nodes.FuncItem | None) -> Premises | None:
        """What the constructors of a function's arguments, and of its class, have checked."""
        constructor = function.info.names.get("__init__") if function and function.info else None
        found = [*self._of_arguments(function)]
        if constructor and constructor.node and function and function.name != "__init__":
            found += [self.after(constructor.node), *self._of_arguments(constructor.node)]
        return replace(reduce(operator.or_, found), is_dead=False) if found else None

    def _of_arguments(self, function: nodes.Node | None) -> Iterator[Premises]:
        signature = function.type if isinstance(function, nodes.FuncDef) else None
        for typ in signature.arg_types if isinstance(signature, CallableType) else ():
            if isinstance(record := get_proper_type(typ), Instance):
                yield from self._of_record(record)

    def _of_record(self, record: Instance) -> Iterator[Premises]:
        check = record.type.get_method("__post_init__")
        is_at_hand = check in self._flow.at_exit
        if isinstance(check, nodes.FuncDef) and is_at_hand and not all_return_statements(check):
            yield _for_instance(self.after(check), record, check.info)

    def after(self, function: nodes.Node) -> Premises:
        """What holds once a function of this module has run to its end."""
        return self.before(self._flow.at_exit.get(function))

    def before(self, condition: Condition | None) -> Premises:
        """What holds past a test in a function that mypy may not have been through."""
        return self._given(condition, checked=False)

    def of_test(self, test: nodes.Expression, truth: bool, *, checked: bool = True) -> Premises:
        """What follows from one test alone."""
        facts = self._facts(test, truth, Evaluator(self._checker, self._flow, checked=checked))
        return reduce(operator.or_, facts, Premises())

    def _given(self, condition: Condition | None, *, checked: bool) -> Premises:
        stage = self._checker.pass_number if checked else -1
        pending = []
        while condition and (condition, stage) not in self._known:
            pending.append(condition)
            condition = condition.outer
        found = self._known[condition, stage] if condition else Premises()
        settled = True
        for each in reversed(pending):
            evaluator = Evaluator(self._checker, self._flow, checked=checked)
            for fact in self._facts(each.expression, each.truth, evaluator):
                found |= replace(fact, is_dead=False) if each.is_assertion else fact
            # mypy goes through a loop several times, with other types each time.
            if settled := settled and not each.in_loop:
                self._known[each, stage] = found
        return found

    def _facts(
        self, condition: nodes.Expression, truth: bool, evaluator: Evaluator
    ) -> Iterator[Premises]:
        match condition:
            case nodes.UnaryExpr(op="not", expr=operand):
                yield from self._facts(operand, not truth, evaluator)
            case nodes.OpExpr(op="and" | "or" as op, left=left, right=right):
                if truth == (op == "and"):
                    yield from self._facts(left, truth, evaluator)
                    yield from self._facts(right, truth, evaluator)
            case nodes.OpExpr(op="%"):
                yield _compared(condition, "!=" if truth else "==", nodes.IntExpr(0), evaluator)
            case nodes.ComparisonExpr() if truth or len(condition.operators) == 1:
                for op, left, right in condition.pairwise():
                    if (op := _SYNONYMS.get(op, op)) in _OPPOSITES:
                        yield _compared(left, op if truth else _OPPOSITES[op], right, evaluator)
            case nodes.CallExpr(callee=nodes.MemberExpr(name=name) as method, args=args) if (
                name in _DTYPE_TESTS
            ):
                tensor = evaluator.value([*args, method.expr][0])
                dtype = tensor.dtype if isinstance(tensor, Spec) else None
                yield _dtype_test(dtype, lambda d: isinstance(d, _DTYPE_TESTS[name]) == truth)
            case nodes.NameExpr() | nodes.MemberExpr():
                yield from self._facts_of_flag(condition, truth, evaluator)

    def _facts_of_flag(
        self, flag: nodes.NameExpr | nodes.MemberExpr, truth: bool, evaluator: Evaluator
    ) -> Iterator[Premises]:
        """Follow `self.is_residual` back to the comparison that it was set to."""
        place = self._flow.places.get(flag)
        function = place.functions[-1] if place and place.functions else None
        event: object = None
        match flag:
            case nodes.NameExpr():
                event = next(iter(self._flow.history(flag) or ()), None)
            case nodes.MemberExpr(expr=nodes.NameExpr(node=nodes.Var(is_self=True))) if (
                function and function.info and flag.name in function.info.names
            ):
                event = attributes.definition(self._flow, function.info, flag.name)
                evaluator = Evaluator(self._checker, self._flow, checked=False)
        match event:
            case Event(
                kind="set",
                source=nodes.OpExpr() | nodes.ComparisonExpr() | nodes.UnaryExpr() as source,
            ):
                if event.unpacked_from is None and source.line < flag.line:
                    yield from self._facts(source, truth, evaluator)


def _for_instance(premises: Premises, instance: Instance, info: nodes.TypeInfo) -> Premises:
    """Restate what holds of a class's sizes in those of one instance."""
    gaps = (attributes.for_instance(each, instance, info) for each in premises.not_negative)
    quotients = (attributes.for_instance(Symbolic.of(e), instance, info) for e in premises.even)
    return Premises(
        not_negative=frozenset(each for each in gaps if isinstance(each, Symbolic)),
        even=frozenset(division for each in quotients for division in _as_division(each)),
    )


def _dtype_test(dtype: Value, passes: Callable[[DType], bool]) -> Premises:
    """What follows from a test that a dtype has passed."""
    if isinstance(dtype, DTypeVariable):
        failing = frozenset((dtype, each) for each in dtype.members if not passes(each))
        return Premises(is_dead=len(failing) == len(dtype.members), ruled_out=failing)
    return Premises(is_dead=isinstance(dtype, DType) and not passes(dtype))


def _compared(
    left: nodes.Expression, op: str, right: nodes.Expression, evaluator: Evaluator
) -> Premises:
    """What follows from `left <op> right`."""
    a, b = evaluator.value(left), evaluator.value(right)
    if isinstance(left, nodes.OpExpr) and left.op == "%" and isinstance(a, Symbolic):
        quotient = evaluator.value(left.left) // evaluator.value(left.right)
        is_zero = (
            b == 0 if op == "==" else op == "!=" and (b, evaluator.value(left.right)) == (1, 2)
        )
        return (
            Premises(even=frozenset(_as_division(quotient)))
            if is_zero
            else Premises(has_remainder=True)
        )
    if values.is_sequence(a) and values.is_sequence(b) and op == "==":
        found = Premises()
        for pair in zip(a, b, strict=True) if len(a) == len(b) and values.is_fixed(a + b) else ():
            found |= _ordered(pair[0], op, pair[1])
        return found
    if isinstance(a, DType) or isinstance(b, DType):
        known, other = (a, b) if isinstance(a, DType) else (b, a)
        return _dtype_test(other, lambda dtype: (dtype is known) == (op == "=="))
    if isinstance(a, DTypeVariable) and isinstance(b, DTypeVariable) and op == "==":
        return Premises(same_dtypes=frozenset([(a, b)]))
    return _ordered(a, op, b)


def _ordered(a: Value, op: str, b: Value) -> Premises:
    gap = a - b if values.is_size(a) and values.is_size(b) else None
    if isinstance(gap, int):
        return Premises(is_dead=not _COMPARISONS[op](gap, 0))
    if not isinstance(gap, Symbolic):
        return Premises()
    bounds = {"==": (gap, -gap), ">=": (gap,), "<=": (-gap,)}.get(op, ())
    not_negative = frozenset(each for each in bounds if isinstance(each, Symbolic))
    return Premises(not_negative=not_negative)


def _as_division(quotient: Dim) -> list[Division]:
    factors = quotient.factors if isinstance(quotient, Symbolic) else ()
    return [
        each for each in factors if isinstance(each, Quotient) and quotient == Symbolic.of(each)
    ]
