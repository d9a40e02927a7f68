"""Every row of the op table, with immutable inputs: in the run, and under mypy."""

import dataclasses
import re

import pytest

import typedtensor as tt
from tests.support.checker import PRELUDE, revealed_tensors, run_mypy
from tests.support.reference import OURS, _evaluate, from_torch, tensors_in
from tests.support.rows import tables
from typedtensor._tensor.views import is_frozen

pytestmark = pytest.mark.xdist_group("table_types")

TABLES = {
    name: [row for row in rows if row.inputs and row.error is None]
    for name, rows in tables().items()
}


@dataclasses.dataclass
class Outcome:
    results: list
    gradients: list
    has_written: bool


def outcome(row, prepare):
    """What a row gives, if each input first goes through `prepare`."""
    made = {name: each.make(name) for name, each in row.inputs.items()}
    leaves = [from_torch(each).requires_grad_(each.requires_grad) for each in made.values()]
    inputs = dict(zip(made, map(prepare, leaves), strict=True))
    tt.manual_seed(0)
    layer = row.layer and eval(row.layer, OURS)
    try:
        results = tensors_in(_evaluate(row.code, OURS | inputs | {"layer": layer}))
        for each in results:
            if each.requires_grad:
                each.backward(tt.ones_like(each).immutable(), retain_graph=True)
    finally:
        if prepare is tt.Tensor.immutable:
            assert_same(list(inputs.values()), leaves)
    has_written = any(each._storage and each._storage.writes for each in inputs.values())
    return Outcome(results, [each.grad for each in leaves if each.grad is not None], has_written)


def assert_same(actual, expected):
    tt.testing.assert_close(actual, expected, rtol=0, atol=0, equal_nan=True)


@pytest.fixture(scope="module")
def outcomes():
    """For each row, its outcome with immutable inputs, or the error that refuses them."""

    def attempt(row):
        try:
            return outcome(row, tt.Tensor.immutable)
        except tt.ImmutableError as error:
            return error

    return {name: list(map(attempt, rows)) for name, rows in TABLES.items()}


@pytest.mark.parametrize("name", TABLES)
def test_a_row_gives_the_same_unless_it_writes(name, outcomes):
    for row, found in zip(TABLES[name], outcomes[name], strict=True):
        expected = outcome(row, tt.clone)
        if isinstance(found, tt.ImmutableError):
            assert expected.has_written, (str(row), found)
            continue
        assert not expected.has_written, str(row)
        if not row.random:
            assert_same([found.results, found.gradients], [expected.results, expected.gradients])
        for each, ordinary in zip(found.results, expected.results, strict=True):
            assert (each.dtype, each.shape) == (ordinary.dtype, ordinary.shape), str(row)
            assert isinstance(each, tt.Immutable) == is_frozen(each), str(row)


def as_function(number, row):
    """One line of source."""
    parameters = ", ".join(f"{name}: {each.annotation()}" for name, each in row.inputs.items())
    *statements, result = row.code.split(";")
    body = [*[f"layer = {row.layer}"] * bool(row.layer), *statements, f"reveal_type(({result}))"]
    header = f"def row{number}({parameters.replace('Tensor[', 'tt.Immutable[')}) -> None"
    return f"{header}: {';'.join(body)}\n"


def is_of_note(found):
    if isinstance(found, tt.ImmutableError):
        return True
    return any(isinstance(each, tt.Immutable) for each in found.results)


def disagreement(found, messages):
    errors = [each for each in messages if each.severity == "error"]
    if isinstance(found, tt.ImmutableError):
        said = [(each.text, each.code) for each in errors[:1]]
        return said != [(str(found), "tensor-immutable")] and f"{found}, but mypy says {said}"
    if errors:
        return f"runs, but mypy says {errors}"
    [revealed] = [each.text.partition(", fallback=")[0] for each in messages]
    inferred = [kind == "Immutable" for kind in re.findall(r"(Tensor|Immutable)\[", revealed)]
    actual = [isinstance(each, tt.Immutable) for each in found.results]
    if revealed.endswith(', ...]"'):
        inferred *= len(actual)
    has_shapes = all(shape is not None for _, shape in revealed_tensors(revealed))
    return (inferred != actual or not has_shapes) and f"runs to {actual}, but {revealed}"


def test_mypy_says_which_results_are_immutable_and_which_rows_write(
    outcomes, tmp_path, library_cache
):
    # Of the families that have no views, a sample of the rows that only read will do.
    cases = [
        (row, found)
        for name, rows in TABLES.items()
        for number, (row, found) in enumerate(zip(rows, outcomes[name], strict=True))
        if name.startswith(("conversion", "indexing", "shape"))
        or is_of_note(found)
        or not number % 5
    ]
    source = tmp_path / "immutable_rows.py"
    source.write_text(PRELUDE + "".join(as_function(n, row) for n, (row, _) in enumerate(cases)))
    report, problems = run_mypy(library_cache, source), []
    for line, (row, found) in enumerate(cases, PRELUDE.count("\n") + 1):
        if problem := disagreement(found, [each for each in report if each.line == line]):
            problems.append(f"{row}: {problem}")
    assert not problems, "\n".join(problems)
