from tests.support.rows import c64, f16, f32, f64, i64, row
from tests.table.nn import layer

NORMALIZATION = [
    layer("InstanceNorm1d(3)", x=f32(3, 5)),
    layer("InstanceNorm2d(3, affine=True)", x=f32(2, 3, 4, 5)),
    layer(
        "InstanceNorm3d(3, track_running_stats=True)",
        "layer(x); layer.eval(); layer(x)",
        x=f32(2, 3, 2, 3, 2),
    ),
    row("F.instance_norm(x, weight=w)", x=f64(2, 3, 4), w=f64(3)),
    layer("InstanceNorm2d(3, affine=True)", x=f32(2, 4, 2, 2), error="needs num_features=4"),
    layer("InstanceNorm2d(3)", x=f32(2, 3), error="3 or 4 dims"),
    layer("InstanceNorm2d(3)", x=f32(3, 1, 1), error="more than one value"),
    layer("SyncBatchNorm(3)", x=f32(2, 3, 4)),
    layer("SyncBatchNorm(3)", x=f32(2, 4), error="needs num_features=4"),
    layer("SyncBatchNorm(3)", x=f32(3), error="(N, C, ...)"),
    layer("LocalResponseNorm(4, 0.5)", x=f32(2, 5, 3, 3)),
    row("F.local_response_norm(x, 3, 1.0, 0.5, 2.0)", x=f16(2, 4, 3)),
    layer("LocalResponseNorm(2)", x=f32(2, 5), error="(N, C, L, ...)"),
]

DISTANCES = [
    layer("CosineSimilarity(-1)", "layer(x, y)", x=f32(2, 1, 3), y=f32(4, 3)),
    layer("PairwiseDistance(3.0, keepdim=True)", "layer(x, y)", x=f32(2, 3), y=f32(3)),
    row("F.pairwise_distance(x, y)", x=c64(2, 3), y=i64(2, 3)),
    row("F.pairwise_distance(x, y)", x=f32(2, 3), y=f32(2, 4), error="cannot broadcast"),
    row("F.pdist(x), tt.cosine_similarity(x, x[:1])", x=f32(4, 3)),
    row("F.pdist(x + (x.round() - x).detach(), np.inf)", x=f64(5, 3)),
    row("F.pdist(x)", x=f32(2, 4, 3), error="2 dims"),
]

ROWS = [*NORMALIZATION, *DISTANCES]
