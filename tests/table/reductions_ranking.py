from tests.support.rows import boolean, c64, f16, f32, f64, i32, i64, indices, row, u8

RANKS = [
    row("x.kthvalue(2)", x=f32(2, 5)),
    row("x.msort()", x=f32(4, 3)),
    row("x.max(other=y)", x=f32(2, 3), y=f32(3)),
    row("x.quantile(0.3)", x=f32(2, 5)),
    row("x.quantile(q, 1, keepdim=True)", x=f64(2, 5), q=f64(3, low=0, high=1)),
    row("x.log().nanquantile(0.4, 1, interpolation='nearest')", x=f32(2, 9, tracked=False)),
    row(
        "x.unique_consecutive(return_inverse=True, return_counts=True)",
        x=indices(3, 4, below=2),
        data_dependent=True,
    ),
    row("x.unique_consecutive(dim=0)", x=boolean(9, 2), data_dependent=True),
    row("x.kthvalue(4)", x=f32(2, 3), error="needs k from 1 to 3"),
    row("x.quantile(0.5)", x=i64(3), error="needs Float32 or Float64"),
]

SCANS = [
    row("x.cummax(1)", x=f32(2, 5)),
    row("x.cummin(0)", x=u8(9, 2)),
    row("x.logcumsumexp(1)", x=f32(2, 5)),
    row("x.logcumsumexp(0)", x=c64(3)),
    row("x.clone().cumsum_(0)", x=f32(3, 2)),
    row("x.diff(n=2, dim=1, prepend=p)", x=f32(2, 5), p=f32(2, 1)),
    row("x.diff()", x=boolean(5)),
    row("tt.trapezoid(y, dx=0.5, dim=0)", y=i32(4, 3)),
    row("tt.trapezoid(y, x)", y=f32(2, 4), x=f32(4)),
    row("tt.cumulative_trapezoid(y, x)", y=f16(2, 4), x=f16(2, 4)),
    row("x.sum_to_size(1, 3)", x=f32(4, 2, 3)),
    row("x.logcumsumexp(0)", x=i64(3), error="needs a floating or complex tensor"),
    row("tt.trapezoid(y, x)", y=f32(2, 4), x=f32(3), error="needs a coordinate for each sample"),
    row("x.sum_to_size(2)", x=f32(2, 3), error="needs a size that broadcasts to (2, 3)"),
]

STATISTICS = [
    row("x.histc(4, -1, 1)", x=f32(3, 4, tracked=False)),
    row(
        "x.histogram(3, weight=w, density=True)",
        x=f32(9, tracked=False),
        w=f32(9, low=0, tracked=False),
    ),
    row("tt.histogramdd(x, (2, 3))", x=f64(9, 2, tracked=False)),
    row("x.cov()", x=f32(2, 5)),
    row("x.cov(correction=0, fweights=f, aweights=a)", x=f32(5), f=i64(5, low=1), a=f32(5, low=0)),
    row("x.corrcoef()", x=f64(2, 5, tracked=False)),
    row("tt.cdist(x, y)", x=f32(2, 3, 4), y=f32(5, 4)),
    row("tt.cdist(x, y)", x=f64(2, 4), y=f64(30, 4)),
    row("tt.cdist(x, y, p=1)", x=f32(3, 4), y=f32(5, 4)),
    row("tt.cdist(x, y, p=float('inf'))", x=f32(3, 4), y=f32(5, 4)),
    row("x.renorm(2, 0, 2.0)", x=f32(4, 3)),
    row("tt.cdist(x, y)", x=f32(3, 4), y=f32(3, 5), error="needs rows of one length"),
    row("x.cov()", x=f32(2, 2, 2), error="needs input with 0 or 1 or 2 dims"),
    row("x.histc(0)", x=f32(2), error="needs bins of at least 1"),
]

ROWS = [*RANKS, *SCANS, *STATISTICS]
