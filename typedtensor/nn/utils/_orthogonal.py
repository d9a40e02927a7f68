"""Maps from any matrix to one whose columns are orthonormal."""

from collections.abc import Callable
from typing import Final

from typedtensor._graph.modes import no_grad
from typedtensor._ops.linalg.matrices import diagonal_of, identity, with_diagonal
from typedtensor._ops.linalg.solvers import solved
from typedtensor._ops.shape.joining import cat
from typedtensor._tensor.tensor import Tensor
from typedtensor.nn import functional as F
from typedtensor.nn._module import Module


def _skew(tall: Tensor) -> Tensor:
    """The square skew-Hermitian matrix that a lower triangle stands for."""
    rows, columns = tall.shape[-2:]
    lower = F.pad(tall.tril(), (0, rows - columns))
    return lower - lower.mH


def _exponential(tall: Tensor) -> Tensor:
    return _skew(tall).matrix_exp()[..., : tall.size(-1)]


def _cayley(tall: Tensor) -> Tensor:
    half, one = _skew(tall) / 2, identity(tall, tall.size(-2))
    return solved(one - half, (one + half)[..., : tall.size(-1)])[0]


def _householder(tall: Tensor) -> Tensor:
    """The reflections below the diagonal. The diagonal holds signs, which are not trained."""
    vectors = tall.tril(-1)
    signs = diagonal_of(tall).int().unsqueeze(-2)
    return vectors.orgqr(2 / (1 + vectors.square().sum(-2))) * signs


MAPS: Final[dict[str, Callable[[Tensor], Tensor]]] = {
    "matrix_exp": _exponential,
    "cayley": _cayley,
    "householder": _householder,
}


def _completed(tall: Tensor) -> Tensor:
    """A square orthogonal matrix that starts with these columns, made orthonormal in order."""
    *batch, rows, columns = tall.shape
    square = cat([tall, tall.new_empty(*batch, rows, rows - columns).normal_()], -1)
    packed, scales = square.geqrf()
    turned = diagonal_of(packed).real < 0  # not `sign`, which would zero a dependent column
    return packed.orgqr(scales) * (1 - 2 * turned.unsqueeze(-2))


class Orthogonal(Module):
    """Gives orthonormal columns, or rows if those are fewer, turned by the buffer `base`."""

    base: Tensor | None

    def __init__(self, weight: Tensor, orthogonal_map: str, use_trivialization: bool) -> None:
        self.shape, self.orthogonal_map = weight.shape, orthogonal_map
        self.use_trivialization = use_trivialization
        self.register_buffer("base", None)

    def _upright(self, matrix: Tensor) -> Tensor:
        return matrix.mT if self.shape[-2] < self.shape[-1] else matrix

    def forward(self, matrix: Tensor) -> Tensor:
        """The orthogonal matrix that any matrix of its shape stands for."""
        columns = MAPS[self.orthogonal_map](self._upright(matrix))
        return self._upright(columns if self.base is None else self.base @ columns)

    @no_grad()
    def right_inverse(self, matrix: Tensor) -> Tensor:
        """What stands for a matrix, or for the Q of its QR decomposition."""
        if matrix.shape != self.shape:
            raise ValueError(f"orthogonal needs a tensor of shape {self.shape}, got {matrix.shape}")
        if self.use_trivialization:
            self.base = _completed(self._upright(matrix))
            # Every map takes this to the first columns of the identity.
            return -identity(matrix, *self.shape[-2:]).expand(self.shape).contiguous()
        if self.orthogonal_map != "householder":
            raise NotImplementedError(
                f"with {self.orthogonal_map}, a tensor can be assigned only if use_trivialization"
            )
        packed, scales = self._upright(matrix).geqrf()
        # Where LAPACK reflects nothing, the map still reflects about an axis.
        signs = diagonal_of(packed).sign() * (1 - 2 * (scales == 0))
        return self._upright(with_diagonal(packed, signs))
