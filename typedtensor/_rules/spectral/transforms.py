"""Rules for discrete Fourier transforms."""

from typing import Literal, NamedTuple, TypeAlias

from typedtensor._rules import dtypes, promotion
from typedtensor._rules.creation.constructors import chosen, sized
from typedtensor._rules.dtypes import DType, Inexact, show_dtype
from typedtensor._rules.errors import DTypeError, ShapeError
from typedtensor._rules.options import require_choice
from typedtensor._rules.sizes.dims import Dim, Dims, less
from typedtensor._rules.spec import (
    DimOrDims,
    Spec,
    as_dim,
    as_dims,
    axes,
    require_at_least,
    require_dtype,
    require_real,
    sized_axis,
)

# A real signal's spectrum is symmetric, so half of it is kept, in the last dim transformed.
Kind: TypeAlias = Literal["complex", "to half", "from half"]


class Plan(NamedTuple):
    """A transform's result, the dims that it is over, and the signal's length in each."""

    result: Spec
    dims: tuple[int, ...]
    lengths: Dims


def spectrum_dtype(dtype: DType) -> DType:
    if promotion.accumulator(dtype) is not dtype:
        raise DTypeError(f"cannot transform {show_dtype(dtype)}; convert it with .float()")
    return promotion.promoted(dtype, dtypes.complex64)


def _dims(input: Spec, s: DimOrDims | None, dim: DimOrDims | None) -> tuple[int, ...]:
    count = input.ndim if s is None else len(as_dims(s))
    if dim is None:
        if count > input.ndim:
            raise ShapeError(f"needs at most one length for each dim of {input}, got {s}")
        return tuple(range(input.ndim - count, input.ndim))
    dims = axes([sized_axis(each, input) for each in as_dims(dim)], input)
    if s is not None and count != len(dims):
        raise ShapeError(f"needs one length for each dim, got lengths {s} and dims {dim}")
    return dims


def plan(
    kind: Kind, input: Spec, s: DimOrDims | None, dim: DimOrDims | None, norm: str | None
) -> Plan:
    """A length of -1 in `s` stands for the default."""
    if norm is not None:
        require_choice("norm", norm, "backward", "ortho", "forward")
    if kind == "to half":
        require_real(input.dtype)
    dtype, dims = spectrum_dtype(input.dtype), _dims(input, s, dim)
    lengths = [input.shape[each] for each in dims]
    if kind != "complex" and not dims:
        raise ShapeError(f"needs at least one dim to transform, got {input}")
    if kind == "from half":
        lengths[-1] = 2 * (lengths[-1] - 1)
    if s is not None:
        lengths = [own if n == -1 else n for own, n in zip(lengths, as_dims(s), strict=True)]
    if any(less(each, 1) for each in lengths):
        raise ShapeError(f"needs a signal of at least one point in each dim, got {tuple(lengths)}")
    sizes = dict(zip(dims, lengths, strict=True))
    if kind == "to half":
        sizes[dims[-1]] = lengths[-1] // 2 + 1
    shape = tuple(sizes.get(position, size) for position, size in enumerate(input.shape))
    result = Spec(promotion.real_part(dtype) if kind == "from half" else dtype, shape)
    return Plan(result, dims, tuple(lengths))


def _along_one(kind: Kind, input: Spec, n: Dim | None, dim: Dim, norm: str | None) -> Spec:
    if n is not None:
        require_at_least(1, n=as_dim(n))
    return plan(kind, input, n, as_dim(dim), norm).result


def fft(input: Spec, n: Dim | None = None, dim: Dim = -1, norm: str | None = None) -> Spec:
    return _along_one("complex", input, n, dim, norm)


def rfft(input: Spec, n: Dim | None = None, dim: Dim = -1, norm: str | None = None) -> Spec:
    return _along_one("to half", input, n, dim, norm)


def irfft(input: Spec, n: Dim | None = None, dim: Dim = -1, norm: str | None = None) -> Spec:
    return _along_one("from half", input, n, dim, norm)


def fft2(
    input: Spec, s: DimOrDims | None = None, dim: DimOrDims = (-2, -1), norm: str | None = None
) -> Spec:
    return fftn(input, s, dim, norm)


def fftn(
    input: Spec, s: DimOrDims | None = None, dim: DimOrDims | None = None, norm: str | None = None
) -> Spec:
    return plan("complex", input, s, dim, norm).result


def rfft2(
    input: Spec, s: DimOrDims | None = None, dim: DimOrDims = (-2, -1), norm: str | None = None
) -> Spec:
    return rfftn(input, s, dim, norm)


def rfftn(
    input: Spec, s: DimOrDims | None = None, dim: DimOrDims | None = None, norm: str | None = None
) -> Spec:
    return plan("to half", input, s, dim, norm).result


def irfft2(
    input: Spec, s: DimOrDims | None = None, dim: DimOrDims = (-2, -1), norm: str | None = None
) -> Spec:
    return irfftn(input, s, dim, norm)


def irfftn(
    input: Spec, s: DimOrDims | None = None, dim: DimOrDims | None = None, norm: str | None = None
) -> Spec:
    return plan("from half", input, s, dim, norm).result


def fftshift(input: Spec, dim: DimOrDims | None = None) -> Spec:
    for each in as_dims(() if dim is None else dim):
        sized_axis(each, input)
    return input


def fftfreq(n: Dim, dtype: DType | None = None, requires_grad: bool = False) -> Spec:
    require_dtype(chosen(dtype, dtypes.float32), Inexact, "a floating or complex dtype")
    return sized(n, dtype=dtype, requires_grad=requires_grad)


def rfftfreq(n: Dim, dtype: DType | None = None, requires_grad: bool = False) -> Spec:
    return fftfreq(n, dtype, requires_grad).with_shape((n // 2 + 1,))
