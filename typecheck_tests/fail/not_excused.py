"""Each error of mypy's that the plugin drops, beside a true error that must survive."""
# ruff: noqa: E501, RET504

from typing import Any, Generic, TypeVar
from typing import Literal as L

import typedtensor as tt
import typedtensor.nn.functional as F
from typedtensor import Float32, Int64, Mul, Shape, Tensor, nn

B = TypeVar("B", bound=int)
E = TypeVar("E", bound=int)
N = TypeVar("N", bound=int)
D = TypeVar("D", bound=tt.Floating)
D2 = TypeVar("D2", bound=tt.Floating)
Element = TypeVar("Element", bound=tt.DType)

# fmt: off


def after_a_loop(x: Tensor[Float32, Shape[B, L[3]]], layers: list[nn.Linear[Float32]]) -> Tensor[Float32, Shape[B, L[5]]]:
    for layer in layers:
        x = layer(x)
    return x


def under_another_name(x: Tensor[Float32, Shape[int, L[3]]], layers: list[nn.Linear[Float32]]) -> Tensor[Float32, Shape[int, L[5]]]:
    for layer in layers:
        x = layer(x)
    y = x
    return y


def unknown_beside_wrong(x: Tensor[Float32, Shape[L[3]]], u: Tensor[Float32, Shape[int]] | None) -> Tensor[Float32, Shape[L[4]]]:
    return x if u is None else u  # error: unknown_beside_wrong returns (3,), but its annotation says (4,)  [tensor-shape]


def another_dtype_before_a_loop(x: Tensor[Int64, Shape[B]], rows: list[Tensor[Float32, Shape[int]]]) -> Tensor[Float32, Shape[B]]:
    for row in rows:
        x = row
    return x  # error: another_dtype_before_a_loop returns Int64, but its annotation says Float32  [tensor-dtype]


def narrowed(x: Tensor[D], y: Tensor[D2], indices: Tensor[Float32, Shape[B]]) -> Tensor[D]:
    if x.dtype == tt.float32:
        return nn.Linear(3, 3)(x)
    if x.dtype == y.dtype:
        x @ y
        return y
    x @ y  # error: matmul needs input and other of one dtype  [tensor-dtype]
    nn.Embedding(3, 4)(indices)  # error: Embedding needs  [tensor-dtype]
    return x.long()  # error: narrowed returns Int64, but its annotation says D  [tensor-dtype]


def not_narrowed_enough(x: Tensor[Element]) -> None:
    assert x.dtype != tt.bool
    x.mean()  # error: mean needs a floating or complex tensor  [tensor-dtype]


def converted_if_need_be(x: Tensor[D, Shape[B]]) -> Tensor[Float32, Shape[B]]:
    if x.dtype != tt.float32:
        x = x.float()
    return x


def fitted(x: Tensor[Float32, Shape[B]], n: N) -> tuple[Tensor[Float32, Shape[N]], int]:
    if len(x) > n:
        x = x[:n]
    elif len(x) < n:
        x = F.pad(x, (0, n - len(x)))
    y = x
    return y, 0


def only_cropped(x: Tensor[Float32, Shape[B]], n: N) -> Tensor[Float32, Shape[N]]:
    if len(x) > n:
        x = x[:n]
    return x  # error: only_cropped returns (B,), but its annotation says (N,)  [tensor-shape]


def turned(x: Tensor[Float32, Shape[B, L[3]]], flag: bool) -> Tensor[Float32, Shape[B, L[3]]]:
    if x.shape[0] == 1:
        print("one row")
    y = x if flag else x.T
    return y  # error: turned returns (3, B), but its annotation says (B, 3)  [tensor-shape]


