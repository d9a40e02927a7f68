"""Every row of the op table under mypy: it infers what runs, and refuses in the same words."""

import pytest

import typedtensor as tt
from tests.support.checker import PRELUDE, revealed_tensors, run_mypy
from tests.support.reference import run_ours, tensors_in
from tests.support.rows import tables

TABLES = tables()
HEADER_LINES = PRELUDE.count("\n")


def as_function(number, row):
    """One line of source."""
    parameters = ", ".join(f"{name}: {each.annotation()}" for name, each in row.inputs.items())
    *statements, result = row.code.split(";")
    layer = [f"layer = {row.layer}"] if row.layer else []
    last = result if row.error else f"reveal_type(({result}))"
    return f"def row{number}({parameters}) -> None: {';'.join([*layer, *statements, last])}\n"


@pytest.fixture(scope="module")
def report(tmp_path_factory, library_cache):
    folder = tmp_path_factory.mktemp("table")
    for name, rows in TABLES.items():
        source = PRELUDE + "".join(as_function(*each) for each in enumerate(rows))
        (folder / f"rows_{name}.py").write_text(source)
    return run_mypy(library_cache, folder)


def disagreement(row, messages):
    errors = [(each.text, each.code) for each in messages if each.severity == "error"]
    try:
        result, _ = run_ours(row)
    except (tt.DTypeError, tt.ShapeError) as error:
        code = "tensor-dtype" if isinstance(error, tt.DTypeError) else "tensor-shape"
        return errors != [(str(error), code)] and f"runs to {error!s}, but mypy says {errors}"
    if errors:
        return f"runs, but mypy says {errors}"
    [revealed] = [each.text for each in messages]
    inferred = revealed_tensors(revealed)
    actual = [(type(each.dtype).__name__, each.shape) for each in tensors_in(result)]
    if row.data_dependent and all(shape is not None for _, shape in inferred):
        inferred = inferred * len(actual) if revealed.endswith(', ...]"') else inferred
        actual = [
            (
                dtype,
                tuple(None if n is None else size for n, size in zip(known, shape, strict=True)),
            )
            for (_, known), (dtype, shape) in zip(inferred, actual, strict=True)
        ]
    return (
        inferred != actual or revealed.endswith('"Any"')
    ) and f"runs to {actual}, but {revealed}"


@pytest.mark.xdist_group("table_types")
@pytest.mark.parametrize("name", TABLES)
def test_mypy_agrees_with_the_run(name, report):
    problems = []
    for line, row in enumerate(TABLES[name], HEADER_LINES + 1):
        messages = [each for each in report if (each.file, each.line) == (f"rows_{name}.py", line)]
        if problem := disagreement(row, messages):
            problems.append(f"{row}: {problem}")
    assert not problems, "\n".join(problems)
