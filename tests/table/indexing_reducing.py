from tests.support.rows import bf16, boolean, c64, f32, f64, i32, i64, indices, row

SCATTERED = {"x": f32(4, 3), "i": indices(5, 2, below=4), "s": f32(5, 3)}
SLICES = {"x": f32(4, 3), "i": indices(5, below=4), "s": f32(5, 3)}

REDUCING = [
    *(
        row(
            f"x.scatter_reduce(0, i, s, {reduce!r}, include_self={own})",
            **SCATTERED | {"s": f32(5, 2)},
        )
        for reduce, own in [("sum", False), ("prod", True), ("mean", True), ("amax", False)]
    ),
    row("x.scatter_reduce(0, i, s, 'mean')", x=i32(4), i=indices(5, below=4), s=i32(6)),
    row("x.clone().scatter_reduce_(0, i, s, 'amin')", x=bf16(4), i=indices(5, below=4), s=bf16(5)),
    row("x.index_reduce(0, i, s, 'mean', include_self=False)", **SLICES),
    row("x.index_reduce(0, i, s, 'amin')", **SLICES),
    row(
        "x.scatter_reduce(0, i, s, 'amax')",
        x=c64(2),
        i=indices(2, below=2),
        s=c64(2),
        error="needs a real tensor",
    ),
    row("x.index_reduce(1, i, s, 'prod')", **SLICES, error="needs source of shape (4, 5)"),
]

PUTTING = [
    row("x.index_put((i,), s, accumulate=True)", **SLICES),
    row("x.clone().index_put_((m,), v)", x=f32(2, 3), m=boolean(2, 3), v=f32()),
    row("x.put(i, s, accumulate=True)", x=f32(2, 3), i=indices(4, below=2), s=f32(4)),
    row("x.clone().put_(i, s)", x=i64(2, 3), i=indices(1, below=2), s=i64(1)),
    row("x.masked_scatter(m, s)", x=f32(2, 3), m=boolean(3), s=f32(5, 4)),
    row(
        "x.index_put((i,), s)", **SLICES | {"s": f32(5, 2)}, error="cannot write a result of shape"
    ),
    row("x.put(i, s)", **SLICES, error="needs as many elements in source as in index"),
    row("x.masked_scatter(m, s)", x=f32(3), m=boolean(3), s=f64(3), error="of one dtype"),
]

POSITIONS = [
    row("tt.searchsorted(s.sort().values, x)", s=f32(2, 5), x=f32(2, 3)),
    row("tt.searchsorted(s, x, side='right', sorter=s.argsort())", s=i64(9), x=i32(2, 3)),
    row("tt.searchsorted(s.sort().values, 0.5)", s=f32(5)),
    row("tt.bucketize(x, tt.linspace(-1, 1, 4), out_int32=True, right=True)", x=f32(2, 3)),
    row("tt.isin(x, y)", x=i64(3, 4), y=i32(6)),
    row("tt.isin(x, 2, invert=True)", x=indices(3, 4, below=3)),
    row("tt.unravel_index(i, (2, 3, 4))", i=indices(5, below=24)),
    row("tt.tril_indices(4, 3, -1)"),
    row("tt.triu_indices(3, 5, 1, dtype=tt.int32)"),
    row("x.nonzero_static(size=7)", x=boolean(2, 3)),
    row("tt.searchsorted(s, x)", s=f32(2, 5), x=f32(3, 3), error="one for each row of the values"),
    row("tt.bucketize(x, b)", x=f32(3), b=f32(2, 2), error="needs boundaries with 1 dim"),
    row("tt.unravel_index(x, (2, 2))", x=f32(3), error="needs integer indices"),
]

ROWS = [*REDUCING, *PUTTING, *POSITIONS]
