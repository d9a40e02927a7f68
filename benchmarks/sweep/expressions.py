"""What the sweep times, by family. `inputs` says what each name holds."""


def _each(template, names):
    return [template.replace("#", name) for name in names.split()]


def _listed(text):
    return [each.strip() for line in text.strip().splitlines() for each in line.split(";")]


POINTWISE = [
    *_each("x.#()", "neg abs sign sgn signbit square reciprocal exp exp2 expm1 sigmoid tanh relu"),
    *_each("x.#()", "sin cos tan atan sinh cosh asinh sinc erf erfc deg2rad rad2deg angle frexp"),
    *_each("x.#()", "ceil floor trunc round frac isnan isinf isposinf isneginf isfinite isreal"),
    *_each("x.#()", "nan_to_num hardshrink logical_not"),
    *_each("p.#()", "log log2 log10 log1p sqrt rsqrt asin acos atanh erfinv logit"),
    *_each("x # y", "+ - * / // % == != < <= > >="),
    *_each("x.#(y)", "maximum minimum fmax fmin fmod atan2 hypot copysign nextafter ldexp isclose"),
    *_each("x.#(y)", "logaddexp logaddexp2 heaviside"),
    *_each("x.#(x)", "equal allclose"),
    *_each("x ** #", "2 3"),
    *_each("i64 # i64b", "+ * // % & | ^ << >> <"),
    *_each("i64.#(i64b)", "gcd lcm"),
    *_each("mask.logical_#(maskb)", "and or xor"),
    *_each("scratch.#(p)", "add_ sub_ copy_"),
    *_each("scratch.#(signs)", "mul_ div_"),
    *_each("scratch.#()", "relu_ zero_ tanh_ tril_"),
    *_listed("""
        x * 2; 1 - x; 2 / x; 2 // p; 2 % p; 2**x; p**y; p**1.7; x + v; x * v[:, None]; x + y.T
        points + points[0]; x[:, ::2] * 2; image * gain[:, None, None]; tt.rsub(x, y)
        x.add(y, alpha=2); x.addcmul(y, z, value=2); x.addcdiv(y, p); x.lerp(y, 0.3); x.lerp(y, p)
        x.div(y, rounding_mode='trunc'); p.float_power(y); x.xlogy(p); above_one.acosh(); x > 0
        x.round(decimals=2); x.clamp(-1, 1); x.clamp(y, z); x.clamp_min(0); x.clamp_max(0)
        tt.where(mask, x, y); tt.where(mask, x, 0); x.masked_fill(mask, 0); 9.0 in x
        ~i64; ~mask; mask & maskb; 1 << i64; 99 >> i64; i64 / 2; u8 + u8; u8 / 255; x * mask
        f64 + f64b; f64 * 2; f64.exp(); f64.log(); f64.tanh(); f64.sigmoid(); x + f64
        bf16 + bf16b; bf16 * bf16b; bf16 * 2; bf16.exp(); bf16.relu(); bf16 > 0; bf16 + x
        f16 + f16; f16 * 2; f16.sigmoid(); c64 * c64; c64.abs(); c64.conj_physical()
        tt.complex(x, y); tt.polar(p, y); scratch.fill_(2); scratch.clamp_(-1, 1)
        scratch.add_(p, alpha=0.5); scratch.addcmul_(p, q); scratch.lerp_(p, 0.1)
        scratch.masked_fill_(mask, 1)
        tt.fake_quantize_per_tensor_affine(x, 0.1, 3, 0, 255)
        tt.fake_quantize_per_channel_affine(x, p[0].detach(), rows.int() % 9, 0, 0, 255)
    """),
]

SPECIAL = [
    *_each("above_one.#()", "lgamma digamma i0"),
    *_each("tt.special.#(x)", "i0e i1 i1e ndtr log_ndtr erfcx airy_ai spherical_bessel_j0"),
    *_each("tt.special.#(p)", "ndtri entr"),
    *_each("tt.special.bessel_#(above_one)", "j0 j1 y0 y1"),
    *_each("tt.special.modified_bessel_#(above_one)", "i0 i1 k0 k1"),
    *_each("tt.special.scaled_modified_bessel_#(above_one)", "k0 k1"),
    *_each("tt.special.chebyshev_polynomial_#(p, 5)", "t u v w"),
    *_each("tt.special.shifted_chebyshev_polynomial_#(p, 5)", "t u v w"),
    *_each("tt.special.hermite_polynomial_#(p, 5)", "h he"),
    *_each("tt.special.#(p, 5)", "laguerre_polynomial_l legendre_polynomial_p"),
    *_each("above_one.detach().#(p)", "igamma igammac"),
    *_listed("""
        above_one.polygamma(1); above_one.mvlgamma(2); tt.special.xlog1py(x, p)
        tt.special.zeta(2.5, above_one)
    """),
]

