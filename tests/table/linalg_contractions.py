from tests.support.rows import c64, f32, f64, i64, row

ROWS = [
    row("tt.tensordot(a, b)", a=f32(2, 3, 4), b=f32(3, 4, 5)),
    row("tt.tensordot(a, b, dims=([0, -1], [1, 0]))", a=f32(2, 3, 4), b=f32(4, 2, 5)),
    row("x.inner(y)", x=f32(2, 3), y=f32(4, 5, 3)),
    row("x.vdot(y)", x=c64(3), y=c64(3)),
    row("x.kron(y)", x=f32(2, 3), y=f64(2, 4, 5)),
    row("x.addmv(m, v, beta=0.5, alpha=2)", x=f32(2), m=f32(2, 3), v=f32(3)),
    row("x.addr(u, v, alpha=2)", x=f32(2, 3), u=f32(2), v=f32(3)),
    row("x.addbmm(a, b)", x=f32(5), a=f32(2, 3, 4), b=f32(2, 4, 5)),
    row("x.clone().addmm_(a, b)", x=f32(2, 4), a=f32(2, 3), b=f32(3, 4)),
    row("tt.tensordot(a, b, 1)", a=f32(2, 3), b=f32(4, 2), error="cannot pair dim 1 of (2, 3)"),
    row("x.inner(y)", x=f32(2, 3), y=f32(3, 2), error="needs last dims of one size"),
    row("x.addmv(m, v)", x=f32(2), m=i64(2, 3), v=i64(3), error="of one dtype"),
]
