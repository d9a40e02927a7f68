"""The ops that have no ONNX form. A new op is given one, or is named here."""

# An in-place form goes with its plain op. Those that read values, or draw them, are here too.
_NAMES = """
allclose as_complex as_float as_int backward bernoulli bincount bitwise_left_shift
bitwise_right_shift contains copysign cumprod digamma equal erfinv exponential_
fake_quantize_per_channel_affine fake_quantize_per_tensor_affine fill_diagonal_ frexp from_numpy
frombuffer gradient i0 igamma igammac item ldexp lgamma logspace median mode multinomial
mvlgamma nanmedian nextafter normal polygamma rand rand_like randint randint_like randn
randn_like randperm rleft_shift rright_shift signbit truth uniform_
unique vision.make_grid vision.write_image
apply_ as_strided cauchy_ combinations cummax cummin gcd geometric_ histc histogram
histogramdd is_nonzero lcm log_normal_ logcumsumexp map_ nanquantile nonzero_static poisson quantile
random_ tril_indices triu_indices unique_consecutive vander
data_ptr from_dlpack numpy to_dlpack tolist
nn.ctc_loss nn.grouped_mm nn.multilabel_margin_loss
"""
UNLOWERED = frozenset(_NAMES.split())
# These have rules, and reach the tracer as other ops.
_SPELLING_NAMES = """
numel shape size nn.pack_padded_sequence nn.pack_sequence nn.pad_packed_sequence nn.pad_sequence
nn.unpack_sequence nn.unpad_sequence
"""
SPELLINGS = frozenset(_SPELLING_NAMES.split())
# Steps of other ops, of the backward pass and of optimizers. A model calls none of them itself.
_INNER_NAMES = """
add_gradient_ copy_of_gradient erased_at first_gradient fused_gradients i1 spread_at taken_at
where_positive
nn.blend_ nn.convolve nn.convolve_to_input nn.convolve_to_weight nn.resampled
nn.dropout_factors nn.spread_to_winners nn.summed_over_ranks
binomial_variates gamma_variates
nn.spread_over_windows nn.window_sums nn.with_margins optim.average_in_ optim.update_
multiplied_at
"""
INNER = frozenset(_INNER_NAMES.split())
# ONNX has no factorizations and few special functions. The windows and frequencies become
# constants.
_MATHEMATICAL = {
    "": """bartlett_window blackman_window cholesky_inverse cholesky_solve geqrf hamming_window
    hann_window inverse kaiser_window lu_unpack matrix_exp orgqr ormqr pca_lowrank
    pinverse svd_lowrank""",
    "fft.": "fftfreq rfftfreq",
    "linalg.": """cholesky cholesky_ex cond eig eigh eigvals eigvalsh householder_product inv inv_ex
    ldl_factor ldl_factor_ex ldl_solve lstsq lu lu_factor lu_factor_ex lu_solve matrix_rank pinv qr
    solve solve_ex solve_triangular svd svdvals tensorinv tensorsolve vander""",
    "special.": """airy_ai bessel_j0 bessel_j1 bessel_y0 bessel_y1 chebyshev_polynomial_t
    chebyshev_polynomial_u chebyshev_polynomial_v chebyshev_polynomial_w entr erfcx
    hermite_polynomial_h hermite_polynomial_he i0e i1e laguerre_polynomial_l legendre_polynomial_p
    log_ndtr modified_bessel_i0 modified_bessel_i1 modified_bessel_k0 modified_bessel_k1 ndtr ndtri
    scaled_modified_bessel_k0 scaled_modified_bessel_k1 shifted_chebyshev_polynomial_t
    shifted_chebyshev_polynomial_u shifted_chebyshev_polynomial_v shifted_chebyshev_polynomial_w
    spherical_bessel_j0 xlog1py zeta""",
}
UNLOWERED |= {package + name for package, names in _MATHEMATICAL.items() for name in names.split()}
_STEPS_OF_MATHEMATICAL = """cofactors inverted orthogonal_factors row_order singular_factors solved
substituted"""
INNER |= set(_STEPS_OF_MATHEMATICAL.split())
# These are composed, and for some arguments reach an op that has no form.
LOWERED_IN_PART = frozenset(["empty_strided", "linalg.matrix_norm", "linalg.norm", "matrix_power"])
