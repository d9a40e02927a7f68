"""Complex tensors within a model, Fourier transforms, and the logarithms of determinants."""

import numpy as np
import pytest

import typedtensor as tt
from tests.onnx.files import Code
from typedtensor import nn
from typedtensor.onnx import ExportError

NAMES = {"tt": tt, "fft": tt.fft, "F": nn.functional, "pairs": tt.view_as_real}
NAMES |= {
    "hann": tt.hann_window(20),
    "w": tt.randn(3, 3, 4, dtype=tt.complex64, generator=tt.Generator().manual_seed(0)),
}
Z = "z = tt.complex(x, x.flip(0) + 1)"
LINES = f"""
x.flatten(0, 1).stft(20, 5, window=hann, return_complex=True).abs() ** 2
x[0].stft(32, 8, 20, hann, center=False, normalized=True, onesided=False, return_complex=False)
s = x[0].stft(20, 5, window=hann, return_complex=True); (s * s.abs().sigmoid()).istft(20, 5, window=hann)
s = x[0].stft(20, 5, window=hann, return_complex=True); s.istft(20, 5, window=hann, length=x.shape[-1])
fft.irfft(fft.rfft(x, 2 * x.shape[-1]) * fft.rfft(x.flip(0), 2 * x.shape[-1]))[..., : x.shape[-1]]
fft.fft2(x, norm="ortho").real, fft.ifftn(x, (2, 50), (0, 2), "forward").imag
fft.irfft2(fft.rfft2(x), x.shape[-2:]), fft.irfft(x, 7, 1), pairs(fft.rfft(x, 7, norm="forward"))
{Z}; fft.hfft(z), fft.hfft2(z, norm="ortho"), pairs(fft.ihfftn(x)), pairs(fft.fftshift(fft.ifft(z), 1))
s = fft.rfft(x); y = tt.zeros_like(s); y[..., :4] = tt.einsum("bix,iox->box", s[..., :4], w); fft.irfft(y)
pairs(tt.view_as_complex(x[..., :8].reshape(2, 3, 4, 2)) * w[0]).flatten(2)
{Z}; pairs(tt.polar(z.abs(), z.angle()) + tt.exp(1j * x) - 2 * z.conj() / (z + 9j) + (1 - z) ** 2)
{Z}; pairs(z @ z.mH / 40), pairs(tt.cat([z, x], 1).sum(0)), pairs(tt.where(x > 0, z, 1j).mean(-1))
{Z}; z *= 1 + 1j; z[0] = 2; pairs(F.pad(z, (1, 2)) / x.abs().amax()), pairs(x.to(tt.complex128))
m = x[..., :3] * 1e20; *m.slogdet(), (x @ x.mT).logdet()
""".strip().splitlines()  # noqa: E501


@pytest.mark.parametrize("line", LINES)
def test_a_line_holds_at_other_lengths(line, export):
    model = Code(line, NAMES)
    options = {"input_names": ["x"], "dynamic_axes": {"x": {2: "n"}}}
    file = export(model, kwargs={"x": tt.randn(2, 3, 40)}, **options)
    for length in (40, 53):
        file.assert_matches(lambda x: model(x=x), tt.randn(2, 3, length), tolerance=2e-4)


def test_a_long_transform_keeps_its_precision(export):
    model = Code("fft.rfft(x, norm='ortho').abs()", NAMES)
    x = tt.randn(16000)
    export(model, kwargs={"x": x}).assert_matches(lambda x: model(x=x), x, tolerance=1e-5)


class Filter(nn.Module):
    def __init__(self):
        super().__init__()
        self.gains = nn.Parameter(tt.randn(5, dtype=tt.complex64))

    def forward(self, x):
        return tt.fft.irfft(tt.fft.rfft(x) * self.gains)


def test_a_complex_weight_is_stored_as_pairs(export):
    model, x = Filter(), tt.randn(2, 8)
    file = export(model, x, opset_version=17)
    file.assert_matches(model, x)
    assert [each.dims for each in file.graph.initializer if each.name == "gains"] == [[5, 2]]
    file = export(model, x, export_params=False)
    (found,) = file(x, tt.view_as_real(model.gains.detach()))
    np.testing.assert_allclose(found, model(x).detach().numpy(), atol=1e-5)
    with pytest.raises(ExportError, match="opset_version=16"):
        export(model, x, opset_version=16)


@pytest.mark.parametrize(
    ("line", "refusal"),
    [
        ("fft.fft(x)", "the result output in Complex64, which ONNX lacks; use tt.view_as_real"),
        ("fft.fft(x).sqrt().real", "sqrt in Complex64"),
        ("z = fft.fft(x); z.real.zero_(); z.imag", "zero_ in Complex64"),
    ],
)
def test_what_has_no_form_on_the_parts_is_refused(line, refusal, export):
    with pytest.raises(ExportError, match=f"cannot export {refusal}"):
        export(Code(line, NAMES), kwargs={"x": tt.randn(4)})
