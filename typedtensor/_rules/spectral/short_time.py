"""Rules for the short-time Fourier transform, its inverse, and windows."""

from typedtensor._rules import dtypes, promotion
from typedtensor._rules.creation.constructors import chosen, sized
from typedtensor._rules.dtypes import Complex, DType, Floating
from typedtensor._rules.errors import DTypeError, OptionError, ShapeError
from typedtensor._rules.options import require_choice
from typedtensor._rules.sizes.dims import Dim, Opaque, differ, less
from typedtensor._rules.spec import (
    Spec,
    require_at_least,
    require_dtype,
    require_inexact,
    require_rank,
    require_shape,
)
from typedtensor._rules.spectral.transforms import spectrum_dtype


def window(window_length: Dim, dtype: DType | None = None, requires_grad: bool = False) -> Spec:
    require_at_least(0, window_length=window_length)
    require_dtype(chosen(dtype, dtypes.float32), Floating, "a floating dtype")
    return sized(window_length, dtype=dtype, requires_grad=requires_grad)


def framing(
    n_fft: Dim, hop_length: Dim | None, win_length: Dim | None, window: Spec | None
) -> tuple[Dim, Dim]:
    """The hop and the window's length, with their defaults filled in."""
    hop = n_fft // 4 if hop_length is None else hop_length
    width = n_fft if win_length is None else win_length
    require_at_least(1, n_fft=n_fft, hop_length=hop, win_length=width)
    if less(n_fft, width):
        raise ShapeError(f"needs win_length of at most n_fft, got {width} and {n_fft}")
    require_shape(window, (width,), "a window")
    return hop, width


def _windowed(input: Spec, window: Spec | None) -> DType:
    return input.dtype if window is None else promotion.promoted(input.dtype, window.dtype)


def _require_margin(length: Dim, margin: Dim, pad_mode: str) -> None:
    require_choice("pad_mode", pad_mode, "constant", "reflect", "replicate", "circular")
    if not isinstance(pad_mode, Opaque):
        least = {"constant": 0, "reflect": margin + 1, "replicate": 1, "circular": margin}[pad_mode]
        if less(length, least):
            raise ShapeError(f'needs {least} samples to pad in mode "{pad_mode}", got {length}')


def stft(
    input: Spec,
    n_fft: Dim,
    hop_length: Dim | None = None,
    win_length: Dim | None = None,
    window: Spec | None = None,
    center: bool = True,
    pad_mode: str = "reflect",
    onesided: bool | None = None,
    return_complex: bool | None = None,
    align_to_window: bool | None = None,
) -> Spec:
    require_inexact(input.dtype)
    require_rank(input, 1, 2)
    hop, width = framing(n_fft, hop_length, win_length, window)
    *batch, length = input.shape
    if center:
        if align_to_window is not None:
            raise OptionError("takes align_to_window only when center is False")
        _require_margin(length, n_fft // 2, pad_mode)
        length += n_fft // 2 * 2
    if less(length, n_fft):
        raise ShapeError(f"needs at least n_fft={n_fft} samples, got {input}")
    if align_to_window:
        length += (n_fft - width) // 2 * 2
    is_complex = isinstance(_windowed(input, window), Complex)
    if return_complex is None and not is_complex:
        raise DTypeError("needs return_complex=True for a real signal")
    if onesided and is_complex:
        raise DTypeError("cannot give a onesided spectrum of a complex signal or window")
    bins = n_fft if is_complex or onesided is False else n_fft // 2 + 1
    dtype = spectrum_dtype(_windowed(input, window))
    shape = (*batch, bins, 1 + (length - n_fft) // hop)
    return (
        Spec(promotion.real_part(dtype), (*shape, 2))
        if return_complex is False
        else Spec(dtype, shape)
    )


def istft(
    input: Spec,
    n_fft: Dim,
    hop_length: Dim | None = None,
    win_length: Dim | None = None,
    window: Spec | None = None,
    center: bool = True,
    onesided: bool | None = None,
    length: Dim | None = None,
    return_complex: bool = False,
) -> Spec:
    require_dtype(input.dtype, Complex, "a complex tensor, as stft gives with return_complex=True")
    require_rank(input, 2, 3)
    hop, width = framing(n_fft, hop_length, win_length, window)
    *batch, bins, frames = input.shape
    require_at_least(1, frames=frames)
    if less(width, hop):
        raise ShapeError(f"needs hop_length of at most win_length, got {hop} and {width}")
    wanted = {True: [n_fft // 2 + 1], False: [n_fft], None: [n_fft // 2 + 1, n_fft]}[onesided]
    if all(differ(bins, each) for each in wanted):
        listed = " or ".join(map(str, wanted))
        raise ShapeError(f"needs {listed} frequencies for n_fft={n_fft}, got {input}")
    if return_complex and (onesided or differ(bins, n_fft)):
        raise DTypeError("cannot give a complex signal from a onesided spectrum")
    if not return_complex and window is not None and isinstance(window.dtype, Complex):
        raise DTypeError("needs return_complex=True for a complex window")
    if length is None:
        length = n_fft + hop * (frames - 1) - (n_fft // 2 * 2 if center else 0)
    require_at_least(1, length=length)
    dtype = _windowed(input, window)
    return Spec(dtype if return_complex else promotion.real_part(dtype), (*batch, length))


def checked_envelope(input: Spec) -> Spec:
    return input
