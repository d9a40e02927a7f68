from tests.support.rows import bf16, boolean, c64, f32, f64, i32, i64, row, u8

ROWS = [
    row("x + y", x=f32(2, 3), y=f32(3)),
    row("x + y", x=i64(2, 1), y=f32(3)),
    row("x * y", x=c64(2, 3), y=f64(2, 1)),
    row("x * 2.5 - 1", x=bf16(4)),
    row("x / 2", x=i32(3)),
    row("2 / x", x=f32(3, low=1)),
    row("1 - x", x=u8(3)),
    row("x ** y", x=f32(3, low=0.5), y=f32(2, 3)),
    row("-x.exp().log().tanh()", x=f32(3)),
    row("tt.where(x > 0, x, 0.5)", x=f32(2, 3)),
    row("x == y", x=i64(2, 3), y=f32(3)),
    row("z = x.clone(); z += y; z[0].mul_(y); z", x=f32(2, 3), y=f32(3)),
    row("x + y", x=f32(2, 3), y=f32(2), error="cannot broadcast (2, 3) with (2,)"),
    row("1 - x", x=boolean(3), error="cannot take Bool"),
    row("x += y; x", x=i64(3), y=f32(3), error="cannot store Float32"),
]
