"""`shape_checked` refuses the calls that do not fit their annotations, and no others."""

import asyncio
import copy
import inspect
import io
import pickle
import re
import sys
import typing
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypedDict, TypeVar, TypeVarTuple
from typing import Literal as L

import numpy as np
import pytest
from typing_extensions import TypeAliasType

import typedtensor as tt
from typedtensor import Float32, Int64, Mul, Shape, Tensor, nn, ones
from typedtensor.nn.utils import rnn

B = TypeVar("B", bound=int)
E = TypeVar("E", bound=int)
N = TypeVar("N")
S = TypeVar("S")
T = TypeVar("T")
D = TypeVar("D", bound=tt.Floating)
Ts = TypeVarTuple("Ts")
Vector = Tensor[Float32, Shape[B]]
Row = TypeAliasType("Row", Tensor[Float32, Shape[E]], type_params=(E,))
Other = Tensor[Float32, Shape[TypeVar("B", bound=int)]]


class Batch(tt.Dim):
    pass


@dataclass
class Sample(Generic[B]):
    x: Tensor[Float32, Shape[B]]
    count: B


class Pair(NamedTuple):
    left: Tensor[Float32, Shape[L[2]]]
    right: "Decimal"  # noqa: F821


class Record(TypedDict):
    x: Tensor[Int64]


def of(*dims, dtype=Float32):
    return Tensor[dtype, Shape[dims]]


