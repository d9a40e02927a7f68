from tests.support.rows import boolean, c64, f16, f32, i8, row

CASTS = "bool byte char short int long half bfloat16 float double cfloat cdouble"

ROWS = [
    row("x.immutable() * 2", x=f32(2, 3), reference="x.clone() * 2"),
    row("x.T.immutable()", x=f32(2, 3), reference="x.T.clone()"),
    *(row(f"x.{name}()", x=f32(2, 3, low=0, high=9)) for name in CASTS.split()),
    row("x.to(tt.float64)", x=f32(3)),
    row("x.to(y)", x=i8(3), y=c64(2)),
    row("x.to('cpu', tt.half, copy=True)", x=f32(3)),
    row("x.to(device='cpu', dtype=tt.int8, non_blocking=True)", x=boolean(3)),
    row("x.type(tt.float64) + x.type_as(y)", x=f32(3), y=f16(1)),
    row("x.clone().cpu().to(x.device) * x.detach() * x.data", x=f32(3)),
    row("x.contiguous(memory_format=tt.channels_last).contiguous()", x=f32(2, 3, 2, 2)),
    row("x.item()", x=f32(2), error="needs a tensor of one element, got (2,)"),
]
