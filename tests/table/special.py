from tests.support.rows import c64, f32, f64, i64, row


def _each(names, arguments):
    return ", ".join(f"tt.special.{name}({arguments})" for name in names.split())


ROWS = [
    row(_each("expit erfcx ndtr log_ndtr i0e i1 i1e", "x"), x=f32(2, 3)),
    row(_each("ndtri entr gammaln psi", "x"), x=f32(2, 3, low=0.1, high=0.9)),
    row("tt.special.xlog1py(x, y), tt.special.xlog1py(x, 2)", x=f32(2, 3), y=f64(3, low=0)),
    row("tt.special.zeta(2.5, q)", q=f64(2, 3, low=0.5)),
    row(_each("bessel_j0 bessel_y1 modified_bessel_k0", "x"), x=f32(2, 3, low=0.5)),
    row(_each("airy_ai spherical_bessel_j0 scaled_modified_bessel_k1", "x"), x=i64(3, low=1)),
    row(_each("chebyshev_polynomial_v hermite_polynomial_he", "x, n"), x=f64(2, 3), n=i64(3)),
    row(_each("shifted_chebyshev_polynomial_t legendre_polynomial_p", "x, 3"), x=f32(3)),
    row("tt.special.ndtr(x)", x=c64(3), error="needs a real tensor"),
]