def padded_if_even(width: E) -> Tensor[Float32, Shape[E]]:
    waves = tt.ones(width // 2).repeat(2)
    if width % 2 == 0:
        waves = F.pad(waves, (0, 1))
    return waves  # error: padded_if_even returns  [tensor-shape]


def dead_branch(x: Tensor[Float32, Shape[B]]) -> Tensor[Float32, Shape[B]]:
    if x.dim() == 2:
        return x.sum()
    if x.dim() == 3:
        return "three"  # error: Incompatible return value type  [return-value]
    return x.sum()  # error: dead_branch returns ()  [tensor-shape]


def of_another_class(x: Tensor[Float32, Shape[B]], n: N) -> list[Tensor[Float32, Shape[N]]]:
    assert len(x) == n
    weights = [nn.Parameter(x)]
    return weights  # error: Incompatible return value type  [return-value]


def arguments(x: Tensor[Float32, Shape[B]], n: N, kept: list[Tensor[Float32, Shape[N]]]) -> None:
    if len(x) == n:
        kept.append(x)
        kept[0] = x
    kept.append(x)  # error: this passes (B,) where (N,) is needed  [tensor-shape]


class Renamed(nn.Linear):
    def forward(self, x: Tensor[Float32, Shape[B, E]], scale: float = 1) -> Tensor[Float32, Shape[B, E]]:
        return x * scale


class TakesNumbers(nn.Linear):
    def forward(self, input: int) -> Tensor:  # error: Argument 1 of "forward" is incompatible  [override]
        return tt.zeros(input)


class TakesMore(nn.Linear):
    def forward(self, input: Tensor, other: Tensor) -> Tensor:  # error: Signature of "forward" incompatible  [override]
        return input + other


class One(nn.Module):
    def forward(self, a: Tensor) -> Tensor:
        return a


class Two(nn.Module):
    def forward(self, a: Tensor, b: Tensor) -> Tensor:
        return a + b


def unlike_modules(either: One | Two, steps: list[One | Two], x: Tensor) -> None:
    steps[1](steps[0](x), x)
    for position, step in enumerate(steps):
        if position % 2:
            step(x, x)
    either(x)  # error: Missing positional argument "b"  [call-arg]
    for each in steps:
        each(x)  # error: Missing positional argument "b"  [call-arg]
    for position, step in enumerate(steps):
        step(x + position)  # error: Missing positional argument "b"  [call-arg]


def taking_turns(x: Tensor[Float32, Shape[B, L[4]]]) -> None:
    unlike: list[nn.Linear[Float32, L[4], L[8]] | nn.Linear[Float32, L[8], L[4]]] = []
    for step in unlike:
        x = step(x)
    alike = [nn.Linear(3, 3), nn.Linear(3, 3)]
    for layer in alike:
        layer(tt.zeros(4))  # error: Linear has in_features=3  [tensor-shape]


def number(x: Tensor) -> float:
    return 2 * x.item()


def text(x: Tensor) -> str:
    return x.item()  # error: Returning Any  [no-any-return]


def passed_on(x: Tensor, untyped: Any) -> float:
    return untyped(x.item())  # error: Returning Any  [no-any-return]


def defaults(width: E = 512, height: N = 1.5) -> None: ...  # error: Incompatible default for parameter "height"  [assignment]


class Base(nn.Module, Generic[E]):
    def __init__(self, width: E) -> None:
        super().__init__()
        self.mean = nn.Buffer(tt.zeros(width))

    def update(self, x: Tensor[Float32, Shape[B, E]]) -> None:
        self.mean = x.mean(0)
        self.mean = x.mean(1)  # error: this assigns (B,) to a variable that holds (E,)  [tensor-shape]


class Tripled(Base[Mul[L[2], E]]):
    def __init__(self, width: E, right: bool) -> None:
        if right:
            super().__init__(2 * width)
        else:
            super().__init__(3 * width)  # error: Argument 1 to "__init__" of "Base"  [arg-type]


def lists() -> None:
    print(len([tt.zeros(2), tt.zeros(2, 3), tt.zeros(2, 3, 4)]))
    mixed = [tt.zeros(2), tt.zeros(2, 3), tt.zeros(())]
    rows: list[Tensor[Float32, Shape[L[2]]]] = [tt.zeros(2), tt.zeros(2, 3)]  # error: List item 1  [list-item]
    counts: list[Tensor[Int64]] = [tt.arange(2), tt.zeros(2, 3)]  # error: List item 1  [list-item]
    print(mixed, rows, counts)


class Chooses(nn.Module):
    def __init__(self, deep: bool) -> None:
        super().__init__()
        self.head = nn.Linear(4, 2)
        if deep:
            self.head = nn.Sequential(nn.Linear(4, 2))
        self.tail = nn.Linear(2, 2)
        self.tail = "none"  # error: Incompatible types in assignment  [assignment]


def replaced() -> None:
    layer = nn.Linear(4, 3)
    layer.in_features = nn.Linear(4, 4)  # error: Incompatible types in assignment  [assignment]
    layer.weight = nn.Parameter(tt.zeros(5))  # error: this assigns (5,) to a variable that holds (3, 4)  [tensor-shape]
    layer.weight = nn.Parameter(tt.zeros(5, 4))
