"""What the op table and PyTorch's samples leave out of `linalg` and `fft`."""

import math

import pytest
import torch

import typedtensor as tt
from tests.support.reference import assert_close, from_torch
from typedtensor import fft, linalg
from typedtensor.autograd import gradcheck, gradgradcheck


def second_is_singular(device):
    return tt.tensor([[[2.0, 1], [1, 2]], [[1, 2], [2, 4]]], device=device)


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (linalg.inv, "inv got a singular matrix: diagonal element 2"),
        (lambda a: linalg.solve(a, a), "solve got a singular matrix"),
        (linalg.lu_factor, "lu_factor got a singular matrix"),
        (linalg.ldl_factor, "ldl_factor got a singular matrix"),
        (lambda a: a.matrix_power(-3), "matrix_power got a singular matrix"),
        (linalg.cholesky, "not positive-definite, from its leading minor of order 2"),
        (lambda a: (a - 1).cholesky_inverse(), "singular matrix: diagonal element 1"),
    ],
)
def test_a_failure_names_the_matrix(function, words, device):
    with pytest.raises(linalg.LinAlgError, match=rf"{words}.*\(batch element 1\)"):
        function(second_is_singular(device))


@pytest.mark.parametrize("name", ["cholesky_ex", "inv_ex", "lu_factor_ex", "ldl_factor_ex"])
def test_a_failure_is_reported_and_spares_the_other_matrices(name, device):
    a = second_is_singular(device)
    first, *_, info = getattr(linalg, name)(a)
    assert (info.tolist(), info.device) == ([0, 2], a.device)
    assert tt.allclose(first[0], getattr(linalg, name)(a[0])[0])


@pytest.mark.parametrize("function", [linalg.cholesky, linalg.svd, linalg.eig, linalg.eigh])
@pytest.mark.parametrize("value", [math.nan, -math.inf])
def test_a_matrix_that_is_not_finite_is_refused(function, value, device):
    with pytest.raises(linalg.LinAlgError):
        function(tt.tensor([[1, 0], [value, 1]], device=device))


@pytest.mark.parametrize("function", [linalg.cholesky, linalg.eigvalsh])
def test_the_other_triangle_is_not_read(function):
    assert function(tt.tensor([[1, math.nan], [0, 1]])).isfinite().all()


def test_pivots_that_lead_out_of_the_matrix_are_refused():
    a = tt.eye(3)
    for solve, pivots in (linalg.lu_solve, [1, 4, 3]), (linalg.ldl_solve, [1, 2, -3]):
        with pytest.raises(tt.ShapeError, match="needs pivots"):
            solve(a, tt.tensor(pivots, dtype=tt.int32), a)


@pytest.mark.parametrize(
    "call",
    [
        lambda a: linalg.qr(a, "economic"),
        lambda a: linalg.eigh(a, "X"),
        lambda a: linalg.matrix_norm(a, 3),
        lambda a: linalg.lstsq(a, a, driver="fast"),
        lambda a: fft.fft(a, norm="unit"),
    ],
)
def test_an_unknown_option_is_refused(call):
    with pytest.raises(ValueError, match=r"needs \w+ to be"):
        call(tt.eye(2))


@pytest.mark.parametrize(
    "call",
    [lambda a: linalg.qr(a, "r").R, lambda a: linalg.qr(a, "complete").Q, lambda a: a.geqrf().a],
)
def test_a_gradient_that_is_not_there_is_an_error(call):
    with pytest.raises(RuntimeError, match="gradient"):
        call(tt.randn(3, 2, requires_grad=True)).sum().backward()


@pytest.mark.parametrize("function", [linalg.eig, linalg.eigh, linalg.svd])
def test_a_loss_that_depends_on_an_arbitrary_phase_is_refused(function):
    results = function(tt.randn(3, 3, dtype=tt.complex128, requires_grad=True))
    with pytest.raises(RuntimeError, match="phase"):
        results[-1].sum().imag.backward()


def test_a_singular_determinant_has_a_gradient(device):
    a = second_is_singular(device).requires_grad_()
    a.det().sum().backward()
    assert_close(a.grad, torch.tensor([[[2.0, -1], [-1, 2]], [[4, -2], [-2, 1]]]))


def test_a_nearly_singular_determinant_has_an_exact_gradient():
    a = (tt.arange(1, 10, dtype=tt.float64) / 10).view(3, 3).requires_grad_()
    a.det().backward()
    assert_close(a.grad, torch.tensor([[-3, 6, -3], [6, -12, 6], [-3, 6, -3]]).double() / 100)


def test_a_determinant_of_small_integers_is_exact():
    assert tt.tensor([[0, 2], [4, 0]], dtype=tt.float64).det().item() == -8