CONVERSION = [
    *_each("x.#()", "clone half bfloat16 double long int short char bool cfloat cdouble"),
    *_each("#.float()", "f16 bf16 f64 i64 u8 mask"),
    *_listed("""
        p.byte(); mask.long(); x.to(tt.float64); x.type_as(f16); x.T.contiguous()
        bf16.T.contiguous(); f64.T.contiguous(); image.contiguous(memory_format=tt.channels_last)
    """),
]

CREATION = [
    *_each("tt.#(n, n)", "zeros ones eye rand randn"),
    *_each("tt.#_like(x)", "zeros ones rand randn"),
    *_each("x.new_#(n, n)", "zeros ones"),
    *_each("scratch.#_()", "uniform normal exponential bernoulli log_normal cauchy random"),
    *_each("tt.#_window(n * n)", "hann hamming blackman bartlett kaiser"),
    *_each("tt.#_indices(n, 2 * n)", "tril triu"),
    *_listed("""
        tt.full((n, n), 2.0); tt.full_like(x, 2); x.new_full((n, n), 2); tt.arange(n * n)
        tt.linspace(0, 1, n * n); tt.logspace(0, 1, n * n); tt.normal(x, p).detach()
        tt.randint(0, 9, (n, n)); tt.randint_like(i64, 9); tt.randperm(n * n); p.bernoulli()
        p.multinomial(1); tt.poisson(above_one); scratch.geometric_(0.3)
    """),
]

REDUCTIONS = [
    *_each("x.#()", "sum mean amax max min argmax var std norm median nansum count_nonzero"),
    *_each("x.#(0)", "sum mean amax max argmax var logsumexp cumsum softmax sort"),
    *_each("x.#(1)", "sum mean amax amin max min argmax argmin var std nansum nanmean logsumexp"),
    *_each("x.#(1)", "cumsum cummax cummin logcumsumexp softmax log_softmax sort argsort"),
    *_each("x.#(1)", "median nanmedian"),
    *_each("signs.#(1)", "prod cumprod"),
    *_each("tt.#(x, 1)", "var_mean std_mean"),
    *_each("#.sum()", "f64 bf16 i64 u8 mask"),
    *_each("mask.#", "any() all() any(0) all(1)"),
    *_each("points.#", "sum(0) sum(1) amax(1) argmax(1) cumsum(0) norm(dim=1)"),
    *_each("line.#", "sort() topk(n//8) cumsum(0) unique() histc(100) histogram(100)"),
    *_each("i64.#", "mode() unique() unique_consecutive() cumsum(1) sort() amax(1)"),
    *_each("tt.#(x)", "gradient diff trapezoid cumulative_trapezoid cov corrcoef msort"),
    *_listed("""
        image.sum((0, 2, 3)); image.mean((2, 3)); image.var((0, 2, 3)); x.T.sum(1); bf16.mean(1)
        x.sum_to_size(1, n); x.aminmax(dim=1); x.norm(1, 1); x.norm(2, 1); x.norm(3, 1); x.dist(y)
        x.topk(5); x.topk(n // 2); x.kthvalue(n // 3); x.quantile(0.3, 1); x.nanquantile(0.3, 1)
        index.flatten().bincount(); tt.histogramdd(points.detach(), (4, 4, 4, 4))
        x.renorm(2, 0, 1.0); tt.cdist(x, y); tt.cdist(few, few, p=1)
    """),
]

