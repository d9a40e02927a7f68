"""Every row of the op table under the analysis: it infers what runs, and refuses what raises."""

import ast

import pytest

import typedtensor as tt
from tests.analysis.support import is_true_of, report_on, value_of
from tests.support.checker import PRELUDE
from tests.support.reference import run_ours
from tests.support.rows import tables
from typedtensor._analysis.inference import values

TABLES = tables()


def as_function(number, row):
    parameters = ", ".join(f"{name}: {each.annotation()}" for name, each in row.inputs.items())
    *statements, result = row.code.split(";")
    layer = [f"layer = {row.layer}"] if row.layer else []
    return (
        f"def row{number}({parameters}): {';'.join([*layer, *statements, f'return ({result})'])}\n"
    )


def disagreement(row, inferred, findings):
    try:
        result, _ = run_ours(row)
    except (tt.DTypeError, tt.ShapeError) as error:
        return len(findings) != 1 and f"runs to {error!s}, but the analysis says {findings}"
    if findings or not is_true_of(inferred, result):
        return f"runs, but the analysis says {findings or inferred}"
    is_known = inferred is not values.ANYTHING and values.is_fully_known(inferred)
    return isinstance(result, tt.Tensor) and not (is_known or row.data_dependent) and "is not known"


@pytest.mark.parametrize("name", TABLES)
def test_the_analysis_agrees_with_the_run(name, tmp_path):
    rows = TABLES[name]
    source = PRELUDE + "".join(as_function(*each) for each in enumerate(rows))
    report = report_on(tmp_path, source)
    problems = {}
    for row, node in zip(rows, ast.parse(source).body[-len(rows) :], strict=True):
        findings = [each.words for each in report.findings if each.place.line == node.lineno]
        if problem := disagreement(row, value_of(report, node.body[-1].value), findings):
            problems[f"{row.layer or ''} {row.code}"] = problem
    assert not problems, "\n".join(f"{code}: {problem}" for code, problem in problems.items())
