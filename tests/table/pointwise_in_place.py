from tests.support.rows import c64, f32, f64, i32, i64, row, u8

PAIRS = [
    row("x.log().fmax(y), y.fmin(x.log())", x=f32(2, 3, tracked=False), y=f32(3)),
    row("x.gcd(y), x.lcm(y)", x=i32(2, 3), y=u8(3)),
    row("x.round().heaviside(v)", x=f32(2, 3, tracked=False), v=f32(3, tracked=False)),
    row("tt.complex(x, y)", x=f32(2, 3), y=f32(3)),
    row("x.isreal(), x.resolve_conj()", x=c64(3)),
    row("x.gcd(x)", x=f32(3), error="needs an integer tensor"),
    row("tt.complex(x, y)", x=f32(3), y=f64(3), error="needs real and imag of one dtype"),
]

IN_PLACE = [
    row("x.clone().atan_().sinh_().multiply_(2).expm1_()", x=f32(2, 3)),
    row("x.clone().gt_(0)", x=f32(2, 3, tracked=False)),
    row("x.clone().heaviside_(v)", x=i64(2, 3), v=i64(3)),
    row("x.clone().polygamma_(2)", x=f32(3, low=1)),
    row("x.clone().float_power_(2)", x=f64(3)),
    row("x.clone().fill_diagonal_(7, wrap=True)", x=f32(8, 3)),
    row("x.clone().fill_diagonal_(7)", x=i64(3, 3, 3)),
    row("x.clone().apply_(abs).map_(y, max)", x=i64(2, 3), y=i64(3)),
    row("x.tan_()", x=i64(3), error="cannot store Float32 values in a tensor of Int64"),
    row("x.float_power_(2)", x=f32(3), error="needs input and result of one dtype"),
    row("x.eq_(y)", x=f32(3), y=f32(2, 3), error="cannot write a result of shape (2, 3)"),
]

DRAWS = [
    row("tt.poisson(x)", x=f32(2, 3, low=0), random=True),
    row("x.clone().cauchy_().log_normal_().geometric_(0.5)", x=f32(2, 3), random=True),
    row("x.clone().random_().random_(3, 9)", x=u8(2, 3), random=True),
    row("x.random_(300)", x=u8(3), error="cannot hold the numbers from 0 to 300 in UInt8"),
]

ROWS = [*PAIRS, *IN_PLACE, *DRAWS]
