from tests.support.rows import c64, f32, f64, i32, i64, row

TURNS = [
    row("x.fliplr(), x.flipud(), x.ravel()", x=f32(2, 3)),
    row("x.rot90(), x.rot90(2), x.rot90(-1, (2, 0)), x.rot90(4)", x=f32(2, 3, 4)),
    row("x.H", x=c64(2, 3)),
    row("tt.atleast_1d(x), tt.atleast_2d(x), tt.atleast_3d(x)", x=f32(3)),
    row("tt.atleast_2d(x, y)", x=f32(), y=i64(2, 3)),
    row("tt.atleast_1d([x, y])", x=f32(), y=i64(2, 3)),
    row("tt.row_stack([x, x])", x=f32(3)),
    row("x.unfold(1, 3, 2)", x=f32(2, 7, 4)),
    row("x.as_strided((3, 2), (1, 2), 1)", x=f32(2, 4)),
    row("tt.empty_strided((3, 2), (1, 4), dtype=tt.int64)", random=True),
    row("tt.empty_strided((3, 2), (1,))", error="needs a stride for each"),
    row("x.fliplr()", x=f32(3), error="needs a matrix or a batch of them"),
    row("x.unfold(0, 4, 1)", x=f32(3), error="cannot fit a window of 4 in dim 0 of (3,)"),
]

MATRICES = [
    row("x.diag_embed(1, 0, 2)", x=f32(2, 3)),
    row("x.diagflat(-1)", x=i32(2, 3)),
    row("tt.block_diag(x, y, z)", x=f32(2, 3), y=f64(4), z=i64()),
    row("tt.cartesian_prod(x, y)", x=f32(2), y=f32(3)),
    row("tt.combinations(x, 3), tt.combinations(x, with_replacement=True)", x=f32(4)),
    row("tt.vander(x, 4)", x=i32(3)),
    row("tt.block_diag(x)", x=f32(2, 2, 2), error="needs tensors with 0 or 1 or 2 dims"),
    row("tt.cartesian_prod(x, y)", x=f32(2), y=i64(3), error="of one dtype"),
]

KEYWORDS = [
    row("x.repeat(repeats=(2, 1, 2))", x=f32(2, 3)),
    row("x.split(split_size=2, dim=1)", x=f32(2, 3)),
    row("x.tensor_split(sections=2, dim=1), x.tensor_split(indices=(1,), dim=1)", x=f32(2, 3)),
    row("tt.concatenate([x, x], dim=1)", x=f32(2, 3)),
    row("tt.empty(2, 3, 4, 5, memory_format=tt.channels_last)", random=True),
    row("tt.randn_like(x, memory_format=tt.channels_last)", x=f32(2, 3, 4, 5), random=True),
    row("x.expand(tt.broadcast_shapes((4, 1, 1), (2, 3)))", x=f32(2, 3)),
    row("x.to(tt.result_type(x, 1.5)), x.to(tt.promote_types(tt.int8, tt.uint8))", x=i32(2)),
    row("tt.asarray(x, dtype=tt.float64, copy=True)", x=i32(2, 3)),
]

ROWS = [*TURNS, *MATRICES, *KEYWORDS]
