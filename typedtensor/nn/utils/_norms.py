"""The arithmetic of weight and spectral normalization, which their two forms share."""

from typedtensor._graph.modes import no_grad
from typedtensor._tensor.tensor import Tensor
from typedtensor.nn import functional as F
from typedtensor.nn._layers.convolution import ConvTranspose1d, ConvTranspose2d, ConvTranspose3d
from typedtensor.nn._module import Module
from typedtensor.nn.functional._precision import rounded, wide


def tensor_named(module: Module, name: str) -> Tensor:
    """The tensor that is to be reparametrized."""
    if not isinstance(found := getattr(module, name, None), Tensor):
        raise ValueError(f"{type(module).__name__} has no parameter or buffer named {name!r}")
    return found


def as_matrix(weight: Tensor, dim: int) -> Tensor:
    """A weight with a row for each position along `dim`."""
    return weight.movedim(dim, 0).reshape(weight.size(dim), -1)


def magnitude(weight: Tensor, dim: int | None) -> Tensor:
    """The norm of each slice along `dim`, shaped to scale it. None and -1 mean the whole."""
    if dim is None or dim == -1:
        return weight.norm()
    norms = as_matrix(weight, dim).norm(dim=1)
    return norms.reshape([-1 if axis == dim % weight.ndim else 1 for axis in range(weight.ndim)])


def rescaled(direction: Tensor, length: Tensor, dim: int | None) -> Tensor:
    """The weight that has a direction and a `magnitude`."""
    values = wide(direction)
    return rounded(values * (wide(length) / magnitude(values, dim)), direction)


def output_dim(module: Module, dim: int | None) -> int:
    """The dim given, or else that of a layer's weight which counts its outputs."""
    is_transposed = isinstance(module, ConvTranspose1d | ConvTranspose2d | ConvTranspose3d)
    return int(is_transposed) if dim is None else dim


def require_iterations(n_power_iterations: int) -> None:
    """Refuse a count with which the estimate would never improve."""
    if n_power_iterations < 1:
        raise ValueError(f"n_power_iterations must be at least 1, got {n_power_iterations}")


def random_directions(matrix: Tensor, eps: float) -> list[Tensor]:
    """First guesses at a matrix's left and right singular vectors."""
    return [F.normalize(matrix.new_empty(n).normal_(), dim=0, eps=eps) for n in matrix.shape]


@no_grad()
def iterate(matrix: Tensor, left: Tensor, right: Tensor, steps: int, eps: float) -> None:
    """Turn two vectors, in place and `left` first, toward a matrix's top singular vectors."""
    for _ in range(steps):
        left.copy_(F.normalize(matrix.mv(right), dim=0, eps=eps))
        right.copy_(F.normalize(matrix.mH.mv(left), dim=0, eps=eps))


def singular_value(matrix: Tensor, left: Tensor, right: Tensor) -> Tensor:
    """The estimate that two such vectors give."""
    # Copies, since another call may turn the vectors before this one's backward, as in a GAN.
    return left.conj().clone().dot(matrix.mv(right.clone()))
