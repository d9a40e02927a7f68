"""A rule's cached answer belongs to the assumptions under which it was asked."""

from functools import cache

import pytest

from typedtensor._analysis.inference.explore import explore
from typedtensor._analysis.inference.premises import Premises
from typedtensor._analysis.inference.values import DTypeVariable
from typedtensor._rules import dtypes
from typedtensor._rules.linalg.products import matmul
from typedtensor._rules.reductions.totals import mean
from typedtensor._rules.shape.views import regrouped
from typedtensor._rules.sizes.dims import Assumptions, Quotient, Symbol, Symbolic, assuming, differ
from typedtensor._rules.spec import Spec

both_orders = pytest.mark.parametrize("order", [(True, False, True), (False, True, False)])


def symbols(names, identity):
    """Sizes that no other test has asked about."""
    return [Symbolic.of(Symbol(name, identity)) for name in names]


@both_orders
def test_sizes_agree_only_where_they_were_found_equal(order):
    m, n = symbols("MN", order)
    operands = Spec(dtypes.float32, (2, m)), Spec(dtypes.float32, (n, 3))
    for equal in order:
        premises = Premises(not_negative=frozenset([m - n, n - m] * equal))
        assert (explore(matmul, operands, {}, premises).error is None) == equal


@both_orders
def test_a_dtype_is_ruled_out_only_where_it_was_tested(order):
    dtype = DTypeVariable(Symbol("D", order), (dtypes.int64, dtypes.float32))
    for floating in order:
        premises = Premises(ruled_out=frozenset([(dtype, dtypes.int64)] * floating))
        assert (explore(mean, (Spec(dtype, (3,)),), {}, premises).error is None) == floating


def test_any_cache_tells_assumptions_apart():
    [n] = symbols("N", None)
    remembered = cache(differ)
    assert not remembered(assuming(n, Assumptions(frozenset([(Symbol("N"), 1)]))), 1)
    assert remembered(assuming(n, Assumptions()), 1)
    assert remembered(n, 1)


def test_demands_come_with_each_answer_and_with_no_other():
    e, h = symbols("EH", "demands")
    for _ in range(2):
        split = explore(regrouped, ((e,), (h, -1)), {}, Premises())
        assert split.result == (h, e // h)
        assert split.divisions == {Quotient(e, h)}
        assert explore(regrouped, ((e, h), (-1,)), {}, Premises()).divisions == set()