INDEXING = _listed("""
    x[rows]; x[:, rows]; x[index, index]; x[mask]; line[places]; bf16[rows]; x.take(index)
    x.gather(0, index); x.gather(1, index); x.take_along_dim(index, 1); x.index_select(0, rows)
    x.index_select(1, rows); x.scatter(1, index, y); x.scatter(1, index, 1.0)
    x.scatter_add(0, index, y); x.scatter_add(1, index, y); x.index_add(0, rows, y)
    x.index_add(1, rows, y); x.index_copy(0, shuffled, y); x.index_fill(0, rows, 1)
    x.scatter_reduce(1, index, y, 'amax'); x.scatter_reduce(1, index, y, 'mean')
    x.index_reduce(0, rows, y, 'amax'); x.index_put((rows,), y, accumulate=True)
    x.put(places, line); x.masked_select(mask); x.masked_scatter(mask, y); mask.nonzero()
    mask.argwhere(); mask.nonzero_static(size=n); x.select_scatter(v, 0, 1)
    x.slice_scatter(y[::2], 0, step=2); x.diagonal_scatter(v); x.narrow_copy(1, 1, n - 1)
    scratch.__setitem__(rows, p); scratch.__setitem__(mask, 0); tt.searchsorted(ordered, x)
    tt.bucketize(x, edges); tt.isin(index, rows); tt.unravel_index(places, (n, n))
""")

SHAPE = [
    *_each("tt.#([x, y])", "cat concat concatenate stack hstack vstack dstack column_stack"),
    *_each("x.#()", "tril triu fliplr flipud rot90"),
    *_each("v.#()", "diag diag_embed diagflat"),
    *_listed("""
        x.flip(0, 1); x.roll(3, 1); x.roll(3); x.repeat(2, 1); v.tile((n, 1)); x.T.reshape(-1)
        x.repeat_interleave(2, 0); x.repeat_interleave(2, 1); x.repeat_interleave(rows % 3, 0)
        tt.block_diag(x, few); tt.cartesian_prod(v, w); tt.combinations(v); tt.vander(signs[0])
    """),
]

PRODUCTS = _listed("""
    x @ y; x.mm(y); a.bmm(b); x.mv(v); line.dot(line); line.vdot(line); v.outer(w); x.inner(few.T)
    z.addmm(x, y); b.baddbmm(a, b); b[0].addbmm(a, b); w.addmv(x, v); x.addr(v, w); x.trace()
    tt.tensordot(a, b, ([0, 1], [0, 1])); tt.einsum('bij,bjk->bik', a, b)
    b[0].kron(kernel1[..., 0])
    la.cross(points[:, :3], points[:, 1:]); points[:, :3].cross(points[:, 1:], 1)
    la.vecdot(x, y); la.multi_dot([x, y, few]); la.vander(signs[0])
""")

LINALG = [
    *_each("la.#(a)", "det slogdet inv inv_ex lu lu_factor lu_factor_ex qr svd svdvals pinv eig"),
    *_each("la.#(a)", "eigvals matrix_rank matrix_exp matrix_norm cond norm vector_norm"),
    *_each("la.#(spd)", "cholesky cholesky_ex eigh eigvalsh ldl_factor ldl_factor_ex"),
    *_each("a.#()", "det slogdet logdet inverse pinverse cholesky_inverse geqrf"),
    *_each("la.#(a, b)", "solve solve_ex"),
    *_each("tt.#_lowrank(x, 4)", "svd pca"),
    *_listed("""
        la.solve_triangular(a, b, upper=True); b.cholesky_solve(a); la.lu_solve(a, pivots, b)
        la.ldl_solve(a, pivots, b); la.lstsq(tall, tall).solution; a.matrix_power(5)
        tt.lu_unpack(a, pivots); la.householder_product(a, tau); a.orgqr(tau); a.ormqr(tau, b)
        la.tensorinv(x, 1); la.tensorsolve(x, v)
    """),
]

SPECTRAL = [
    *_each("tt.fft.#(c64)", "fft fft2 fftn ifft ifft2 ifftn irfft irfft2 irfftn hfft hfft2 hfftn"),
    *_each("tt.fft.#(x)", "rfft rfft2 rfftn ihfft ihfft2 ihfftn fftshift ifftshift"),
    *_each("tt.fft.#(n * n)", "fftfreq rfftfreq"),
    "tt.stft(line, n, window=p[0].detach(), return_complex=True)",
    "tt.istft(c64[: n // 2 + 1], n, window=p[0].detach())",
]

