"""`tensor-unknown` marks the call that loses a known shape, and nothing that follows from it."""
# mypy: enable-error-code="tensor-unknown"

from typing import TypeVar

from typedtensor import Float32, Shape, Tensor

B = TypeVar("B", bound=int)
E = TypeVar("E", bound=int)
K = TypeVar("K", bound=int)


def by_data(x: Tensor[Float32, Shape[B, E]]) -> None:
    kept = x[x[:, 0] > 0]  # error: index gives (?, E)  [tensor-unknown]
    kept.relu().sum(1)
    kept.checked(Tensor[Float32, Shape[B, E]]).relu()
    x.nonzero()  # error: nonzero gives (?, 2)  [tensor-unknown]


def by_a_plain_integer(x: Tensor[Float32, Shape[B, E]], n: int, k: K) -> None:
    x.view(n, -1)  # error: view gives (?, ?)  [tensor-unknown]
    x[:, :n]  # error: index gives (B, ?)  [tensor-unknown]
    x[:, :k]


def untracked(x: Tensor[Float32, Shape[B, E]]) -> Tensor[Float32, Shape[B, int]]:
    return x[:, : int(x.sum())]  # error: index gives (B, ?)  [tensor-unknown]


def followed(x: Tensor[Float32, Shape[B, E]]) -> Tensor[Float32, Shape[B, int]]:
    return x


def by_a_signature(x: Tensor[Float32, Shape[B, E]]) -> None:
    followed(x)
    untracked(x)  # error: untracked gives (B, ?)  [tensor-unknown]


def never_known(x: Tensor[Float32]) -> None:
    x.relu().flatten(1)