NAMES = vars(typing) | vars(rnn) | globals()
NAMES |= {"np": np, "Add": tt.Add, "FloorDiv": tt.FloorDiv}
NAMES |= {"F64": tt.float64, "v2": ones(2), "v3": ones(3), "m": ones(2, 3)}
# A signature, what it returns, arguments that fit, arguments that do not, and the error for those.
CASES = """
x: of(B, E), w: of(E) | 0 | m, v3 | m, v2 | needs w of shape (3,), got (2,)
x: of(B, E) | 0 | m | v2 | needs x of shape (B, E), got (2,)
x: Vector | 0 | v2 | v2.long() | needs x of Float32, got Int64; convert it with .to(tt.float32)
x: Vector | 0 | v2 | [1.0] | needs a Tensor as x, got list
x: Tensor[D], y: Tensor[D] | 0 | v2, v3 | v2, v2.double() | needs y of Float32, got Float64
x: Tensor[D] | 0 | v2.half() | v2.long() | needs x of one of Float16,
x: list[Tensor[tt.Floating]] | 0 | [v2, v3.double()] | [v2.int()] | needs x[0] of one of
x: tt.LongTensor | 0 | v2.long() | v2 | needs x of Int64, got Float32
x: Tensor[D], dtype: D | 0 | v2.double(), F64 | v2, F64 | needs dtype of Float32, got Float64
x: Tensor[Any, S], y: Tensor[Any, S] | 0 | m, m.long() | m, v2 | needs y of shape (2, 3), got (2,)
x: of(*Ts, E), y: of(*Ts) | 0 | v2, ones(()) | m, v3 | needs y of shape (2,), got (3,)
x: of(*tuple[int, ...], L[3]) | 0 | m | v2 | needs x of shape (..., 3), got (2,)
size: tuple[*Ts], x: of(*Ts) | 0 | m.shape, m | (3, 2), m | needs x of shape (3, 2), got (2, 3)
x: of(Mul[L[2], E]), y: of(E) | 0 | ones(6), v3 | ones(6), v2 | needs x of shape (4,), got (6,)
x: of(Add[B, E]), y: of(Mul[L[2], E]), z: of(Mul[L[3], B]) | 0 | v2, v2, v3 | v3, v2, v3 | needs x of shape (2,)
x: of(E), y: of(FloorDiv[E, L[2]]) | 0 | v3, ones(1) | v3, v2 | needs y of shape (1,), got (2,)
n: E, x: of(E) | 0 | np.int64(2), v2 | 3, v2 | needs x of shape (3,), got (2,)
x: of(N), n: N, a: T = 1, b: T = 2 | 0 | v2, 2 | v2, 3 | needs n with size 2, got 3
x: of(E), n: E = 2 | 0 | v2 | v3 | needs n with size 3, got 2
x: of(Batch), y: of(Batch, int) | 0 | v2, m | v3, m | needs y of shape (3,
x: Vector, y: Optional[Vector] | 0 | v2, None | v2, v3 | needs y of shape (2,), got (3,)
x: Vector, y: Vector = None | 0 | v2, None | None | needs a Tensor as x, got NoneType
x: Vector|float|None | 0 | 1 | "a" | needs a Tensor or a float or None as x, got str
x: of(B, dtype=Int64)|of(B, E), y: Vector | 0 | m, v2 | m, v3 | needs x of shape (3, 3), got (2, 3)
x: tuple[Vector, of(B, E)] | 0 | (v2, m), | (v3, m), | needs x[1] of shape (3, 3), got (2, 3)
x: tuple[Vector, Vector] | 0 | (v2, v2), | (v2,), | needs a tuple of 2 as x, got a tuple of 1
x: Sequence[tuple[Vector, ...]] | 0 | [(), (v2, v2)] | [(v2,), (v3,)] | needs x[1][0] of shape (2,)
x: Iterable[Vector] | 0 | iter([v2, v3]) | [v2, v3] | needs x[1] of shape (2,)
x: Mapping[str, Vector] | 0 | {"a": v2} | {"a": v2, "b": v3} | needs x['b'] of shape (2,)
*xs: Vector, **named: Vector | 0 | v2, v2, k=v2 | v2, k=v3 | needs k of shape (2,), got (3,)
x: Row[B], y: Annotated[Vector, []], z: Row, w: Other | 0 | v2, v2, v3, v3 | v2, v3, v3, v3 | needs y of
x: Sample[E], y: of(E) | 0 | Sample(v2, 2), v2 | Sample(v2, 3), v2 | needs x.count with size 2, got 3
x: Sample, y: Vector | 0 | Sample(v2, 2), v3 | Sample(m, 2), v3 | needs x.x of shape
x: Pair | 0 | Pair(v2, 1) | Pair(v3, 1) | needs x.left of shape (2,), got (3,)
x: Record | 0 | {"x": v2.long()} | {"x": v2} | needs x['x'] of Int64
x: PackedSequence[Float32, Shape[B, L[3]]], y: Vector | 0 | pack_sequence([m, m]), v2 | pack_sequence([m]), v2 | needs y of shape (1,)
x: of(B, E), y) -> of(B | y | m, v2 | m, v3 | returns (3,), but its annotation says (2,)
x: Tensor[D], y) -> (Tensor[D] | y | v2, m | v2, m.long() | returns Int64, but its annotation says Float32
x, y) -> (tuple[Vector, Vector] | x, y | v2, v2 | v2, v3 | returns (3,) as result[1], but its annotation says (2,)
x: of(Mul[B, E]), y) -> of(B, E | y | ones(6), m | ones(5), m | returns (2, 3), but its annotation says (B, E)
x: Vector, n) -> (B | n | v2, 2 | v2, 3 | returns 3, but its annotation says 2
""".strip().splitlines()  # noqa: E501


@pytest.mark.parametrize("header", ["", "from __future__ import annotations\n"], ids=["", "quoted"])
@pytest.mark.parametrize("case", CASES)
def test_a_call_is_held_to_its_signature(case, header):
    signature, result, fitting, wrong, message = case.split(" | ")
    exec(f"{header}@tt.shape_checked\ndef f({signature}): return {result}", names := dict(NAMES))
    eval(f"f({fitting})", names)
    with pytest.raises((tt.ShapeError, tt.DTypeError, TypeError), match=re.escape(f"f {message}")):
        eval(f"f({wrong})", names)


