from tests.support.rows import bf16, boolean, c64, f16, f32, f64, i32, i64, indices, row, u8


def layer(constructor, call="layer(x)", **keywords):
    return row(call, layer=f"nn.{constructor}", **keywords)


def chances(*shape):
    return f32(*shape, low=0.05, high=0.95)


def fixed(*shape):
    return f32(*shape, low=0.5, tracked=False)


DENSE = [
    layer("Linear(3, 4)", x=f32(2, 3)),
    layer("Linear(3, 4, bias=False, dtype=tt.float64)", x=f64(2, 5, 3)),
    layer("Linear(3, 4, dtype=tt.complex64)", x=c64(3)),
    layer("Linear(3, 4)", x=f32(0, 3)),
    layer("Linear(3, 4)", x=f32(2, 5), error="needs in_features=5"),
    layer("Linear(3, 4)", x=f64(2, 3), error="Float64 and Float32"),
    row("nn.Linear(3, 4, dtype=tt.int64)", error="needs a floating or complex dtype"),
    row("F.linear(x, w, b)", x=bf16(2, 3), w=bf16(4, 3), b=bf16(4)),
    row("F.linear(x, w, b)", x=f32(2, 3), w=f32(4, 3), b=f32(3), error="a bias of shape (4,)"),
    layer("Bilinear(2, 3, 4)", "layer(x, y)", x=f32(5, 2), y=f32(5, 3)),
    layer("Bilinear(2, 3, 4)", "layer(x, y)", x=f32(5, 2), y=f32(4, 3), error="(5, 2) and (4, 3)"),
    row("F.bilinear(x, y, w)", x=f32(2), y=f32(3), w=f32(4, 2, 3)),
    row("F.grouped_mm(x, w)", x=f32(2, 4, 4), w=f32(2, 4, 8)),
    *(
        row("F.grouped_mm(x, w, offs=tt.tensor([4, 8], dtype=tt.int32))", x=f32(*x), w=f32(*w))
        for x, w in [((8, 4), (2, 4, 4)), ((2, 4, 4), (4, 8)), ((4, 8), (8, 4))]
    ),
    row("F.grouped_mm(x, w)", x=f32(8, 4), w=f32(2, 4, 4), error="needs offs"),
    layer("Identity()", x=i32(2, 3)),
    layer("Flatten()", x=f32(2, 3, 4)),
    layer("Unflatten(1, (2, -1))", x=f32(2, 6)),
    layer("Unflatten(1, (4, 2))", x=f32(2, 6), error="Unflatten"),
    layer("Embedding(5, 3)", x=indices(2, 4, below=5)),
    layer("Embedding(3, 2, -1, 1.0, scale_grad_by_freq=True)", x=indices(9, below=3)),
    layer("Embedding(5, 3)", x=f32(2), error="needs Int64 or Int32 indices"),
    row("F.embedding(x, w, 0)", x=i32(6, low=0, high=3), w=f32(3, 2)),
    row("F.embedding(x, w, 3)", x=indices(6, below=3), w=f32(3, 2), error="among its 3 rows"),
    row("F.one_hot(x, 5)", x=indices(2, 3, below=4)),
    row("F.one_hot(x)", x=indices(6, below=4), data_dependent=True),
    row("F.one_hot(x, 5)", x=f32(2), error="needs Int64 class labels"),
    layer(
        "Sequential(nn.MaxPool2d(2), nn.ReLU(), nn.Flatten(), nn.Linear(12, 2))", x=f32(2, 3, 4, 4)
    ),
]

ACTIVATIONS = [
    *(
        layer(constructor, x=f32(4, 6, low=-8, high=8))
        for constructor in (
            *("ReLU()", "ReLU6()", "Hardtanh(-2.0, 3.0)", "LeakyReLU(0.2)", "ELU(0.5)", "GELU()"),
            *("GELU('tanh')", "SiLU()", "Softplus(2.0, 5.0)", "Hardswish()", "Hardsigmoid()"),
            *("LogSigmoid()", "Sigmoid()", "Tanh()", "Softmax(1)", "LogSoftmax(0)"),
        )
    ),
    *(
        row(f"F.{name}(x)", x=f16(4, 6, low=-8, high=8))
        for name in ("relu6", "hardtanh", "leaky_relu", "elu", "gelu", "silu", "softplus")
    ),
    *(
        row(f"y = x * 2; F.{name}(y, inplace=True); y * y", x=f32(4, 6))
        for name in ("relu", "relu6", "hardtanh", "leaky_relu", "elu", "silu", "hardswish")
    ),
    row("F.hardsigmoid(x) + F.logsigmoid(x) + F.elu(x)", x=f32(9, low=-200, high=200)),
    layer("Sigmoid()", x=i64(3)),
    layer("GELU()", x=i64(3), error="GELU needs a floating tensor"),
    layer("ReLU6()", x=boolean(3), error="needs a floating or integer tensor"),
    layer("Softmax(2)", x=f32(2, 3), error="needs a dim from -2 to 1"),
    layer("Dropout(0.3)", x=f16(4, 6), random=True),
    layer("Dropout2d(0.3)", x=f32(2, 3, 4, 6), random=True),
    row("F.dropout(x, 1.0)", x=f32(3)),
    row("F.dropout(x, 0.5, training=False)", x=f32(3)),
    row("F.dropout2d(x)", x=f32(3, 2), error="3 or 4 dims"),
]

