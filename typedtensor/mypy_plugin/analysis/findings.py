"""Reporting what the analysis has found in a module, less what mypy reports anyway.

No hook is called at the end of a module, and none at all in a function without annotations. So the
findings are reported as mypy starts on the module, and one is taken back if it comes to that too.
"""

from collections.abc import Iterable
from typing import Final, NamedTuple

from mypy import errorcodes, nodes

from typedtensor._analysis.findings import Finding
from typedtensor.mypy_plugin.adapter import Build, ErrorInfo
from typedtensor.mypy_plugin.codes import (
    DEVICE_ERROR,
    DTYPE_ERROR,
    GRAD_ERROR,
    IMMUTABLE_ERROR,
    SHAPE_ERROR,
    SUSPICIOUS,
)

_CODES: Final = {
    "shape": SHAPE_ERROR,
    "attribute": SHAPE_ERROR,
    "dtype": DTYPE_ERROR,
    "option": errorcodes.ARG_TYPE,  # as from the hooks
    "device": DEVICE_ERROR,
    "grad": GRAD_ERROR,
    "immutable": IMMUTABLE_ERROR,
    "suspicious": SUSPICIOUS,
    "coincidence": SUSPICIOUS,
}
# The errors which say that a call or an operator is given what it cannot take.
_REFUSALS: Final = {
    *_CODES.values(),
    *(errorcodes.CALL_ARG, errorcodes.CALL_OVERLOAD, errorcodes.OPERATOR, errorcodes.INDEX),
}
# Those that can be about only one kind of finding.
_NARROW: Final[dict[object, tuple[str, ...]]] = {
    SUSPICIOUS: ("coincidence",),
    errorcodes.ATTR_DEFINED: ("attribute",),
}


class Refusal(NamedTuple):
    """An error from mypy or from a hook, whether it is shown or ignored."""

    line: int
    kinds: frozenset[str]  # of the findings that it may be about
    call: range  # the lines of the call, if one of our rules has refused it

    def covers(self, finding: Finding) -> bool:
        """Whether it is about that mistake."""
        # Modules that do not fit one another are refused where their Sequential is built.
        layer = finding.layer
        if layer and layer.path == finding.place.path and layer.line in self.call:
            return finding.kind in self.kinds
        return finding.kind in self.kinds and any(
            place.path == finding.place.path and place.line <= self.line <= place.end_line
            for place in finding.chain
        )


class Findings:
    """The findings that stand in one module."""

    def __init__(self, build: Build, module: nodes.MypyFile) -> None:
        self._build, self._module = build, module
        self._standing: dict[Finding, list[ErrorInfo]] = {}
        self.refusals: set[Refusal] = set()

    def report(self, findings: Iterable[Finding]) -> None:
        """Report them. An ignored one counts as a use of its comment even if it is covered."""
        build = self._build
        for finding in findings:
            if not build.skips(self._module, finding.place.line):
                message, code = finding.message(build.show_path), _CODES[finding.kind]
                self._standing[finding] = build.report(finding.place[1:], message, code)
        for refusal in self.refusals:
            self._retract(refusal)

    def notice(self, error: ErrorInfo, statement: nodes.Statement | None) -> None:
        """Take back what one of mypy's errors, in a statement, makes needless."""
        code = error.code if error.severity == "error" else None
        is_refusal = code in _REFUSALS or (code is errorcodes.MISC and _unpacks(statement))
        kinds = _NARROW.get(code, _CODES if is_refusal else ())
        if code and kinds and self._build.reports(code):
            is_ours = code in (SHAPE_ERROR, DTYPE_ERROR)
            call = range(error.line, max(error.line, error.end_line) + 1 if is_ours else 0)
            refusal = Refusal(error.line, frozenset(kinds), call)
            self.refusals.add(refusal)
            self._retract(refusal)

    def _retract(self, refusal: Refusal) -> None:
        for finding in list(filter(refusal.covers, self._standing)):
            self._build.retract(self._module, self._standing.pop(finding))

    def __contains__(self, error: ErrorInfo) -> bool:
        return any(error in reported for reported in self._standing.values())


def _unpacks(statement: nodes.Statement | None) -> bool:
    """A wrong number of targets has no error code of its own."""
    match statement:
        case nodes.AssignmentStmt(lvalues=[*_, target]) | nodes.ForStmt(index=target):
            return isinstance(target, nodes.TupleExpr | nodes.ListExpr)
    return False