ACTIVATIONS = [
    *_each("F.#(x)", "relu relu6 hardtanh leaky_relu elu selu celu gelu silu mish glu softplus"),
    *_each("F.#(x)", "hardsigmoid hardswish logsigmoid softsign tanhshrink softshrink"),
    *_each("F.#(x, 1)", "softmax log_softmax softmin"),
    *_each("F.#(bf16)", "gelu silu"),
    *_each("F.#(x, 0.1, True)", "dropout alpha_dropout"),
    *_listed("""
        F.gelu(x, approximate='tanh'); F.threshold(x, 0.1, 2.0); F.prelu(image, gain)
        F.rrelu(x, training=True); F.gumbel_softmax(x); F.dropout1d(signal); F.dropout2d(image)
        F.dropout3d(volume); F.feature_alpha_dropout(image, training=True)
    """),
]

LOSSES = [
    *_each("F.#_loss(x, y)", "mse l1 huber smooth_l1 poisson_nll"),
    *_each("F.#_loss(x, signs.detach())", "soft_margin hinge_embedding"),
    *_each("F.#(x, rows)", "cross_entropy nll_loss multi_margin_loss"),
    *_each("F.triplet_margin_#(x, y, z)", "loss with_distance_loss"),
    *_listed("""
        F.binary_cross_entropy(p, q.detach()); F.binary_cross_entropy_with_logits(x, q.detach())
        F.kl_div(x, p.detach(), reduction='sum'); F.gaussian_nll_loss(x, y, p)
        F.margin_ranking_loss(x, y, signs.detach()); F.multilabel_soft_margin_loss(x, q.detach())
        F.cosine_embedding_loss(x, y, signs[0].detach()); F.linear_cross_entropy(x, y, rows)
        F.multilabel_margin_loss(points, i64.view(-1, 4) % 5 - 1)
        F.ctc_loss(frames, spelt, [n // 4] * batch, [n // 32 + 1] * batch)
    """),
]

LAYERS = [
    *(
        expression.replace("@", str(dims)).replace("$", input)
        for dims, input in enumerate(["signal", "image", "volume"], 1)
        for expression in _listed("""
            F.conv@d($, kernel@); F.conv_transpose@d($, kernel@); F.avg_pool@d($, 2)
            F.max_pool@d($, 2); F.adaptive_avg_pool@d($, 3); F.adaptive_max_pool@d($, 3)
            F.lp_pool@d($, 2, 2); F.max_unpool@d(*F.max_pool@d($, 2, return_indices=True), 2)
        """)
    ),
    *_each("F.pad(image, (1, 2, 1, 2), '#')", "constant reflect replicate circular"),
    *_each("F.interpolate(image, scale_factor=2, mode='#')", "nearest bilinear bicubic"),
    *_each("F.pixel_#(image, 2)", "shuffle unshuffle"),
    *_listed("""
        F.linear(x, y, v); F.bilinear(few, x, b.view(-1)[: 2 * n].repeat(2).view(1, 4, n))
        F.embedding(rows, x); F.embedding_bag(index[:, :4], x); F.one_hot(rows, n)
        F.batch_norm(image, None, None, gain, shift, True); F.instance_norm(image)
        F.layer_norm(x, (n,), v, w); F.rms_norm(x, (n,), v); F.group_norm(image, 2, gain, shift)
        F.local_response_norm(image, 3); F.normalize(x); F.cosine_similarity(x, y)
        F.pairwise_distance(x, y); F.pdist(few); F.scaled_dot_product_attention(image, image, image)
        F.fractional_max_pool2d(image, 2, side // 2); F.channel_shuffle(image, 2)
        F.fractional_max_pool3d(volume, 2, edge // 2); F.unfold(image, 3)
        F.fold(signal, (2 * side, 2 * side), 2, stride=2)
        F.affine_grid(theta, (8 * batch, 1, side, side), align_corners=False)
        F.grid_sample(image, grid, align_corners=False)
    """),
]

FAMILIES = {
    "pointwise": POINTWISE,
    "special": SPECIAL,
    "conversion": CONVERSION,
    "creation": CREATION,
    "reductions": REDUCTIONS,
    "indexing": INDEXING,
    "shape": SHAPE,
    "products": PRODUCTS,
    "linalg": LINALG,
    "spectral": SPECTRAL,
    "activations": ACTIVATIONS,
    "losses": LOSSES,
    "layers": LAYERS,
}
