"""The short-time Fourier transform and its inverse."""

from __future__ import annotations

from typedtensor._ops.creation.constructors import arange
from typedtensor._ops.shape.complex_pairs import view_as_real
from typedtensor._ops.shape.joining import cat
from typedtensor._ops.spectral.transforms import (
    Norm,
    complex_transform,
    from_half_spectrum,
    padded,
    to_half_spectrum,
)
from typedtensor._rules import dtypes, promotion
from typedtensor._rules.errors import ShapeError
from typedtensor._rules.spectral import short_time as rules
from typedtensor._tensor.base import Tensor
from typedtensor._tensor.dispatch import inner_op, op
from typedtensor._tensor.inference import infer
from typedtensor._tensor.registry import COMPOSED, PUBLIC
from typedtensor._tensor.result_layouts import as_made


def _full_window(window: Tensor | None, like: Tensor, width: int, n_fft: int) -> Tensor:
    """The window, by default of ones, in the middle of a frame."""
    if window is None:
        window = like.new_ones(width, dtype=promotion.real_part(like.dtype))
    before = (n_fft - width) // 2
    return padded(window, 0, before, n_fft - width - before)


def _extended(signal: Tensor, margin: int, mode: str) -> Tensor:
    if mode == "constant":
        return padded(signal, -1, margin, margin)
    length = signal.shape[-1]
    if mode == "reflect":
        head, tail = (
            signal.narrow(-1, start, margin).flip(-1) for start in (1, length - 1 - margin)
        )
    elif mode == "circular":
        head, tail = signal[..., length - margin :], signal[..., :margin]
    else:
        head, tail = (
            signal[..., edge, None].expand(*signal.shape[:-1], margin) for edge in (0, -1)
        )
    return cat([head, signal, tail], -1)


def _positions(like: Tensor, frames: int, n_fft: int, hop: int) -> Tensor:
    """Where in the signal each sample of each frame is."""
    starts = hop * arange(frames, device=like.device)
    return (starts.unsqueeze(1) + arange(n_fft, device=like.device)).flatten()


@op(rules.stft, PUBLIC | COMPOSED, layout=as_made)
def stft(
    input: Tensor,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Tensor | None = None,
    center: bool = True,
    pad_mode: str = "reflect",
    normalized: bool = False,
    onesided: bool | None = None,
    return_complex: bool | None = None,
    align_to_window: bool | None = None,
) -> Tensor:
    """The spectra of a signal's overlapping frames, as (frequencies, frames) or a batch of those.

    Frames of `n_fft` samples start every `hop_length`, by default a quarter of that, and are
    multiplied by `window`. `center` pads the signal so that each is centred on its time. A real
    signal needs `return_complex=True`, and keeps `n_fft // 2 + 1` frequencies unless `onesided` is
    False.
    """
    options = (center, pad_mode, onesided, return_complex, align_to_window)
    infer(rules.stft, input, n_fft, hop_length, win_length, window, *options)
    hop, width = infer(rules.framing, n_fft, hop_length, win_length, window)
    signal = input
    if center:
        signal = _extended(input, n_fft // 2, pad_mode)
    elif align_to_window:
        signal = _extended(input, (n_fft - width) // 2, "constant")
    frames = signal.unfold(-1, n_fft, hop) * _full_window(window, input, width, n_fft)
    norm: Norm = "ortho" if normalized else "backward"
    if frames.is_complex() or onesided is False:
        frames = frames.to(promotion.promoted(frames.dtype, dtypes.complex64))
        spectra = complex_transform(frames, -1, norm, inverse=False).mT
    else:
        spectra = to_half_spectrum(frames, -1, norm).mT
    return view_as_real(spectra) if return_complex is False else spectra


@op(rules.istft, PUBLIC | COMPOSED)
def istft(
    input: Tensor,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Tensor | None = None,
    center: bool = True,
    normalized: bool = False,
    onesided: bool | None = None,
    length: int | None = None,
    return_complex: bool = False,
) -> Tensor:
    """The signal that `stft` with these options came from, cut or padded to `length`."""
    options = (center, onesided, length, return_complex)
    infer(rules.istft, input, n_fft, hop_length, win_length, window, *options)
    hop, width = infer(rules.framing, n_fft, hop_length, win_length, window)
    norm: Norm = "ortho" if normalized else "backward"
    if return_complex:
        frames = complex_transform(input.mT, -1, norm, inverse=True)
    else:
        frames = from_half_spectrum(input.mT[..., : n_fft // 2 + 1], n_fft, -1, norm)
    window, count = _full_window(window, input, width, n_fft), input.shape[-1]
    positions, start = _positions(input, count, n_fft, hop), n_fft // 2 if center else 0

    covered = n_fft + hop * (count - 1)
    end = covered - start if length is None else start + length

    def overlapped(frames: Tensor) -> Tensor:
        total = frames.new_zeros(*frames.shape[:-2], covered)
        return total.index_add(-1, positions, frames.flatten(-2))[..., start:end]

    envelope = checked_envelope(overlapped((window * window).expand(count, n_fft)))
    signal = overlapped(frames * window) / envelope
    return signal if length is None else padded(signal, -1, 0, length - signal.shape[-1])


@inner_op(rules.checked_envelope)
def checked_envelope(input: Tensor) -> Tensor:
    """The sums of the overlapping windows' squares, unless one is too small to divide by."""
    if (input.detach().abs() < 1e-11).any():
        raise ShapeError(
            "cannot recover samples at which every overlapping window is zero; "
            "use center=True, a shorter hop_length or another window"
        )
    return input