@pytest.mark.parametrize("upper", [False, True])
@pytest.mark.parametrize("unit", [False, True])
def test_many_small_triangular_systems(upper, unit):
    generator = torch.Generator().manual_seed(0)
    a, b = torch.randn(2, 40, 3, 3, dtype=torch.complex128, generator=generator)
    options = {"upper": upper, "unitriangular": unit}
    found = linalg.solve_triangular(from_torch(a), from_torch(b), **options)
    assert_close(found, torch.linalg.solve_triangular(a, b, **options))


def test_equal_values_leave_their_own_gradients_finite():
    a = tt.eye(3, requires_grad=True)
    (linalg.svdvals(a).sum() + linalg.eigvalsh(a).sum() + linalg.pinv(a).trace()).backward()
    assert_close(a.grad, torch.eye(3))


def test_lu_without_pivoting():
    a = tt.randn(2, 3, 4, dtype=tt.float64, requires_grad=True)
    p, lower, upper = linalg.lu(a, pivot=False)
    assert p.shape == (0,)
    assert tt.allclose(lower @ upper, a)
    assert gradcheck(lambda a: linalg.lu(a, pivot=False)[1:], [a])


def test_least_squares_of_deficient_rank_gives_the_smallest_solution():
    a, b = tt.ones(3, 2), tt.tensor([[1.0], [2], [6]])
    solution, residuals, rank, _ = linalg.lstsq(a, b, driver="gelsd")
    assert_close([solution, residuals], [torch.full((2, 1), 1.5), torch.tensor([14.0])])
    assert rank.item() == 1


def test_a_matrix_of_low_rank_is_recovered(device):
    a = tt.randn(2, 20, 3, dtype=tt.complex128, device=device) @ tt.randn(
        3, 30, dtype=tt.complex128, device=device
    )
    u, s, v = tt.pca_lowrank(a, 3)
    assert tt.allclose((u * s.unsqueeze(-2)) @ v.mH, a - a.mean(-2, keepdim=True))


def test_mixed_precision_spares_factorizations():
    a = tt.randn(4, 4, requires_grad=True)

    def gradient():
        return tt.autograd.grad((linalg.pinv(a) + linalg.qr(a).Q).sum(), [a])[0]

    with tt.mixed_precision():
        found = gradient()
    assert tt.equal(found, gradient())


def test_the_inverse_of_stft_recovers_the_signal(device):
    signal, window = tt.randn(2, 1000, device=device), tt.hann_window(64, device=device)
    spectra = tt.stft(signal, 64, window=window, return_complex=True)
    assert tt.allclose(tt.istft(spectra, 64, window=window, length=1000), signal, atol=1e-5)
    with pytest.raises(tt.ShapeError, match="every overlapping window is zero"):
        tt.istft(spectra, 64, window=window, center=False)


@pytest.mark.parametrize("mode", ["reflect", "constant", "replicate", "circular"])
def test_stft_pads_as_pytorch_does(mode):
    signal, window = torch.arange(24.0).sin().view(2, 12), torch.hamming_window(8)
    options = {"pad_mode": mode, "return_complex": True}
    found = tt.stft(from_torch(signal), 8, window=from_torch(window), **options)
    assert_close(found, torch.stft(signal, 8, window=window, **options))


TWICE_DIFFERENTIABLE = {
    "cholesky": lambda a: linalg.cholesky(a @ a.mH),
    "cholesky_solve": lambda a: a.cholesky_solve(a[:, :2].tril()),
    "det": lambda a: (a[:, :2].det(), *a[:, 1:].slogdet()[1:]),
    "eig": lambda a: linalg.eig(a[:, :2]).eigenvectors.abs().square().sum(-1),
    "eigh": lambda a: linalg.eigh(a @ a.mH).eigenvectors.abs(),
    "fft": lambda a: fft.irfft(fft.rfft(a.real, 4) * fft.fft(a), 5),
    "lu": lambda a: linalg.lu(a)[1:],
    "matrix_exp": lambda a: a[:, :2].matrix_exp(),
    "pinv": linalg.pinv,
    "qr": lambda a: (*linalg.qr(a), *linalg.qr(a.mT)),
    "solve": lambda a: (linalg.solve(a[:, :2], a), linalg.inv(a[:, 1:])),
    "svd": lambda a: tuple(each.abs() for each in linalg.svd(a, full_matrices=False)),
}


@pytest.mark.parametrize("name", TWICE_DIFFERENTIABLE)
def test_second_derivatives(name):
    a = tt.randn(2, 3, dtype=tt.complex128, requires_grad=True)
    assert gradgradcheck(TWICE_DIFFERENTIABLE[name], [a])
