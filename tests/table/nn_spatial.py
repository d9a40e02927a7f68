from tests.support.rows import bf16, boolean, c64, f32, f64, i32, i64, indices, row, u8
from tests.table.nn import layer


def draws(*shape):
    return f32(*shape, low=0, high=1, tracked=False)


PADDING = [
    layer("ConstantPad1d((1, 2), 3.5)", x=f32(4)),
    layer("ConstantPad3d(1, -1.0)", x=f32(2, 3, 2)),
    layer("ZeroPad2d((1, 0, -1, 2))", x=i64(2, 3, 4)),
    layer("ReflectionPad1d(2)", x=f32(2, 3)),
    layer("ReflectionPad2d((1, 2, 0, 1))", x=f32(2, 3, 4, 3)),
    layer("ReplicationPad3d(1)", x=f32(2, 1, 3, 2)),
    layer("CircularPad2d(1)", x=f32(2, 3, 4)),
    layer("ReflectionPad2d(3)", x=f32(2, 3, 4), error="can pad at most 2"),
    layer("CircularPad2d((1, 1))", x=f32(2, 3), error="(N, C, H, W) or (C, H, W)"),
]

SHUFFLES = [
    layer("PixelShuffle(2)", x=f32(3, 8, 2, 5)),
    layer("PixelUnshuffle(2)", x=f32(3, 2, 4, 6)),
    layer("ChannelShuffle(3)", x=f32(2, 6, 2, 3)),
    row("F.pixel_shuffle(x, 3)", x=u8(9, 1, 1)),
    row("F.pixel_unshuffle(x, 1)", x=boolean(2, 1, 3, 2, 2)),
    row("F.channel_shuffle(x, 2)", x=i32(3, 4, 1)),
    layer("PixelShuffle(2)", x=f32(6, 2, 2), error="channels divisible by 4"),
    layer("PixelUnshuffle(2)", x=f32(1, 4, 3), error="a height and width divisible by 2"),
    layer("ChannelShuffle(2)", x=f32(2, 4), error="(N, C, L, ...)"),
    row("nn.PixelShuffle(0)", error="upscale_factor of at least 1"),
]

PATCHES = [
    layer("Unfold((2, 3), (2, 1), 1, 2)", x=f32(2, 3, 5, 6)),
    layer("Fold((5, 6), (2, 3), (2, 1), 1, 2)", x=f32(2, 12, 9)),
    row("F.unfold(x, 2)", x=c64(3, 4, 5)),
    row("F.fold(F.unfold(x, 3, padding=1), x.shape[1:], 3, padding=1)", x=f64(4, 4, 5)),
    row("F.fold(x, 3, 2)", x=bf16(8, 4)),
    layer("Unfold(4)", x=f32(1, 3, 5), error="larger than input"),
    layer("Unfold(2)", x=i64(1, 3, 5), error="a floating, complex or Bool tensor"),
    layer("Fold(4, 2)", x=f32(1, 8, 8), error="needs 9 patches to fill (4, 4)"),
    layer("Fold(4, 2)", x=f32(1, 6, 9), error="patches of 4 elements for each channel"),
]

UNPOOL = "y, i = F.max_pool{0}d(x, {1}, return_indices=True); {2}"
POOLING = [
    layer("LPPool1d(2, 3, 2, True)", x=f32(2, 3, 8)),
    layer("LPPool2d(1.5, (2, 3))", x=f32(2, 3, 4, 7, low=0)),
    layer("LPPool3d(-np.inf, 2)", x=f32(1, 2, 4, 2, 3)),
    row("F.lp_pool1d(x * (x > 1), 2, 2)", x=f32(3, 8)),
    row("F.lp_pool2d(x, np.inf, 2), F.lp_pool3d(x, 4, 2, 1)", x=f32(2, 3, 4, 4)),
    layer("LPPool2d(2, 4)", x=f32(1, 3, 3), error="larger than input"),
    layer("MaxUnpool1d(2)", UNPOOL.format(1, 2, "layer(y, i)"), x=f32(3, 7)),
    layer("MaxUnpool2d(2)", UNPOOL.format(2, 2, "layer(y, i, x.shape)"), x=f32(2, 3, 5, 4)),
    row(UNPOOL.format(3, "3, 2, 1", "F.max_unpool3d(y, i, 3, 2, 1)"), x=f32(2, 2, 3, 5, 3)),
    row(
        "F.max_unpool1d(x, i, 2, 2, 0, (9,))", x=f32(2, 4), i=indices(2, 3, below=9), error="(2, 4)"
    ),
    row(
        "F.max_unpool2d(x, i, 2, output_size=(6, 4))",
        x=f32(1, 2, 2),
        i=indices(1, 2, 2, below=9),
        error="an output_size from (3, 3) to (5, 5)",
    ),
    layer("FractionalMaxPool2d(2, output_ratio=0.5)", x=f32(2, 3, 7, 8), random=True),
    layer("FractionalMaxPool3d(2, 2, return_indices=True)", x=f32(2, 4, 5, 4), random=True),
    row(
        "F.fractional_max_pool2d(x, (2, 3), 4, None, True, u)", x=f32(2, 3, 9, 8), u=draws(2, 3, 2)
    ),
    row(
        "F.fractional_max_pool3d(x, 2, (3, 1, 4), _random_samples=u)",
        x=f32(2, 7, 3, 8),
        u=draws(1, 2, 3),
    ),
    row("F.fractional_max_pool2d(x, 3, 4)", x=f32(1, 5, 8), error="sizes of at least (6, 6)"),
    row("nn.FractionalMaxPool2d(2)", error="either output_size or output_ratio"),
]

IMAGES = {"x": f32(2, 3, 4, 5), "grid": f32(2, 3, 4, 2)}
SAMPLING = [
    layer("UpsamplingNearest2d(scale_factor=2)", x=f32(1, 2, 3, 4)),
    layer("UpsamplingBilinear2d((5, 3))", x=f32(1, 2, 3, 4)),
    row("F.interpolate(x, (3, 9), mode='lanczos', antialias=True)", x=f32(1, 2, 8, 4)),
    row("F.interpolate(x * 31, (3, 9), mode='bicubic')", x=u8(1, 2, 8, 4)),
    row("F.grid_sample(x, grid)", **IMAGES),
    row("F.grid_sample(x, grid, 'nearest', 'border', True)", **IMAGES),
    row("F.grid_sample(x, grid, 'bicubic', 'reflection', False)", **IMAGES),
    row(
        "F.grid_sample(x, grid, 'bilinear', 'reflection', True)",
        x=f32(2, 1, 3, 4, 3),
        grid=f32(2, 1, 3, 4, 3),
    ),
    row("F.grid_sample(x, grid)", x=f32(2, 3, 4, 5), grid=f32(2, 2, 4, 5), error="(2, H, W, 2)"),
    row("F.grid_sample(x, grid)", x=f32(1, 1, 2, 2), grid=f64(1, 1, 1, 2), error="of one dtype"),
    row("F.affine_grid(m, x.shape, True)", m=f32(2, 2, 3), x=u8(2, 1, 4, 5)),
    row("F.affine_grid(m, [1, 1, 2, 1, 3], False)", m=f64(1, 3, 4)),
    row("F.affine_grid(m, (2, 1, 4, 5))", m=f32(2, 3, 3), error="theta of shape (2, 2, 3)"),
]

ROWS = [*PADDING, *SHUFFLES, *PATCHES, *POOLING, *SAMPLING]