@tt.shape_checked
class Block(nn.Module, Generic[E, D]):
    def __init__(self, width: E, dtype: D = tt.float32):
        super().__init__()
        self.linear = nn.Linear(width, width, dtype=dtype)

    def forward(self, x: Tensor[D, Shape[B, E]]) -> Tensor[D, Shape[B, E]]:
        """Add a projection."""
        return x + self.linear(x)

    @staticmethod
    def pooled(x: Tensor[D, Shape[B, E]]) -> Tensor[D, Shape[B]]:
        return x.sum(0)


def test_a_module_keeps_the_sizes_of_its_constructor():
    block = Block(3)
    for each in (block, copy.deepcopy(block), pickle.loads(pickle.dumps(block))):
        each(ones(2, 3)).sum().backward()
        with pytest.raises(tt.ShapeError, match=r"^Block needs x of shape \(2, 3\), got \(2, 4\)$"):
            each(ones(2, 4))
    assert nn.converted(block, tt.float64)(ones(2, 3).double()).dtype is tt.float64
    assert list(block.state_dict()) == ["linear.weight", "linear.bias"]
    with pytest.raises(tt.ShapeError, match="pooled returns"):
        block.pooled(ones(2, 3))


def test_it_is_still_the_function():
    assert Block.forward.__doc__ == "Add a projection."
    assert list(inspect.signature(Block(3).forward).parameters) == ["x"]
    with pytest.raises(TypeError, match=r"forward\(\) missing 1 required"):
        Block(3)()
    with pytest.raises(TypeError, match="needs a function or a class, got Block"):
        tt.shape_checked(Block(3))


def test_it_goes_through_vmap_and_export():
    assert tt.vmap(Block(3))(ones(5, 2, 3)).shape == (5, 2, 3)

    @tt.shape_checked
    def flat(x: Tensor[Float32, Shape[B, E]], count: B) -> Tensor[Float32, Shape[Mul[B, E]]]:
        return x.reshape(count * 3)

    class Net(Block):
        def forward(self, x: Tensor[Float32, Shape[B, L[3]]]):
            return flat(super().forward(x), x.shape[0])

    tt.onnx.export(Net(3), (ones(2, 3),), file := io.BytesIO())
    assert file.getvalue()


def test_a_string_may_name_what_is_local():
    Local = Tensor[Float32, Shape[L[2]]]  # noqa: N806

    class Net(nn.Module):
        @tt.shape_checked
        def forward(self, x: "Local", scale: "Decimal" = 1) -> "Net":  # noqa: F821
            return self

    Net()(ones(2))
    with pytest.raises(tt.ShapeError, match="Net needs x of shape"):
        Net()(ones(3))
    with pytest.raises(NameError, match="annotation of Net's scale, as name 'Decimal' is not"):
        Net()(ones(2), ones(2))


def test_a_coroutines_result_is_checked():
    @tt.shape_checked
    async def doubled(x: Vector) -> Vector:
        return x.repeat(2)

    with pytest.raises(tt.ShapeError, match=r"doubled returns \(4,\)"):
        asyncio.run(doubled(ones(2)))


@pytest.mark.skipif(sys.version_info < (3, 12), reason="the syntax is new in 3.12")
@pytest.mark.parametrize("header", ["", "from __future__ import annotations\n"])
@pytest.mark.parametrize("on_class", [False, True])
def test_type_parameters_in_brackets(header, on_class):
    outer, inner = ("@tt.shape_checked", "") if on_class else ("", "@tt.shape_checked")
    program = f"""{header}
type Tree[N: int] = Tensor[Float32, Shape[N]] | list[Tree[N]]
{outer}
class Net[W: int](nn.Module):
    {inner}
    def __init__(self, width: W): super().__init__()
    {inner}
    def forward[K: int](self, x: Tensor[Float32, Shape[K, W]], rest: Tree[K]): ...
"""
    exec(program, names := dict(NAMES))
    net = names["Net"](3)
    net(ones(2, 3), [ones(2), [ones(2)]])
    with pytest.raises(tt.ShapeError, match=r"needs x of shape \(2, 3\)"):
        net(ones(2, 4), [])
    with pytest.raises(tt.ShapeError, match=r"needs rest\[0\]\[0\] of shape \(2,\)"):
        net(ones(2, 3), [[ones(3)]])
