from tests.support.rows import boolean, f16, f32, f64, i32, i64, indices, row
from tests.table.nn import chances, fixed, layer

PAIR = {"x": f32(4, 3), "y": f32(4, 3)}
COUNTS = {"x": chances(4, 3), "y": i64(4, 3, low=0)}
LIKELIHOODS = [
    layer("PoissonNLLLoss(full=True)", "layer(x, y.abs())", **PAIR),
    row("F.poisson_nll_loss(x, y, False, reduction='none')", **COUNTS),
    row("F.poisson_nll_loss(x, y)", x=f32(4, 1), y=f32(4), error="(4, 1) and (4,)"),
    layer("GaussianNLLLoss(full=True, eps=0.5)", "layer(x, y, v)", **PAIR, v=chances(4, 3)),
    row("F.gaussian_nll_loss(x, y, v, reduction='none')", **PAIR, v=chances(4)),
    row("F.gaussian_nll_loss(x, y, 0.5)", x=f32(4, 3), y=f32(4, 1)),
    row("F.gaussian_nll_loss(x, y, v)", **PAIR, v=chances(3), error="needs a var like input"),
]

SIGNS = "(s * 2 - 1)"
TRIPLET = {"a": f32(4, 3), "p": f32(4, 3), "n": f32(4, 3)}
MARGINS = [
    layer("SoftMarginLoss()", f"layer(x, {SIGNS}.float())", x=f32(4, 3), s=boolean(4, 3)),
    layer(
        "HingeEmbeddingLoss(0.5, reduction='none')", f"layer(x, {SIGNS})", x=f32(9), s=boolean(9)
    ),
    layer("MarginRankingLoss(0.5)", f"layer(x, y, {SIGNS})", **PAIR, s=boolean(4, 1)),
    row("F.margin_ranking_loss(x, y, s)", x=f32(4, 1), y=f32(4, 1), s=f32(4), error="of one rank"),
    layer("CosineEmbeddingLoss(reduction='none')", f"layer(x, y, {SIGNS})", **PAIR, s=boolean(4)),
    row("F.cosine_embedding_loss(x, y, s)", **PAIR, s=f32(3), error="cannot broadcast"),
    layer("TripletMarginLoss(2.0, 1.0, swap=True, reduction='none')", "layer(a, p, n)", **TRIPLET),
    layer("TripletMarginWithDistanceLoss(reduction='none')", "layer(a, p, n)", **TRIPLET),
    row("F.triplet_margin_with_distance_loss(a, p, n, distance_function=tt.mul)", **TRIPLET),
    row("F.triplet_margin_loss(a, a, n)", a=f32(4, 3), n=f64(4, 3), error="of one dtype"),
    layer("MultiMarginLoss(reduction='none')", "layer(x, y)", x=f32(4, 3), y=indices(4, below=3)),
    row("F.multi_margin_loss(x, y, 2, 0.5, w)", x=f32(4, 3), y=indices(4, below=3), w=fixed(3)),
    row("F.multi_margin_loss(x, y)", x=f32(4, 3), y=indices(3, below=3), error="of shape (4,)"),
    layer(
        "MultiLabelMarginLoss(reduction='none')",
        "layer(x, y - 1)",
        x=f32(6, 4),
        y=indices(6, 4, below=5),
    ),
    row("F.multilabel_margin_loss(x, y)", **PAIR, error="needs Int64 class labels"),
    layer("MultiLabelSoftMarginLoss(reduction='none')", "layer(x, y)", **PAIR),
    row(
        "F.multilabel_soft_margin_loss(x, y, w)", x=f16(4, 3), y=i64(4, 3, low=0, high=2), w=f16(3)
    ),
]

FRAMES = {"x": f32(5, 2, 4), "y": indices(2, 3, below=3)}
ALIGNMENTS = [
    layer("CTCLoss(3)", "layer(x.log_softmax(2), y, [5, 4], [3, 1])", **FRAMES),
    row("F.ctc_loss(x, y, (2, 5), (3, 0), 3, 'none', True)", **FRAMES),
    row(
        "F.ctc_loss(x, y, n + 4, n, 3, 'none')",
        x=f64(5, 4),
        y=i32(1, low=0, high=3),
        n=i64(low=1, high=2, tracked=False),
    ),
    row("F.ctc_loss(x, y, n, n)", x=f32(2, 5, 4), y=i64(2, 3), n=i64(2), error="(frames, batch,"),
    row("F.ctc_loss(x, y, [5, 5], [3, 3], 4)", **FRAMES, error="a blank among its 4 classes"),
]

ROWS_AND_LABELS = {"x": f32(5, 4), "y": indices(5, below=6)}
CHUNKED = "options=nn.LinearCrossEntropyOptions(True, 2)"
ADAPTIVE = "AdaptiveLogSoftmaxWithLoss(4, 6, [2, 4], 2.0, True)"
CLASSIFIERS = [
    layer("LinearCrossEntropyLoss(4, 6, bias=True)", "layer(x, y)", **ROWS_AND_LABELS),
    layer(
        "LinearCrossEntropyLoss(4, 3, out_features=(2,), reduction='none')",
        "layer(x, y)",
        x=f32(5, 4),
        y=indices(5, 2, below=3),
    ),
    layer(
        f"LinearCrossEntropyLoss(4, 6, bias=True, ignore_index=1, {CHUNKED})",
        "layer(x, y)",
        **ROWS_AND_LABELS,
    ),
    row("F.linear_cross_entropy(x, w, y)", **ROWS_AND_LABELS, w=f32(4, 6), error="in_features=4"),
    layer(ADAPTIVE, "layer(x, y)", **ROWS_AND_LABELS),
    layer(ADAPTIVE, "layer.log_prob(x)", x=f32(5, 4)),
    layer(ADAPTIVE, "layer.predict(x)", x=f32(5, 4)),
    layer(ADAPTIVE, "layer(x, y)", x=f32(5, 4), y=indices(4, below=6), error="of shape (5,)"),
]

ROWS = [*LIKELIHOODS, *MARGINS, *ALIGNMENTS, *CLASSIFIERS]