CONVOLUTION = [
    layer("Conv1d(2, 4, 3, dilation=2)", x=f32(2, 2, 9)),
    layer("Conv2d(4, 6, (3, 2), 2, 1, groups=2)", x=f32(2, 4, 7, 6)),
    layer("Conv2d(1, 2, 3, padding='same')", x=f32(1, 5, 6)),
    layer("Conv2d(1, 2, (4, 3), padding='same', padding_mode='reflect')", x=f32(2, 1, 5, 6)),
    layer("Conv2d(1, 2, 3, 2, (1, 2), padding_mode='circular')", x=f32(2, 1, 5, 6)),
    layer("Conv3d(2, 2, 2, padding=1, padding_mode='replicate')", x=f32(1, 2, 3, 4, 3)),
    layer("ConvTranspose1d(2, 4, 3, 2, 1, 1)", x=f32(2, 5)),
    layer("ConvTranspose2d(4, 2, (3, 2), 2, groups=2, dilation=2)", x=f32(2, 4, 3, 4)),
    layer("ConvTranspose2d(2, 2, 3, 2, 1)", "layer(x, (6, 7))", x=f32(1, 2, 3, 4)),
    layer("ConvTranspose3d(2, 1, 2, 2)", x=f32(1, 2, 2, 3, 2)),
    row("F.conv1d(x, w, stride=2)", x=c64(2, 3, 7), w=c64(4, 3, 2)),
    row("F.conv2d(x, w, b, padding='valid')", x=f64(2, 3, 4, 5), w=f64(4, 3, 2, 2), b=f64(4)),
    row("F.conv3d(x, w)", x=f32(1, 3, 3, 3), w=f32(2, 1, 2, 2, 2)),
    row("F.conv_transpose1d(x, w, None, 1, 0, 1, 1, 2)", x=f32(2, 3, 4), w=f32(3, 2, 2)),
    row("F.conv_transpose2d(x, w, stride=(1, 2))", x=f32(2, 3, 4, 2), w=f32(3, 2, 2, 3)),
    row("F.conv_transpose3d(x, w)", x=f32(1, 2, 2, 2), w=f32(1, 2, 2, 1, 2)),
    layer("Conv2d(3, 2, 3)", x=f32(2, 8, 8, 3), error="move its channels"),
    layer("Conv2d(3, 2, 5)", x=f32(2, 3, 4, 8), error="larger than input (2, 3, 4, 8)"),
    layer("Conv2d(3, 2, 3)", x=f32(8, 8), error="(N, C, H, W) or (C, H, W)"),
    layer("Conv2d(3, 2, 3)", x=u8(3, 8, 8), error="UInt8 and Float32"),
    layer("Conv1d(1, 1, 3, 1, 4, padding_mode='reflect')", x=f32(1, 4), error="at most 3"),
    layer("ConvTranspose1d(1, 1, 3, 2)", "layer(x, (9,))", x=f32(1, 3), error="(7,) to (8,)"),
    row("nn.Conv2d(3, 4, 3, groups=2)", error="divide into 2 groups"),
    row("nn.Conv2d(3, 4, 3, 2, 'same')", error="needs stride 1"),
    row("nn.ConvTranspose2d(3, 4, 3, output_padding=1)", error="output_padding below"),
]

