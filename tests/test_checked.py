import sys
from typing import Annotated, Any, NewType, TypeVar, TypeVarTuple
from typing import Literal as L

import numpy as np
import pytest
from typing_extensions import TypeAliasType

import typedtensor as tt
from typedtensor import (
    Add,
    Float32,
    Float64,
    Floating,
    FloorDiv,
    Int64,
    Integer,
    Mul,
    Shape,
    Sub,
    Tensor,
    nn,
)

B = TypeVar("B", bound=int)
E = TypeVar("E", bound=int)
S = TypeVar("S")
AnyFloat = TypeVar("AnyFloat", bound=Floating)
Wide = TypeVar("Wide", Float64, Int64)
Leading = TypeVarTuple("Leading")
Time = NewType("Time", int)


class Batch(tt.Dim): ...


Four = TypeAliasType("Four", L[4])
Real = TypeAliasType("Real", Float32 | Float64)
Swapped = TypeAliasType("Swapped", Tensor[Real, Shape[E, B, Four]], type_params=(B, E))
Rows = TypeAliasType("Rows", Tensor[Float32, Shape[*Leading, E]], type_params=(Leading, E))


@pytest.fixture
def x():
    return tt.zeros(2, 2, 4)


@pytest.mark.parametrize(
    "expected",
    [
        Tensor,
        Tensor[Float32],
        Tensor[Any, Shape[int, int, int]],
        Tensor[Floating, S],
        Tensor[AnyFloat, Shape[L[2], 2, L[4]]],
        Tensor[Float32 | Int64, Shape[B, B, E]],
        Tensor[Float32, Shape[Batch, Batch, Time]],
        Tensor[Float32, Shape[*Leading, L[4]]],
        Tensor[Float32, Shape[B, *Leading, B, E]],
        Tensor[Float32, Shape[*tuple[int, ...], L[4]]],
        Tensor[Float32, Shape[B, E, Add[B, E]]],
        Tensor[Float32, Shape[FloorDiv[E, L[2]], Sub[E, L[2]], E]],
        Tensor[Float32, Shape[Mul[L[2], E], Mul[E, L[2]], int]],
        Tensor[Float32, Shape[B, B, E]][L[2], L[4]],
        Annotated[Tensor[Float32], "logits"],
        Swapped,
        Swapped[L[2], int],
        Rows,
        Rows[int, int, L[4]],
    ],
    ids=str,
)
def test_a_tensor_that_fits_is_returned(x, expected):
    assert x.checked(expected) is x


@pytest.mark.parametrize(
    ("expected", "message"),
    [
        (Tensor[Float64], "checked needs Float64, got Float32"),
        (Tensor[Wide], "checked needs Int64 or Float64, got Float32"),
        (Tensor[Integer], "checked needs UInt8 or .* or Int64, got Float32"),
    ],
)
def test_a_wrong_dtype_is_refused(x, expected, message):
    with pytest.raises(tt.DTypeError, match=message):
        x.checked(expected)


@pytest.mark.parametrize(
    ("expected", "message"),
    [
        (Tensor[Float32, Shape[()]], "checked needs shape (), got (2, 2, 4)"),
        (Tensor[Float32, Shape[B, E]], "needs shape (B, E), got (2, 2, 4)"),
        (Tensor[Float32, Shape[int, int, L[3]]], "needs shape (?, ?, 3), got (2, 2, 4)"),
        (Tensor[Float32, Shape[B, E, B]], "B is 2, not 4"),
        (Tensor[Float32, Shape[Batch, int, Batch]], "Batch is 2, not 4"),
        (Tensor[Float32, Shape[B, B, Mul[L[3], B]]], "3*B is 6, not 4"),
        (Tensor[Float32, Shape[Mul[L[2], E], int, Mul[L[2], E]]], "2*E is 2, not 4"),
        (Tensor[Float32, Shape[*Leading, L[2]]], "needs shape (..., 2), got (2, 2, 4)"),
        (Tensor[Float32, Shape[*Leading, int, int, int, int]], "got (2, 2, 4)"),
        (Swapped[L[5], L[2]], "needs shape (2, 5, 4)"),
        (Rows[int, L[4]], "needs shape (?, 4)"),
    ],
)
def test_a_wrong_shape_is_refused(x, expected, message):
    with pytest.raises(tt.ShapeError) as caught:
        x.checked(expected)
    assert message in str(caught.value)


def test_a_scalar_has_the_empty_shape():
    assert tt.zeros(()).checked(Tensor[Float32, Shape[()]]).shape == ()


def test_a_symbol_is_checked_against_the_size_given(x):
    expected = Tensor[Float32, Shape[B, int, Mul[L[2], E]]]
    assert x.checked(expected, B=2, E=np.int64(2)) is x
    with pytest.raises(tt.ShapeError, match="B is 3, not 2"):
        x.checked(expected, B=3)
    with pytest.raises(tt.ShapeError, match=r"2\*E is 8, not 4"):
        x.checked(expected, E=4)
    with pytest.raises(TypeError, match="size for T, which the shape does not mention"):
        x.checked(expected, T=2)
    with pytest.raises(TypeError, match=r"an integer as the size of B, got 2\.5"):
        x.checked(expected, B=2.5)


def test_the_class_is_checked(x):
    parameter = nn.Parameter(x)
    assert parameter.checked(Tensor[Float32]) is parameter.checked(nn.Parameter[Float32])
    with pytest.raises(TypeError, match="needs a Parameter, got a Tensor"):
        x.checked(nn.Parameter[Float32])


@pytest.mark.parametrize(
    ("expected", "message"),
    [
        (Float32, "needs a type such as Tensor"),
        ("Tensor[Float32]", "needs a type such as Tensor"),
        (Tensor[float], "expected a dtype"),
        (Tensor[list[Float32]], "expected a dtype"),
        (Tensor[Shape[int]], "expected a dtype"),
        (Tensor[Float32, tuple[int, int, int]], "expected Shape"),
        (Tensor[Float32, Shape[str, int, int]], "expected a size"),
        (Tensor[Float32, Shape[L["B"], int, int]], "expected a size"),
        (Tensor[Float32, Shape[*Leading, *tuple[int, ...]]], "at most one run"),
    ],
)
def test_an_annotation_that_means_nothing_is_refused(x, expected, message):
    with pytest.raises(TypeError, match=message):
        x.checked(expected)


TYPE_PARAMETER_SYNTAX = """
type Rows[D, *Ts, E] = Tensor[D, Shape[*Ts, E]]
type Square[N] = Shape[N, N]

def width[D: Floating, *Ts, E: int](x: Tensor[D, Shape[*Ts, E]], size: E) -> Rows[D, *Ts, E]:
    return x.checked(Rows[D, *Ts, E], E=size)

def square[N: int](x: Tensor) -> Tensor[Float32, Square[N]]:
    return x.checked(Tensor[Float32, Square[N]])
"""


@pytest.mark.skipif(sys.version_info < (3, 12), reason="the syntax came in Python 3.12")
def test_type_parameter_syntax(x):
    names = dict(globals())
    exec(TYPE_PARAMETER_SYNTAX, names)
    assert names["width"](x, 4) is x
    assert names["square"](tt.zeros(3, 3)).shape == (3, 3)
    with pytest.raises(tt.ShapeError, match="E is 5, not 4"):
        names["width"](x, 5)
    with pytest.raises(tt.DTypeError, match="got Int64"):
        names["width"](tt.zeros(4, dtype=tt.int64), 4)
    with pytest.raises(tt.ShapeError, match="N is 2, not 3"):
        names["square"](tt.zeros(2, 3))
