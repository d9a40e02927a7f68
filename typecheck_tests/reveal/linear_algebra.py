"""Factorizations and transforms, on symbols."""

import math
from typing import Literal as L
from typing import TypeVar, assert_type

import typedtensor as tt
from typedtensor import Add, Complex64, Float32, FloorDiv, Shape, Tensor, fft, linalg, special

B = TypeVar("B", bound=int)
K = TypeVar("K", bound=int)
N = TypeVar("N", bound=int)


def systems(a: Tensor[Float32, Shape[B, N, N]], b: Tensor[Float32, Shape[B, N, K]]) -> None:
    assert_type(linalg.solve(a, b), Tensor[Float32, Shape[B, N, K]])
    assert_type(linalg.solve(a, b[..., 0]), Tensor[Float32, Shape[B, N]])
    assert_type(linalg.lstsq(b, a).solution, Tensor[Float32, Shape[B, K, N]])
    assert_type(linalg.eig(a).eigenvalues, Tensor[Complex64, Shape[B, N]])
    assert_type(linalg.svd(b).Vh, Tensor[Float32, Shape[B, K, K]])
    assert_type(linalg.norm(b, math.inf, dim=(1, 2)), Tensor[Float32, Shape[B]])
    assert_type(special.gammaln(a.det()), Tensor[Float32, Shape[B]])


def signals(x: Tensor[Float32, Shape[B, N]], n: N) -> None:
    assert_type(fft.rfft(x, 400), Tensor[Complex64, Shape[B, L[201]]])
    assert_type(fft.irfft(fft.rfft(x), n), Tensor[Float32, Shape[B, N]])
    spectra = tt.stft(x, 400, 160, window=tt.hann_window(400), return_complex=True)
    assert_type(spectra, Tensor[Complex64, Shape[B, L[201], Add[FloorDiv[N, L[160]], L[1]]]])
