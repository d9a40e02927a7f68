from tests.support.rows import c64, c128, f16, f32, f64, i64, row

ROWS = [
    row("tt.fft.rfft(x)", x=f32(2, 10)),
    row("tt.fft.rfft(x, 7, 0, 'ortho'), tt.fft.ihfft(x, norm='forward')", x=f64(4, 3)),
    row("tt.fft.fft(x), tt.fft.ifft(x, 3, 0)", x=i64(4, 5)),
    row("tt.fft.irfft(x), tt.fft.hfft(x, 7, 0, 'ortho')", x=c64(3, 4)),
    row(
        "tt.fft.fft2(x), tt.fft.ifft2(x, (2, -1)), tt.fft.fftn(x), tt.fft.ifftn(x)", x=c64(2, 3, 4)
    ),
    row("tt.fft.rfft2(x), tt.fft.rfftn(x, dim=(2, 0)), tt.fft.ihfft2(x)", x=f64(2, 3, 4, 5)),
    row("tt.fft.irfft2(x, (3, 7)), tt.fft.irfftn(x), tt.fft.hfft2(x)", x=c128(2, 3, 4, 5)),
    row("tt.fft.hfftn(tt.fft.ihfftn(x, (4, 5)), (4, 5))", x=f64(2, 3, 4)),
    row("tt.fft.fftshift(x), tt.fft.ifftshift(x, 1)", x=f32(4, 5)),
    row("tt.fft.fftfreq(5, 0.1), tt.fft.rfftfreq(6, dtype=tt.float64)"),
    row("tt.stft(x, 8, 3, 6, w, return_complex=True)", x=f32(2, 20), w=f32(6)),
    row("x.stft(7, 2, pad_mode='constant', normalized=True)", x=c64(20)),
    row("x.stft(8, 3, 4, center=False, return_complex=True, align_to_window=True)", x=f64(20)),
    row("tt.istft(x, 8, 3, 6, w)", x=c128(2, 5, 4), w=f64(6, low=1)),
    row("x.istft(6, 2, center=False, length=9, return_complex=True)", x=c64(6, 4)),
    row("tt.hann_window(8), tt.blackman_window(1), tt.bartlett_window(5, False)"),
    row("tt.hamming_window(6, True, 0.6, 0.3), tt.kaiser_window(7, True, 5, dtype=tt.float64)"),
    row("tt.fft.rfft(x)", x=c64(4), error="needs a real tensor, got Complex64"),
    row("tt.fft.fft(x)", x=f16(4), error="cannot transform Float16"),
    row("tt.fft.irfft(x)", x=c64(1), error="at least one point"),
    row("tt.fft.fft2(x, (2, 2, 2))", x=c64(3, 3), error="one length for each dim"),
    row("tt.stft(x, 8)", x=f32(20), error="needs return_complex=True"),
    row("tt.stft(x, 8, window=w)", x=c64(20), w=f32(6), error="needs a window of shape (8,)"),
    row("tt.stft(x, 8)", x=c64(4), error='needs 5 samples to pad in mode "reflect"'),
    row("tt.istft(x, 8)", x=c64(6, 4), error="needs 5 or 8 frequencies"),
    row("tt.hann_window(4, dtype=tt.int64)", error="needs a floating dtype"),
]
