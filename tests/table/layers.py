from tests.support.rows import f32, f64, indices, row

ROWS = [
    row("layer(x)", layer="nn.Linear(3, 4)", x=f32(2, 3)),
    row("layer(x)", layer="nn.Conv2d(4, 6, (3, 2), 2, 1, groups=2)", x=f32(2, 4, 7, 6)),
    row("layer(x)", layer="nn.Conv2d(1, 2, 3, padding='same')", x=f32(1, 5, 6)),
    row("F.max_pool2d(x, 3, 2, 1, ceil_mode=True)", x=f32(2, 3, 8, 7)),
    row("F.cross_entropy(x, y)", x=f32(5, 3), y=indices(5, below=3)),
    row(
        "layer(x)",
        layer="nn.Sequential(nn.MaxPool2d(2), nn.ReLU(), nn.Flatten(), nn.Linear(12, 2))",
        x=f32(2, 3, 4, 4),
    ),
    row("layer(x)", layer="nn.Linear(3, 4)", x=f32(2, 5), error="needs in_features=5"),
    row("layer(x)", layer="nn.Linear(3, 4)", x=f64(2, 3), error="Float64 and Float32"),
]
