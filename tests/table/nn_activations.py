from tests.support.rows import bf16, boolean, c64, f16, f32, f64, i32, i64, row
from tests.table.nn import layer

ELEMENTWISE = [
    *(
        layer(constructor, x=f32(4, 6, low=-4, high=4))
        for constructor in (
            *("SELU()", "CELU(0.5)", "Mish()", "Threshold(0.5, -3.0)", "Hardshrink(1.0)"),
            *("Softshrink(1.0)", "Softsign()", "Tanhshrink()", "PReLU()", "RReLU(0.25, 0.25)"),
        )
    ),
    row("F.selu(x) + F.celu(x) + F.mish(x)", x=f64(9, low=-900, high=900)),
    row("F.mish(x, inplace=False)", x=f16(4, 6, low=-8, high=8)),
    row("F.rrelu(x, 0.1, 0.5)", x=f32(4, 6)),
    row("F.rrelu(x, training=True)", x=bf16(4, 6), random=True),
    row("F.threshold(x, -2.5, 7)", x=i32(12)),
    row("F.softsign(x), F.tanhshrink(x)", x=i64(5)),
    row("F.softsign(x)", x=c64(5)),
    row("x.hardshrink(1.0), tt.selu(x)", x=f32(5)),
    row(
        "F.hardtanh_(F.leaky_relu_(F.elu_(F.threshold_(x * 2, -3.0, -1.0) + 0) + 0, 0.5) + 0)",
        x=f32(12),
    ),
    row("F.relu_(F.rrelu_(F.celu_(F.selu_(x * 2) + 0, 2.0) + 0) + 0.2)", x=f32(12)),
    row("y = x * 2; F.selu_(y); y + (x + 1).addmv_(x.outer(x), x.detach())", x=f32(3)),
    row("y = x * 2; F.mish(y, inplace=True); y * y", x=f32(6)),
    layer("PReLU(3, 0.1)", x=f32(2, 3, 2, 2)),
    row("F.prelu(x, w)", x=f64(), w=f64(1)),
    layer("PReLU(3)", x=f32(2, 4, 3), error="needs num_parameters=4; or move"),
    layer("PReLU()", x=f64(2), error="Float64 and Float32"),
    layer("Mish()", x=i64(3), error="Mish needs a floating tensor"),
    layer("Softsign()", x=boolean(3), error="needs a tensor of numbers"),
    layer("GLU()", x=f32(3, 4)),
    row("F.glu(x, 1)", x=f16(3, 4, 2, 2)),
    layer("GLU(0)", x=f32(3, 4), error="an even size to halve at dim 0"),
]

SOFTMAX = [
    layer("Softmax()", x=f32(2, 3)),
    layer("LogSoftmax()", x=f32(2, 3, 4)),
    layer("Softmin(-1)", x=f32(2, 3)),
    layer("Softmax2d()", x=f32(2, 3, 2, 2)),
    layer("Softmax2d()", x=f32(2, 3), error="3 or 4 dims"),
    row("F.softmax(x, dtype=tt.float64)", x=f32(2, 3, 2, 2)),
    row("F.softmin(x, 0), F.log_softmax(x, 1)", x=f32(2, 3)),
    row("F.gumbel_softmax(x, 0.5, True)", x=f16(2, 3), random=True),
    row("F.gumbel_softmax(x, dim=2)", x=f32(2, 3), error="needs a dim from -2 to 1"),
]

DROPOUT = [
    layer("Dropout1d(0.3)", x=f32(3, 4), random=True),
    layer("Dropout3d(0.3)", x=f32(2, 3, 2, 2, 2), random=True),
    layer("AlphaDropout(0.3)", x=f16(4, 6), random=True),
    layer("FeatureAlphaDropout(0.3)", x=f32(2, 3, 4), random=True),
    row("F.alpha_dropout(x), F.feature_alpha_dropout(x)", x=f32(3)),
    row("F.alpha_dropout(x, 1.0, True)", x=f32(3)),
    row("F.dropout1d(x)", x=f32(3), error="2 or 3 dims"),
    row("F.dropout3d(x)", x=f32(3, 2, 2), error="4 or 5 dims"),
    row("F.feature_alpha_dropout(x, training=True)", x=f32(3), error="(N, C, ...)"),
]

ROWS = [*ELEMENTWISE, *SOFTMAX, *DROPOUT]
