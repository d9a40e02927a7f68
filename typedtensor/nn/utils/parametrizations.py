"""Ready-made parametrizations of a layer's weight. `parametrize` takes them off again."""

from functools import partial
from typing import Any, TypeVar

from typedtensor._tensor.tensor import Tensor
from typedtensor.nn import functional as F
from typedtensor.nn._module import Module
from typedtensor.nn.utils import _norms
from typedtensor.nn.utils._orthogonal import MAPS, Orthogonal
from typedtensor.nn.utils.parametrize import register_parametrization

__all__ = ["orthogonal", "spectral_norm", "weight_norm"]

_M = TypeVar("_M", bound=Module)

# The power iterations with which the estimate of a singular value starts.
_WARM_UP = 15


class _WeightNorm(Module):
    def __init__(self, dim: int | None) -> None:
        self.dim = dim

    def forward(self, weight_g: Tensor, weight_v: Tensor) -> Tensor:
        return _norms.rescaled(weight_v, weight_g, self.dim)

    def right_inverse(self, weight: Tensor) -> tuple[Tensor, Tensor]:
        return _norms.magnitude(weight, self.dim), weight


def _rename_older_keys(name: str, state_dict: dict[str, Any], prefix: str, *_: object) -> None:
    older = [f"{prefix}{name}_g", f"{prefix}{name}_v"]
    if all(key in state_dict for key in older):
        for position, key in enumerate(older):
            state_dict[f"{prefix}parametrizations.{name}.original{position}"] = state_dict.pop(key)


def weight_norm(module: _M, name: str = "weight", dim: int | None = 0) -> _M:
    """Train a weight as a magnitude `original0` and a direction `original1`. Returns the module.

    Each slice along `dim` has its own magnitude. With None or -1 the whole has one. The module also
    loads the keys of `nn.utils.weight_norm`.
    """
    register_parametrization(module, name, _WeightNorm(dim), unsafe=True)
    module._register_load_state_dict_pre_hook(partial(_rename_older_keys, name))
    return module


class _SpectralNorm(Module):
    _u: Tensor
    _v: Tensor

    def __init__(self, weight: Tensor, n_power_iterations: int, dim: int, eps: float) -> None:
        _norms.require_iterations(n_power_iterations)
        self.n_power_iterations, self.dim, self.eps = n_power_iterations, dim, eps
        matrix = _norms.as_matrix(weight.detach(), dim)
        if weight.ndim > 1:
            left, right = _norms.random_directions(matrix, eps)
            _norms.iterate(matrix, left, right, _WARM_UP, eps)
            self.register_buffer("_u", left)
            self.register_buffer("_v", right)

    def forward(self, weight: Tensor) -> Tensor:
        if weight.ndim == 1:
            return F.normalize(weight, dim=0, eps=self.eps)
        matrix = _norms.as_matrix(weight, self.dim)
        if self.training:
            _norms.iterate(matrix, self._u, self._v, self.n_power_iterations, self.eps)
        return weight / _norms.singular_value(matrix, self._u, self._v)

    def right_inverse(self, value: Tensor) -> Tensor:
        return value


def spectral_norm(
    module: _M,
    name: str = "weight",
    n_power_iterations: int = 1,
    eps: float = 1e-12,
    dim: int | None = None,
) -> _M:
    """Divide a weight by its largest singular value. Returns the module.

    Each read of the weight in training improves the estimate by `n_power_iterations` steps. `dim`
    is the one that counts the layer's outputs.
    """
    weight, dim = _norms.tensor_named(module, name), _norms.output_dim(module, dim)
    norm = _SpectralNorm(weight, n_power_iterations, dim, eps)
    return register_parametrization(module, name, norm)


def orthogonal(
    module: _M,
    name: str = "weight",
    orthogonal_map: str | None = None,
    *,
    use_trivialization: bool = True,
) -> _M:
    """Keep a weight's columns orthonormal, or its rows if those are fewer. Returns the module.

    `orthogonal_map` is "matrix_exp", "cayley" or "householder". The first is the default for a
    square or complex weight, and the last for any other. With `use_trivialization`, training turns
    a square buffer `base` that holds the first value, which costs memory and converges faster.
    """
    weight = _norms.tensor_named(module, name)
    if weight.ndim < 2:
        raise ValueError(f"orthogonal needs a matrix or a batch of them, got shape {weight.shape}")
    if orthogonal_map is None:
        is_square = weight.size(-2) == weight.size(-1)
        orthogonal_map = "matrix_exp" if is_square or weight.is_complex() else "householder"
    if orthogonal_map not in MAPS:
        raise ValueError(f"orthogonal_map must be one of {', '.join(MAPS)}, got {orthogonal_map!r}")
    if orthogonal_map == "householder" and weight.is_complex():
        raise ValueError("the householder map is for real weights; use matrix_exp or cayley")
    steps = Orthogonal(weight, orthogonal_map, use_trivialization)
    return register_parametrization(module, name, steps, unsafe=True)
