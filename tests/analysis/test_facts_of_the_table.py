"""The op table under the analysis: a device or a gradient flag that it infers is the run's.

Each row is tried with its inputs on a GPU, and then with each input alone on the CPU and alone in
requiring grad. The run is a dry one.
"""

import ast

import pytest

import typedtensor as tt
from tests.analysis.support import report_on
from tests.support.checker import PRELUDE
from tests.support.reference import tensors_in
from tests.support.rows import tables
from typedtensor._analysis.inference import values
from typedtensor._analysis.state import joins
from typedtensor._analysis.state.objects import Tensor

TABLES = tables()


def variants(row):
    """Which inputs are on the CPU, and which require grad."""
    yield (), ()
    for name, each in row.inputs.items():
        if len(row.inputs) > 1 or row.layer:
            yield (name,), ()
        if "float" in each.dtype or "complex" in each.dtype:
            yield (), (name,)


def as_statements(row, on_the_cpu, tracked):
    inputs = [
        f"{name} = tt.empty({each.shape}, dtype=tt.{each.dtype}, requires_grad={name in tracked}, "
        f"device={'cpu' if name in on_the_cpu else 'cuda'!r})"
        for name, each in row.inputs.items()
    ]
    *statements, result = map(str.strip, row.code.split(";"))
    layer = [f"layer = {row.layer}.cuda()"] if row.layer else []
    return ";".join([*inputs, *layer, *statements, f"return ({result})"])


def outcome(function):
    """A function's tensors, the kind of error that the analysis is to find, or else None."""
    try:
        with tt.dry_run():
            return tensors_in(function())
    except tt.DeviceError as error:
        return "device" if "one device" in str(error) or "numpy" in str(error) else None
    except RuntimeError as error:
        return "grad" if "requires grad" in str(error) else None
    except (NotImplementedError, TypeError, ValueError, BufferError):
        return None


def disagreement(real, seen, findings):
    if real is None:
        return None
    expected = [real] if isinstance(real, str) else []
    if [each.kind for each in findings[:1]] != expected:
        return f"raises {expected}, but the analysis says {[each.words for each in findings]}"
    inferred = [each for each in values.parts(seen) if type(each) is Tensor]
    are_paired = not expected and len(inferred) == len(real)
    for mine, tensor in zip(inferred, real, strict=True) if are_paired else ():
        facts = joins.facts_of(mine)
        if facts.device not in (None, tensor.device.type):
            return f"is on {tensor.device}"
        if facts.requires_grad not in (None, tensor.requires_grad):
            return f"has requires_grad={tensor.requires_grad}"
    return None


@pytest.mark.parametrize("name", TABLES)
def test_the_analysis_agrees_with_the_run(name, tmp_path):
    rows = [row for row in TABLES[name] if row.error is None]
    bodies = [as_statements(row, *each) for row in rows for each in variants(row)]
    source = PRELUDE + "".join(f"def row{n}(): {body}\n" for n, body in enumerate(bodies))
    report, functions = report_on(tmp_path, source), {}
    exec(source, functions)
    problems = {}
    for body, node in zip(bodies, ast.parse(source).body[-len(bodies) :], strict=True):
        findings = [
            e for e in report.findings if e.place.line == node.lineno and e.kind != "suspicious"
        ]
        result = node.body[-1].value
        span = result.lineno, result.col_offset, result.end_lineno, result.end_col_offset
        real, seen = outcome(functions[node.name]), tuple(report._seen_at(span))
        if problem := disagreement(real, seen, findings):
            problems[body] = problem
    assert not problems, "\n".join(f"{code}: {problem}" for code, problem in problems.items())
