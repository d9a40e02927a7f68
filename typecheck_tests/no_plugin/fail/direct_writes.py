"""The writes into an immutable tensor that every checker refuses."""

import typedtensor as tt
from typedtensor import Float32, Float64, Immutable, Tensor, nn


def reads(table: Immutable[Float32]) -> Tensor[Float32]:
    layer = nn.Linear(3, 3)
    return layer(table) + table.T.sum() * tt.exp(table).add_(table) + table.clone().zero_()


def doubles(table: Immutable[Float64]) -> None: ...


def writes(x: Tensor[Float32]) -> None:
    m = x.immutable()
    reads(m)
    reads(x)  # error
    doubles(m)  # error
    m.zero_()  # error
    m.exp_()  # error
    m.copy_(x)  # error
    m[0] = 1  # error
    m.data.zero_()  # error
    m.data = x  # error
    m.real = x  # error
    tt.add(x, x, out=m)  # error
    m += 1  # error


def scales(m: Immutable[Float32]) -> None:
    m *= 2  # error


def masks(m: Immutable[tt.Bool]) -> None:
    m &= m  # error
