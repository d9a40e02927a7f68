from tests.support.rows import boolean, f32, i64, indices, row

ROWS = [
    row("x.view(-1, 4)", x=f32(2, 3, 4)),
    row("x.permute(2, 0, 1).flatten(1)", x=f32(2, 3, 4)),
    row("x[:, 1:, None, 0]", x=f32(2, 3, 4)),
    row("x[i]", x=f32(3, 4), i=indices(5, below=3)),
    row("x[m]", x=f32(3, 4), m=boolean(3), data_dependent=True),
    row("tt.cat([x, y], 1)", x=f32(2, 3), y=f32(2, 4)),
    row("tt.stack((x, x))", x=f32(2, 3)),
    row("x.sum(1, keepdim=True)", x=f32(2, 3)),
    row("x.softmax(-1) @ x.t()", x=f32(2, 3)),
    row("x.view(5, -1)", x=f32(2, 3), error="do not divide by 5"),
    row("x.mean()", x=i64(3), error="mean needs a floating or complex tensor, got Int64"),
]
