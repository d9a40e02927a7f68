"""What the ops say of views and writes, against what they do."""

import pytest

from tests.support.reference import run_ours, tensors_in
from tests.support.rows import tables
from typedtensor._rules import memory
from typedtensor._rules.index import VIEWS, WRITES
from typedtensor._tensor.inference import describe
from typedtensor._tensor.observers import observing
from typedtensor._tensor.registry import OPS

TABLES = tables()
# The families in which there are views.
FAMILIES = [name for name in TABLES if name.startswith(("conversion", "indexing", "shape"))]


def is_view(result, source):
    """Whether it is on the same memory, or on a copy that stands in for a view."""
    storage = result._storage
    origins = [storage, *(each() for each in storage.copied_from)] if storage else []
    return result is source or source._storage in origins


def check_call(call, carry_out):
    returned = carry_out(call)
    view, sources, results = call.op.view, tensors_in(call.args), tensors_in(returned)
    if view is memory.EACH:
        assert all(is_view(*pair) for pair in zip(results, sources, strict=True)), call.op
    elif view is not memory.NEVER and sources:
        given = call.op.signature.bind(*call.args, **call.kwargs).arguments
        arguments = {name: describe(each) for name, each in given.items()}
        for result in results:
            stays = memory.stays_immutable(view, describe(sources[0]), describe(result), arguments)
            if view in (memory.ALWAYS, memory.IF_BASIC) and not isinstance(given.get("key"), list):
                assert is_view(result, sources[0]) == stays, call.op
            else:
                assert stays or not is_view(result, sources[0]), call.op
    return returned


@pytest.mark.parametrize("name", FAMILIES)
def test_an_op_gives_views_when_it_says_so(name):
    for row in TABLES[name]:
        if row.error is None:
            with observing(check_call):
                run_ours(row)


def test_what_an_op_writes_is_named_by_its_parameters_and_their_defaults():
    for op in OPS.values():
        if op.writes is not None:
            parameters = op.signature.parameters
            assert set(op.writes.parameters) <= parameters.keys(), op
            for name, default in op.writes.options:
                assert parameters[name].default is default, op


def test_the_checker_has_the_same_traits():
    for key, op in OPS.items():
        assert VIEWS.get(key, memory.NEVER) is op.view
        assert op.writes is None or WRITES[key] == op.writes