POOLING = [
    layer("MaxPool1d(2, return_indices=True)", x=f32(3, 7)),
    layer("MaxPool2d(3, 2, 1)", x=f32(2, 3, 8, 7)),
    layer("MaxPool3d(2, 1, dilation=(1, 2, 1))", x=f32(1, 2, 3, 4, 3)),
    layer("AvgPool1d(3, 2, 1, True, False)", x=f32(2, 3, 8)),
    layer("AvgPool2d(3, 2, 1, ceil_mode=True)", x=f32(2, 3, 8, 7)),
    layer("AvgPool3d(2, divisor_override=3)", x=f32(2, 4, 4, 5)),
    layer("AdaptiveMaxPool1d(3)", x=f32(2, 3, 7)),
    layer("AdaptiveMaxPool2d((3, None), True)", x=f32(2, 3, 7, 4)),
    layer("AdaptiveMaxPool3d(2)", x=f32(2, 3, 5, 3)),
    layer("AdaptiveAvgPool1d(9)", x=f32(2, 3, 7)),
    layer("AdaptiveAvgPool2d(1)", x=f32(2, 3, 7, 4)),
    layer("AdaptiveAvgPool3d((2, None, 3))", x=f32(1, 2, 3, 5, 7)),
    row("F.max_pool1d(x, 2)", x=f32(2, 3, 5)),
    row("F.max_pool2d(x, 3, 2, 1, ceil_mode=True)", x=f32(2, 3, 8, 7)),
    row("F.max_pool3d(x, 2, return_indices=True)", x=f32(1, 2, 4, 4, 4)),
    row("F.avg_pool1d(x, 2)", x=i64(2, 5)),
    row("F.avg_pool2d(x, (2, 3))", x=bf16(1, 2, 4, 7)),
    row("F.avg_pool3d(x, 2, padding=1, count_include_pad=False)", x=f32(1, 3, 3, 3)),
    *(
        row(f"F.adaptive_{kind}_pool{rank}d(x, 2)", x=f32(2, *(5, 3, 4)[:rank]))
        for kind in ("avg", "max")
        for rank in (1, 2, 3)
    ),
    layer("MaxPool2d(4)", x=f32(1, 3, 3), error="larger than input"),
    layer("AdaptiveAvgPool2d(1)", x=f32(3, 3), error="(N, C, H, W) or (C, H, W)"),
    row("nn.AvgPool2d(2, padding=2)", error="at most half"),
]

RESIZING = [
    layer("Upsample(scale_factor=2)", x=f32(1, 2, 3, 4)),
    layer("Upsample((5, 3), mode='bilinear', align_corners=True)", x=f32(1, 2, 3, 4)),
    row("F.interpolate(x, scale_factor=1.7)", x=u8(1, 2, 5, 4)),
    row("F.interpolate(x, scale_factor=(0.5, 1.5), mode='bilinear')", x=f32(1, 2, 5, 4)),
    row("F.interpolate(x, (3, 9), mode='bicubic', antialias=True)", x=f32(1, 2, 8, 4)),
    row("F.interpolate(x, 3, mode='area')", x=f32(1, 2, 8)),
    row("F.interpolate(x, 3, mode='bilinear')", x=f32(2, 8, 8), error="4 dims"),
    row("F.interpolate(x)", x=f32(2, 8, 8), error="either size or scale_factor"),
    row("F.pad(x, (1, -1, 0, 2), value=3)", x=f32(2, 3, 4)),
    *(
        row(f"F.pad(x, (2, -1, 1, 2), '{mode}')", x=f32(2, 3, 4))
        for mode in ("reflect", "replicate", "circular")
    ),
    row("F.pad(x, (1, 1, 1))", x=f32(2, 3), error="two pads for each"),
    row("F.pad(x, (-2, -2))", x=f32(2, 3), error="cannot cut"),
]

NORMALIZATION = [
    layer("BatchNorm1d(3)", x=f32(4, 3)),
    layer("BatchNorm2d(3, affine=False)", x=f32(2, 3, 2, 4)),
    layer("BatchNorm3d(2)", "layer(x); layer.eval(); layer(x)", x=f32(2, 2, 2, 3, 2)),
    layer("BatchNorm2d(3)", x=f32(2, 4, 2, 2), error="needs num_features=4"),
    layer("BatchNorm2d(3)", x=f32(2, 3), error="needs input with 4 dims"),
    layer("BatchNorm1d(3)", x=f64(2, 3), error="Float64 and Float32"),
    row("F.batch_norm(x, m, v, w)", x=f32(2, 3, 2), m=fixed(3), v=fixed(3), w=f32(3)),
    row("F.batch_norm(x, None, None, training=True)", x=f32(1, 3), error="more than one value"),
    layer("LayerNorm(4)", x=f32(2, 3, 4)),
    layer("LayerNorm((3, 4), bias=False)", x=f32(2, 3, 4)),
    layer("LayerNorm(3)", x=f32(2, 3, 4), error="does not end with that"),
    row("F.layer_norm(x, (4,), w, b)", x=f16(2, 4), w=f16(4), b=f16(4)),
    layer("RMSNorm(4)", x=f32(2, 3, 4)),
    row("F.rms_norm(x, (3, 4), w)", x=f64(2, 3, 4), w=f64(3, 4)),
    layer("GroupNorm(2, 4)", x=f32(2, 4, 3)),
    layer("GroupNorm(2, 4)", x=f32(2, 6, 3), error="needs num_channels=6"),
    row("F.group_norm(x, 4)", x=f32(2, 6, 3), error="divide into 4 groups"),
    row("F.normalize(x)", x=f32(2, 3)),
    row("F.cosine_similarity(x, y, -1)", x=f32(2, 1, 3), y=f32(4, 3)),
    row("F.cosine_similarity(x, y)", x=f32(2, 3), y=f32(2, 4), error="cannot broadcast"),
]

