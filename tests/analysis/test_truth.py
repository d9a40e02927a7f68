"""What the analysis infers is true of the run.

In cases/truth.txt, the argument of `known(...)` must be inferred in full, and that of `seen(...)`
may be unknown. Neither may be false, at any time that it is reached.
"""

import ast
import sys
from collections import defaultdict

import pytest

from tests.analysis.support import cases, is_true_of, report_on, value_of
from typedtensor._analysis.inference import values

CASES = cases("truth.txt")
PROBES = "def seen(value): return value\nknown = seen\n"


@pytest.mark.parametrize("case", CASES, ids=[each.title for each in CASES])
def test_nothing_false_is_inferred(case, tmp_path, monkeypatch):
    source = "from probes import known, seen\n" + case.form(right=True)
    report = report_on(tmp_path, source, probes=PROBES)
    assert [each.message() for each in report.findings] == []

    reached = defaultdict(list)

    def probe(value):
        reached[sys._getframe(1).f_lineno].append(value)
        return value

    monkeypatch.setitem(sys.modules, "probes", type("Probes", (), {"known": probe, "seen": probe}))
    monkeypatch.setattr(sys, "argv", ["main.py", "--width", "12"])
    exec(compile(source, "main.py", "exec"), {"__name__": "__main__"})

    calls = [each for each in ast.walk(ast.parse(source)) if isinstance(each, ast.Call)]
    probes = [each for each in calls if getattr(each.func, "id", None) in ("known", "seen")]
    assert {each.lineno for each in probes} == reached.keys() != set()
    for call in probes:
        inferred = value_of(report, call.args[0])
        assert all(is_true_of(inferred, each) for each in reached[call.lineno]), ast.unparse(call)
        is_known = inferred is not values.ANYTHING and values.is_fully_known(inferred)
        assert is_known or call.func.id == "seen", f"{ast.unparse(call)} is {inferred}"
