"""First values for parameters. Each function fills a tensor, unrecorded, and returns it."""

import math
from typing import Final, TypeVar

import numpy as np

from typedtensor._graph.modes import no_grad
from typedtensor._ops.creation.constructors import empty
from typedtensor._rules import dtypes
from typedtensor._rules.errors import ShapeError
from typedtensor._rules.nn.common import require_choice
from typedtensor._rules.spec import require_floating, require_matrices, require_rank
from typedtensor._tensor.base import wrap
from typedtensor._tensor.generator import Generator
from typedtensor._tensor.inference import infer, naming
from typedtensor._tensor.tensor import Tensor

__all__ = [
    "calculate_gain",
    "constant_",
    "dirac_",
    "eye_",
    "kaiming_normal_",
    "kaiming_uniform_",
    "normal_",
    "ones_",
    "orthogonal_",
    "sparse_",
    "trunc_normal_",
    "uniform_",
    "xavier_normal_",
    "xavier_uniform_",
    "zeros_",
]

_T = TypeVar("_T", bound=Tensor)

_LINEAR: Final = ("linear", *(f"{c}{n}d" for c in ("conv", "conv_transpose") for n in (1, 2, 3)))
_GAINS: Final = {
    **dict.fromkeys(_LINEAR, 1.0),
    "sigmoid": 1.0,
    "tanh": 5 / 3,
    "relu": math.sqrt(2),
    "selu": 3 / 4,
}


def calculate_gain(nonlinearity: str, param: float | None = None) -> float:
    """How much to enlarge weights for the activation after them. `param` is a leaky slope."""
    require_choice("nonlinearity", nonlinearity, *_GAINS, "leaky_relu")
    if nonlinearity == "leaky_relu":
        return math.sqrt(2 / (1 + (0.01 if param is None else param) ** 2))
    return _GAINS[nonlinearity]


def _present(tensor: _T | None) -> _T:
    """Those that may fill a bias take its type as it is, which admits None."""
    if tensor is None:
        raise TypeError("cannot initialise None; a layer built with bias=False has no bias")
    return tensor


def constant_(tensor: _T | None, val: float) -> _T:
    """Fill with one value."""
    with no_grad():
        return _present(tensor).fill_(val)


def zeros_(tensor: _T | None) -> _T:
    """Fill with zeros."""
    return constant_(tensor, 0)


def ones_(tensor: _T | None) -> _T:
    """Fill with ones."""
    return constant_(tensor, 1)


def uniform_(
    tensor: _T | None, a: float = 0.0, b: float = 1.0, generator: Generator | None = None
) -> _T:
    """Fill with even draws from `a` up to `b`."""
    with no_grad():
        return _present(tensor).uniform_(a, b, generator=generator)


def normal_(
    tensor: _T | None, mean: float = 0.0, std: float = 1.0, generator: Generator | None = None
) -> _T:
    """Fill with normal draws."""
    with no_grad():
        return _present(tensor).normal_(mean, std, generator=generator)


def trunc_normal_(
    tensor: _T,
    mean: float = 0.0,
    std: float = 1.0,
    a: float = -2.0,
    b: float = 2.0,
    generator: Generator | None = None,
) -> _T:
    """Fill with normal draws that fall between `a` and `b`, which are values and not deviations."""
    with naming("trunc_normal_"):
        require_floating(tensor.dtype)
    if not std > 0:
        raise ValueError(f"trunc_normal_ needs a positive std, got {std}")
    scale = std * math.sqrt(2)
    low, high = math.erf((a - mean) / scale), math.erf((b - mean) / scale)
    if not high - low > 1e-12:
        raise ValueError(f"a normal of mean {mean} and std {std} never falls between {a} and {b}")
    draws = uniform_(_scratch(tensor.shape), low, high, generator)
    return _assigned(tensor, (draws.erfinv() * scale + mean).clamp(a, b))


def _fans(name: str, tensor: Tensor) -> tuple[int, int]:
    """How many inputs feed each output of a weight, and how many outputs each input feeds."""
    with naming(name):
        infer(require_matrices, tensor)
    outputs, inputs, *kernel = tensor.shape
    return inputs * math.prod(kernel), outputs * math.prod(kernel)


def _calculate_fan_in_and_fan_out(tensor: Tensor) -> tuple[int, int]:
    """`_fans`, under the name by which a ported `reset_parameters` calls it."""
    return _fans("_calculate_fan_in_and_fan_out", tensor)


def _calculate_correct_fan(tensor: Tensor, mode: str) -> int:
    """One of `_fans`, likewise."""
    require_choice("mode", mode, "fan_in", "fan_out")
    return _fans("_calculate_correct_fan", tensor)[mode == "fan_out"]


def _xavier_std(name: str, tensor: Tensor, gain: float) -> float:
    return gain * math.sqrt(2 / max(sum(_fans(name, tensor)), 1))