RECURRENT = [
    layer("LSTMCell(3, 4)", "layer(x, layer(x))", x=f32(2, 3)),
    layer("LSTMCell(3, 4, bias=False)", x=f32(3)),
    layer("GRUCell(3, 4)", "layer(x, h)", x=f32(2, 3), h=f32(2, 4)),
    layer("GRU(3, 4, 2, batch_first=True, bidirectional=True)", x=f32(2, 5, 3)),
    layer("LSTM(3, 4)", "layer(x, (h, c))", x=f32(5, 3), h=f32(1, 4), c=f32(1, 4)),
    layer("LSTM(3, 4, 2, bidirectional=True, proj_size=2)", x=f32(5, 2, 3)),
    layer("LSTMCell(3, 4)", x=f32(2, 5), error="needs input_size=5"),
    layer("GRUCell(3, 4)", "layer(x, h)", x=f32(2, 3), h=f32(1, 4), error="of shape (2, 4)"),
    layer("GRU(3, 4, 2)", "layer(x, h)", x=f32(5, 6, 3), h=f32(6, 2, 4), error="shape (2, 6, 4)"),
    row("nn.LSTM(3, 4, proj_size=4)", error="proj_size from 0 to 3"),
]

ATTEND = "F.scaled_dot_product_attention"
ENCODER = "TransformerEncoderLayer(4, 2, 8, 0.0"
DECODER = "TransformerDecoderLayer(4, 2, 8, 0.0"
ATTENTION = [
    row(f"{ATTEND}(q, k, k, is_causal=True)", q=f32(2, 2, 3, 4), k=f32(2, 2, 5, 4)),
    row(f"{ATTEND}(q, k, v, m)", q=f32(3, 4), k=f32(5, 4), v=f32(5, 2), m=boolean(3, 5)),
    row(f"{ATTEND}(q, k, k, m, scale=0.3)", q=f32(2, 1, 2, 3, 4), k=f32(3, 1, 5, 4), m=f32(3, 5)),
    row(f"{ATTEND}(q, k, k, enable_gqa=True)", q=f32(1, 4, 3, 2), k=f32(1, 2, 5, 2)),
    row(f"{ATTEND}(q, q, q, dropout_p=0.5)", q=f32(2, 3, 4), random=True),
    row(f"{ATTEND}(q, k, k)", q=f32(3, 4), k=f32(5, 3), error="of one width"),
    row(f"{ATTEND}(q, q, q, m)", q=f32(3, 4), m=boolean(3, 4), error="to broadcast to (3, 3)"),
    row(f"{ATTEND}(q, q, q, m)", q=f32(3, 4), m=i64(3, 3), error="of Bool or Float32"),
    layer("MultiheadAttention(4, 2)", "layer(x, x, x)", x=f32(3, 2, 4)),
    layer("MultiheadAttention(4, 2)", "layer(x, y, y, None, False)[0]", x=f32(3, 4), y=f32(5, 4)),
    layer(
        "MultiheadAttention(4, 2, 0.0, True, True, True, 3, 3, True)",
        "layer(x, y, y, p, attn_mask=m, average_attn_weights=False)",
        x=f32(2, 3, 4),
        y=f32(2, 5, 3),
        p=boolean(2, 5),
        m=boolean(4, 3, 5),
    ),
    layer(
        "MultiheadAttention(4, 2)",
        "layer(x, y, y)",
        x=f32(2, 3, 4),
        y=f32(2, 5, 4),
        error="unless batch_first=True",
    ),
    row("nn.MultiheadAttention(5, 2)", error="embed_dim to divide by num_heads"),
    layer(f"{ENCODER}, 'gelu', norm_first=True)", "layer(x, m)", x=f32(3, 2, 4), m=f32(3, 3)),
    layer(f"{ENCODER})", x=f32(3, 2, 5), error="needs d_model=5"),
    layer(f"{ENCODER})", "layer(x, None, p)", x=f32(3, 2, 4), p=boolean(3, 2), error="(2, 3)"),
    layer(f"{DECODER}, batch_first=True)", "layer(x, y)", x=f32(2, 3, 4), y=f32(2, 5, 4)),
    layer(f"TransformerEncoder(nn.{ENCODER}, batch_first=True), 2)", x=f32(2, 3, 4)),
    layer(f"TransformerEncoder(nn.{ENCODER}), 2)", x=f32(3, 2, 5), error="needs d_model=5"),
    layer(
        f"TransformerDecoder(nn.{DECODER}), 2, nn.LayerNorm(4))",
        "layer(x, y, x.new_ones(3, 3).triu(1).bool())",
        x=f32(3, 2, 4),
        y=f32(5, 2, 4),
    ),
    layer(
        "Transformer(4, 2, 1, 1, 8, 0.0)",
        "layer(x, y, None, layer.generate_square_subsequent_mask(5, x.device))",
        x=f32(3, 2, 4),
        y=f32(5, 2, 4),
    ),
]

