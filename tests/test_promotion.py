"""Promotion against PyTorch's, on every pair of dtypes and on Python's and numpy's numbers."""

import itertools
import operator

import numpy as np
import pytest
import torch

import typedtensor as tt
from tests.support.reference import assert_close, from_torch
from typedtensor._rules import promotion
from typedtensor._rules.dtypes import DTYPES

OPERATORS = [operator.add, operator.sub, operator.mul, operator.truediv, operator.eq, operator.lt]
BEYOND_INT64, BEYOND_FLOAT32 = 2**63, 1e39
NUMBERS = [
    *(True, 3, -3, 0.1, 2j),
    *(300, -129, 2**31, BEYOND_INT64, 1e5, BEYOND_FLOAT32),  # each beyond some dtype
    *(np.int8(3), np.uint8(3), np.int64(300), np.float16(0.5), np.float64(0.1), np.complex128(2j)),
]


def sample(dtype):
    return torch.tensor([1, 2, 44]).to(getattr(torch, dtype.name))


def check(function, left, right):
    ours = [from_torch(each) if torch.is_tensor(each) else each for each in (left, right)]
    try:
        expected = function(left, right)
    except RuntimeError:
        with pytest.raises(tt.DTypeError):
            function(*ours)
    else:
        assert_close(function(*ours), expected)


def test_the_table_is_pytorchs():
    pairs = list(itertools.product(DTYPES, DTYPES))
    assert len(pairs) == 144
    for left, right in pairs:
        expected = torch.promote_types(getattr(torch, left.name), getattr(torch, right.name))
        assert f"torch.{promotion.promoted(left, right).name}" == str(expected)


@pytest.mark.parametrize("function", OPERATORS)
def test_two_tensors(function):
    for left, right in itertools.product(DTYPES, DTYPES):
        check(function, sample(left), sample(right).flip(0))


@pytest.mark.parametrize("function", OPERATORS)
def test_a_tensor_and_a_number(function):
    for dtype, number in itertools.product(DTYPES, NUMBERS):
        if dtype is tt.float16 and isinstance(number, complex):
            continue  # PyTorch gives complex32; see the next test
        if dtype is tt.bool and number is BEYOND_INT64:
            continue  # PyTorch takes it for a uint64, which it cannot promote
        if dtype.is_complex and number is BEYOND_FLOAT32:
            continue  # what an infinite complex factor gives is left open by IEEE 754
        check(function, sample(dtype), number)
        if function is not operator.truediv:
            check(function, number, sample(dtype))


def test_complex64_stands_in_for_complex32():
    assert (tt.ones(2, dtype=tt.float16) * 1j).dtype is tt.complex64


def test_a_tensor_with_no_dims_promotes_like_any_other():
    assert (tt.ones(2) + tt.tensor(1, dtype=tt.float64)).dtype is tt.float64


def test_a_number_over_a_tensor_is_a_true_division():
    assert (np.int64(3) / tt.tensor([2], dtype=tt.int8)).tolist() == [1.5]
    assert (3 / tt.tensor([2], dtype=tt.bfloat16)).dtype is tt.bfloat16


def test_what_is_not_a_number_is_refused():
    with pytest.raises(tt.DTypeError, match="in 64 bits"):
        tt.tensor([1]) + 2**64
    with pytest.raises(TypeError, match=r"numpy's ndarray; convert it with tt\.tensor"):
        np.ones(2) + tt.ones(2)
    with pytest.raises(TypeError, match="expected a tensor, got int"):
        tt.maximum(tt.ones(2), 0)
