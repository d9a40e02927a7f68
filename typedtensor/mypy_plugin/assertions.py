"""The divisions that a function has shown to be even, as with `assert width % heads == 0`."""

from collections.abc import Iterator

from mypy import nodes
from mypy.checker import TypeChecker

from typedtensor._rules.dims import Quotient, Symbolic
from typedtensor._rules.divisibility import Division
from typedtensor.mypy_plugin import values
from typedtensor.mypy_plugin.evaluation import Evaluator
from typedtensor.mypy_plugin.flow import Flow


def asserted_divisions(checker: TypeChecker, flow: Flow, line: int) -> Iterator[Division]:
    """Those asserted above a line in the current function, or in its class's `__init__`."""
    function = checker.scope.current_function()
    if not isinstance(function, nodes.FuncDef):
        return
    earlier = [each for each in flow.guards[function] if each.line < line]
    yield from _divisions(earlier, Evaluator(checker, flow))
    constructor = function.info.names.get("__init__") if function.info else None
    if constructor and isinstance(constructor.node, nodes.FuncDef) and function.name != "__init__":
        yield from _divisions(
            flow.guards[constructor.node], Evaluator(checker, flow, checked=False)
        )


def _divisions(guards: list[nodes.Statement], evaluator: Evaluator) -> Iterator[Division]:
    for guard in guards:
        for remainder in _vanishing_remainders(guard):
            dividend, divisor = evaluator.value(remainder.left), evaluator.value(remainder.right)
            if isinstance(dividend, Symbolic) and values.is_size(divisor):
                quotient = dividend // divisor
                for factor in quotient.factors if isinstance(quotient, Symbolic) else ():
                    if isinstance(factor, Quotient) and quotient == Symbolic.of(factor):
                        yield factor


def _vanishing_remainders(guard: nodes.Statement) -> Iterator[nodes.OpExpr]:
    match guard:
        case nodes.AssertStmt(expr=condition):
            yield from _implied(condition, True)
        case nodes.IfStmt(expr=[condition]):
            yield from _implied(condition, False)


def _implied(condition: nodes.Expression, truth: bool) -> Iterator[nodes.OpExpr]:
    """Each `a % b` that is 0 when a condition has this truth value."""
    match condition:
        case nodes.OpExpr(op="%") if not truth:
            yield condition
        case nodes.OpExpr(op=op, left=left, right=right) if op == ("and" if truth else "or"):
            yield from _implied(left, truth)
            yield from _implied(right, truth)
        case nodes.UnaryExpr(op="not", expr=operand):
            yield from _implied(operand, not truth)
        case nodes.ComparisonExpr(
            operators=["==" | "!=" as op], operands=[operand, nodes.IntExpr(value=0)]
        ):
            yield from _implied(operand, truth == (op == "!="))
