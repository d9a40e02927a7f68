from tests.support.rows import c128, f32, f64, row

# The signs of eigenvectors and singular vectors are arbitrary, and so is the order from `eig`.
ROWS = [
    row("tt.linalg.cholesky(x @ x.mT)", x=f64(2, 3, 5)),
    row("tt.linalg.cholesky_ex(x @ x.mH, upper=True)", x=c128(3, 5)),
    row("tt.linalg.qr(a)", a=c128(2, 4, 3)),
    row("tt.linalg.qr(a, mode='complete')", a=c128(3, 4)),
    row("tt.linalg.qr(a, 'complete').Q, tt.linalg.qr(a, 'r')", a=f32(4, 2, tracked=False)),
    row("tt.linalg.lu(a)", a=c128(2, 4, 3)),
    row("lu, pivots, info = tt.linalg.lu_factor_ex(a); tt.lu_unpack(lu, pivots)", a=f64(3, 5)),
    row(
        "lu, pivots = tt.linalg.lu_factor(a); tt.linalg.lu_solve(lu, pivots, b), pivots",
        a=f64(3, 3),
        b=f64(2, 3, 4),
    ),
    row(
        "ld, pivots = tt.linalg.ldl_factor(a); ld, pivots, tt.linalg.ldl_solve(ld, pivots, a)",
        a=f64(2, 4, 4, tracked=False),
    ),
    row("a.geqrf()", a=f64(2, 4, 3, tracked=False)),
    row("tt.linalg.householder_product(a, t), a.orgqr(t)", a=c128(2, 4, 3), t=c128(2, 2)),
    row("a.ormqr(t, c, left=False)", a=c128(4, 3), t=c128(3), c=c128(2, 4)),
    row("u, s, vh = tt.linalg.svd(a); u.abs(), s, vh.abs()", a=f64(2, 3, 3)),
    row("f = tt.linalg.svd(a, full_matrices=False); f.U @ f.Vh", a=c128(2, 5, 3)),
    row("tt.linalg.svdvals(a)", a=f32(2, 3, 4)),
    row("f = tt.linalg.eigh(a, 'U'); f.eigenvalues, f.eigenvectors.abs()", a=c128(2, 3, 3)),
    row("tt.linalg.eigvalsh(a)", a=f32(2, 3, 3)),
    row("w, v = tt.linalg.eig(a); (v * w.exp()) @ v.inverse()", a=f64(4, 4)),
    row("tt.linalg.eigvals(a).exp().sum(-1)", a=c128(2, 3, 3)),
    row("tt.svd_lowrank(a, 2), tt.pca_lowrank(a)", a=f32(2, 7, 4), random=True),
    row("tt.linalg.cholesky(a)", a=f32(2, 3), error="needs a square matrix"),
    row("tt.linalg.eigh(a)", a=f32(2, 3), error="needs a square matrix"),
    row("tt.linalg.svd(a)", a=f32(3), error="needs a matrix"),
    row("tt.linalg.lu_solve(a, p, a)", a=f32(3, 3), p=f32(3), error="needs Int32 pivots"),
    row("a.orgqr(t)", a=f32(4, 2), t=f32(3), error="more factors in (3,)"),
]