LABELS = {"x": f32(8, 3), "y": indices(8, below=3)}
LOSSES = [
    row("F.cross_entropy(x, y)", **LABELS),
    row("F.cross_entropy(x, y, ignore_index=1)", **LABELS),
    row("F.cross_entropy(x, y, w, ignore_index=1, label_smoothing=0.2)", **LABELS, w=fixed(3)),
    row("F.cross_entropy(x, y, reduction='none')", x=f16(2, 3, 4), y=indices(2, 4, below=3)),
    row("F.cross_entropy(x, y, ignore_index=0)", x=f32(2, 3), y=indices(2, below=1)),
    row("F.cross_entropy(x, y, w, label_smoothing=0.1)", x=f32(2, 3), y=chances(2, 3), w=fixed(3)),
    row("F.cross_entropy(x, y)", x=f32(2, 4, 3), y=indices(2, 4, below=3), error="movedim(-1, 1)"),
    row("F.cross_entropy(x, y)", x=f32(2, 3), y=f32(2), error="needs Int64 class labels"),
    row("F.nll_loss(x, y, w, reduction='sum')", **LABELS, w=fixed(3)),
    layer("CrossEntropyLoss(reduction='none')", "layer(x, y)", **LABELS),
    layer("NLLLoss(ignore_index=0)", "layer(x, y)", **LABELS),
    *(
        layer(constructor, "layer(x, y)", x=chances(4, 3), y=chances(4, 3))
        for constructor in (
            *("MSELoss()", "L1Loss(reduction='sum')", "HuberLoss('none', 0.3)", "BCELoss()"),
            *("SmoothL1Loss(beta=0.3)", "BCEWithLogitsLoss()", "KLDivLoss(reduction='batchmean')"),
        )
    ),
    *(
        row(f"F.{name}(x, y, weight=w)", x=chances(4, 3), y=chances(4, 3), w=fixed(4, 3))
        for name in ("mse_loss", "l1_loss", "huber_loss", "binary_cross_entropy")
    ),
    row("F.mse_loss(x.detach(), y)", x=f32(4), y=boolean(4)),
    row("F.l1_loss(x, y)", x=f32(4), y=boolean(4), error="needs a numeric target"),
    row("F.smooth_l1_loss(x, y, beta=0.0)", x=f32(4), y=f32(4)),
    row("F.kl_div(x, y, reduction='none', log_target=True)", x=f32(4), y=f32(4)),
    row(
        "F.binary_cross_entropy_with_logits(x, y, pos_weight=w)",
        x=f32(4, 3),
        y=chances(4, 3),
        w=fixed(3),
    ),
    row("F.mse_loss(x, y)", x=f32(4, 1), y=f32(4), error="(4, 1) and (4,); squeeze"),
    row("F.mse_loss(x, y)", x=f32(4), y=f64(4), error="convert target with .to(tt.float32)"),
    layer("BCEWithLogitsLoss()", "layer(x, y)", x=f32(4), y=i64(4), error="a floating target"),
]

ROWS = [
    *DENSE,
    *ACTIVATIONS,
    *CONVOLUTION,
    *POOLING,
    *RESIZING,
    *NORMALIZATION,
    *RECURRENT,
    *ATTENTION,
    *LOSSES,
]
