"""Fourier transforms over one dim or several."""

from collections.abc import Sequence

from typedtensor._rules.spectral import transforms as rules
from typedtensor._tensor.dispatch import op
from typedtensor._tensor.inference import infer
from typedtensor._tensor.result_layouts import as_made
from typedtensor._tensor.tensor import Tensor
from typedtensor.fft._passes import transformed


@op(rules.fft, layout=as_made)
def fft(input: Tensor, n: int | None = None, dim: int = -1, norm: str | None = None) -> Tensor:
    """The discrete Fourier transform along a dim, which is first cut or padded with zeros to `n`.

    `norm` says which direction divides by `n`: "backward", the default, or "forward". With "ortho"
    both divide by its root.
    """
    infer(rules.fft, input, n, dim, norm)
    return transformed("complex", input, n, dim, norm, inverse=False)


@op(rules.fft2, layout=as_made)
def fft2(
    input: Tensor,
    s: int | Sequence[int] | None = None,
    dim: int | Sequence[int] = (-2, -1),
    norm: str | None = None,
) -> Tensor:
    """`fftn`, by default over the last two dims."""
    return fftn(input, s, dim, norm)


@op(rules.fftn, layout=as_made)
def fftn(
    input: Tensor,
    s: int | Sequence[int] | None = None,
    dim: int | Sequence[int] | None = None,
    norm: str | None = None,
) -> Tensor:
    """`fft` over some dims, or all, with lengths `s`."""
    return transformed("complex", input, s, dim, norm, inverse=False)


@op(rules.fft, layout=as_made)
def ifft(input: Tensor, n: int | None = None, dim: int = -1, norm: str | None = None) -> Tensor:
    """The inverse of `fft`."""
    infer(rules.fft, input, n, dim, norm)
    return transformed("complex", input, n, dim, norm, inverse=True)


@op(rules.fft2, layout=as_made)
def ifft2(
    input: Tensor,
    s: int | Sequence[int] | None = None,
    dim: int | Sequence[int] = (-2, -1),
    norm: str | None = None,
) -> Tensor:
    """`ifftn`, by default over the last two dims."""
    return ifftn(input, s, dim, norm)


@op(rules.fftn, layout=as_made)
def ifftn(
    input: Tensor,
    s: int | Sequence[int] | None = None,
    dim: int | Sequence[int] | None = None,
    norm: str | None = None,
) -> Tensor:
    """`ifft` over some dims, or all, with lengths `s`."""
    return transformed("complex", input, s, dim, norm, inverse=True)


@op(rules.rfft, layout=as_made)
def rfft(input: Tensor, n: int | None = None, dim: int = -1, norm: str | None = None) -> Tensor:
    """`fft` of a real signal, with only the `n // 2 + 1` frequencies that are not negative."""
    infer(rules.rfft, input, n, dim, norm)
    return transformed("to half", input, n, dim, norm, inverse=False)


@op(rules.rfft2, layout=as_made)
def rfft2(
    input: Tensor,
    s: int | Sequence[int] | None = None,
    dim: int | Sequence[int] = (-2, -1),
    norm: str | None = None,
) -> Tensor:
    """`rfftn`, by default over the last two dims."""
    return rfftn(input, s, dim, norm)


@op(rules.rfftn, layout=as_made)
def rfftn(
    input: Tensor,
    s: int | Sequence[int] | None = None,
    dim: int | Sequence[int] | None = None,
    norm: str | None = None,
) -> Tensor:
    """`rfft` over some dims, or all, with lengths `s`. The last is the one that is halved."""
    return transformed("to half", input, s, dim, norm, inverse=False)


@op(rules.irfft, layout=as_made)
def irfft(input: Tensor, n: int | None = None, dim: int = -1, norm: str | None = None) -> Tensor:
    """The inverse of `rfft`. The length `n` is taken to be even unless it is given."""
    infer(rules.irfft, input, n, dim, norm)
    return transformed("from half", input, n, dim, norm, inverse=True)


@op(rules.irfft2, layout=as_made)
def irfft2(
    input: Tensor,
    s: int | Sequence[int] | None = None,
    dim: int | Sequence[int] = (-2, -1),
    norm: str | None = None,
) -> Tensor:
    """`irfftn`, by default over the last two dims."""
    return irfftn(input, s, dim, norm)


@op(rules.irfftn, layout=as_made)
def irfftn(
    input: Tensor,
    s: int | Sequence[int] | None = None,
    dim: int | Sequence[int] | None = None,
    norm: str | None = None,
) -> Tensor:
    """`irfft` over some dims, or all, with lengths `s`. The last is the one that is halved."""
    return transformed("from half", input, s, dim, norm, inverse=True)


@op(rules.irfft, layout=as_made)
def hfft(input: Tensor, n: int | None = None, dim: int = -1, norm: str | None = None) -> Tensor:
    """The real `fft` of a Hermitian signal of length `n`, given by its first half."""
    infer(rules.irfft, input, n, dim, norm)
    return transformed("from half", input, n, dim, norm, inverse=False)


@op(rules.irfft2, layout=as_made)
def hfft2(
    input: Tensor,
    s: int | Sequence[int] | None = None,
    dim: int | Sequence[int] = (-2, -1),
    norm: str | None = None,
) -> Tensor:
    """`hfftn`, by default over the last two dims."""
    return hfftn(input, s, dim, norm)


@op(rules.irfftn, layout=as_made)
def hfftn(
    input: Tensor,
    s: int | Sequence[int] | None = None,
    dim: int | Sequence[int] | None = None,
    norm: str | None = None,
) -> Tensor:
    """`hfft` over some dims, or all, with lengths `s`. The last is the one that is halved."""
    return transformed("from half", input, s, dim, norm, inverse=False)


@op(rules.rfft, layout=as_made)
def ihfft(input: Tensor, n: int | None = None, dim: int = -1, norm: str | None = None) -> Tensor:
    """The inverse of `hfft`."""
    infer(rules.rfft, input, n, dim, norm)
    return transformed("to half", input, n, dim, norm, inverse=True)


@op(rules.rfft2, layout=as_made)
def ihfft2(
    input: Tensor,
    s: int | Sequence[int] | None = None,
    dim: int | Sequence[int] = (-2, -1),
    norm: str | None = None,
) -> Tensor:
    """`ihfftn`, by default over the last two dims."""
    return ihfftn(input, s, dim, norm)


@op(rules.rfftn, layout=as_made)
def ihfftn(
    input: Tensor,
    s: int | Sequence[int] | None = None,
    dim: int | Sequence[int] | None = None,
    norm: str | None = None,
) -> Tensor:
    """`ihfft` over some dims, or all, with lengths `s`. The last is the one that is halved."""
    return transformed("to half", input, s, dim, norm, inverse=True)