def xavier_uniform_(tensor: _T, gain: float = 1.0, generator: Generator | None = None) -> _T:
    """Fill with even draws of variance `2 * gain**2 / (fan_in + fan_out)`."""
    bound = math.sqrt(3) * _xavier_std("xavier_uniform_", tensor, gain)
    return uniform_(tensor, -bound, bound, generator)


def xavier_normal_(tensor: _T, gain: float = 1.0, generator: Generator | None = None) -> _T:
    """Fill with normal draws of variance `2 * gain**2 / (fan_in + fan_out)`."""
    return normal_(tensor, 0.0, _xavier_std("xavier_normal_", tensor, gain), generator)


def _kaiming_std(name: str, tensor: Tensor, a: float, mode: str, nonlinearity: str) -> float:
    require_choice("mode", mode, "fan_in", "fan_out")
    fan = _fans(name, tensor)[mode == "fan_out"]
    return calculate_gain(nonlinearity, a) / math.sqrt(max(fan, 1))


def kaiming_uniform_(
    tensor: _T,
    a: float = 0,
    mode: str = "fan_in",
    nonlinearity: str = "leaky_relu",
    generator: Generator | None = None,
) -> _T:
    """Fill with even draws of variance `gain**2 / fan`. `a` is the slope of a leaky ReLU."""
    bound = math.sqrt(3) * _kaiming_std("kaiming_uniform_", tensor, a, mode, nonlinearity)
    return uniform_(tensor, -bound, bound, generator)


def kaiming_normal_(
    tensor: _T,
    a: float = 0,
    mode: str = "fan_in",
    nonlinearity: str = "leaky_relu",
    generator: Generator | None = None,
) -> _T:
    """Fill with normal draws of variance `gain**2 / fan`. `a` is the slope of a leaky ReLU."""
    std = _kaiming_std("kaiming_normal_", tensor, a, mode, nonlinearity)
    return normal_(tensor, 0.0, std, generator)


def orthogonal_(tensor: _T, gain: float = 1, generator: Generator | None = None) -> _T:
    """Fill with random orthonormal rows, or columns if those are fewer, times `gain`.

    The dims after the first count as one.
    """
    columns, _ = _fans("orthogonal_", tensor)
    with naming("orthogonal_"):
        require_floating(tensor.dtype)
    rows = len(tensor)
    draws = normal_(_scratch((max(rows, columns), min(rows, columns))), generator=generator)
    q, r = np.linalg.qr(draws.numpy())
    q *= gain * np.sign(np.diagonal(r))  # without this, some rotations are likelier than others
    return _assigned(tensor, wrap((q.T if rows < columns else q).reshape(tensor.shape)))


def sparse_(
    tensor: _T, sparsity: float, std: float = 0.01, generator: Generator | None = None
) -> _T:
    """Fill a matrix with normal draws, and then zero that share of each column at random."""
    with naming("sparse_"):
        infer(require_rank, tensor, 2, name="a tensor")
    if not 0 <= sparsity <= 1:
        raise ValueError(f"sparse_ needs a sparsity from 0 to 1, got {sparsity}")
    ranks = uniform_(_scratch(tensor.shape), generator=generator).argsort(0).to(tensor.device)
    with no_grad():
        normal_(tensor, 0.0, std, generator)
        return tensor.masked_fill_(ranks < math.ceil(sparsity * len(tensor)), 0)


def eye_(tensor: _T) -> _T:
    """Fill a matrix with ones on its diagonal and zeros elsewhere."""
    with naming("eye_"):
        infer(require_rank, tensor, 2, name="a tensor")
    rows, columns = tensor.shape
    return _assigned(tensor, wrap(np.eye(rows, columns, dtype=bool)))


def dirac_(tensor: _T, groups: int = 1) -> _T:
    """Fill a convolution's weight so that each group passes on as many channels as it can."""
    with naming("dirac_"):
        infer(require_rank, tensor, 3, 4, 5, name="a weight")
        outputs, inputs, *kernel = tensor.shape
        if groups < 1 or outputs % groups:
            raise ShapeError(f"needs filters that divide into {groups} groups, got {outputs}")
    taps = np.zeros(tensor.shape, bool)
    passing = np.tile(np.eye(outputs // groups, inputs, dtype=bool), (groups, 1))
    centers: list[slice | int] = [slice(None), slice(None), *(width // 2 for width in kernel)]
    taps[tuple(centers)] = passing
    return _assigned(tensor, wrap(taps))


# PyTorch's older spellings, which many published models still use.
constant, uniform, normal, eye, dirac = constant_, uniform_, normal_, eye_, dirac_
xavier_uniform, xavier_normal = xavier_uniform_, xavier_normal_
kaiming_uniform, kaiming_normal = kaiming_uniform_, kaiming_normal_
orthogonal, sparse = orthogonal_, sparse_


def _scratch(shape: tuple[int, ...]) -> Tensor:
    return empty(shape, dtype=dtypes.float64)


def _assigned(tensor: _T, values: Tensor) -> _T:
    with no_grad():
        return tensor.copy_(values)
