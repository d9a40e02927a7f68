from tests.support.rows import boolean, f32, f64, i32, i64, indices, row
from tests.table.nn import layer

OFFSETS = "x.new_tensor([0, 2, 2, 7])"
BAGS = [
    *(
        each
        for mode in ("sum", "mean", "max")
        for each in (
            layer(f"EmbeddingBag(4, 3, mode='{mode}', padding_idx=1)", x=indices(5, 2, below=4)),
            row(
                f"F.embedding_bag(x, w, {OFFSETS}, mode='{mode}', padding_idx=-1)",
                x=indices(7, below=4),
                w=f32(4, 3),
            ),
        )
    ),
    layer(
        "EmbeddingBag(4, 3, mode='sum', include_last_offset=True)",
        f"layer(x, {OFFSETS}, w)",
        x=i32(7, low=0, high=4),
        w=f32(7),
    ),
    layer("EmbeddingBag(4, 3)", x=indices(5, below=4), error="needs offsets"),
    layer("EmbeddingBag(4, 3)", "layer(x, x[0])", x=indices(5, 2, below=4), error="no offsets"),
]

RECURRENT = [
    layer("RNNCell(3, 4)", "layer(x, layer(x))", x=f32(2, 3)),
    layer("RNNCell(3, 4, False, 'relu')", x=f32(3)),
    layer("RNN(3, 4, batch_first=True, bidirectional=True)", x=f32(5, 2, 3)),
    layer("RNN(3, 4, 1, 'relu')", "layer(x, h)", x=f32(5, 3), h=f32(1, 4)),
    layer("RNN(3, 4)", x=f32(5, 2, 4), error="needs input_size=4"),
]

RNN = "nn.utils.rnn"
PACK = f"p = {RNN}.pack_padded_sequence(x, [2, 3, 1], enforce_sorted=False)"
PAD = f"{RNN}.pad_packed_sequence"
PACKING = [
    row(f"{RNN}.pad_sequence([x, y, x], True, -1.0)", x=f32(2, 3), y=f32(4, 3)),
    row(f"{RNN}.pad_sequence([x, y], padding_side='left')", x=i64(3), y=i64(0)),
    row(f"{RNN}.pad_sequence([x, y])", x=f32(2, 3), y=f32(2, 4), error="differ only in length"),
    row(
        f"{RNN}.unpad_sequence(x, tt.tensor([1, 3]), True)[0]", x=f32(2, 4, 3), data_dependent=True
    ),
    row(f"{PACK}; p.data", x=f32(5, 3, 2), data_dependent=True),
    row(f"{PACK}; {PAD}(p, True, 2.0, 6)", x=f32(5, 3, 2)),
    row(f"{PAD}({RNN}.pack_sequence([x, y]), True)", x=f32(4), y=f32(2), data_dependent=True),
    row(f"{PACK}; {RNN}.unpack_sequence(p)[2]", x=f32(5, 3, 2), data_dependent=True),
    row(f"{RNN}.pack_padded_sequence(x, n)", x=f32(2, 5), n=i64(2), error="unless batch_first"),
    layer(
        "LSTM(2, 4)",
        f"{PACK}; out, state = layer(p); {PAD}(out, total_length=5)[0], state",
        x=f32(5, 3, 2),
    ),
    layer("GRU(2, 4, batch_first=True)", f"{PACK}; layer(p, h)[1]", x=f32(5, 3, 2), h=f32(1, 3, 4)),
    layer("RNN(2, 4, bidirectional=True)", f"{PACK}; layer(p)[1]", x=f32(5, 3, 2)),
    layer("GRU(3, 4)", f"{PACK}; layer(p)", x=f32(5, 3, 2), error="needs input_size=2"),
    layer("GRU(2, 4)", f"{PACK}; layer(p)", x=f64(5, 3, 2), error="Float64 and Float32"),
    layer("GRU(2, 4)", f"{PACK}; layer(p, h)", x=f32(5, 3, 2), h=f32(1, 5, 4), error="(1, 3, 4)"),
]

ATTEND = "F.multi_head_attention_forward"
PLAIN = "4, 2, w, None, None, None, False, 0.0, o, None"
WEIGHTS = {"w": f32(12, 4), "o": f32(6, 4)}
ATTENTION = [
    row(f"{ATTEND}(x, x, x, {PLAIN})", x=f32(3, 2, 4), **WEIGHTS),
    row(
        f"{ATTEND}(x, y, y, 4, 2, None, b, e, e, True, 0.5, q, None, False, p, False, None, True, "
        "q, k, k)[0]",
        x=f32(3, 2, 4),
        y=f32(5, 2, 6),
        p=boolean(2, 5),
        q=f32(4, 4),
        k=f32(4, 6),
        b=f32(12),
        e=f32(1, 1, 4),
    ),
    row(
        f"{ATTEND}(x, x, x, {PLAIN}, static_k=s, static_v=s, average_attn_weights=False)",
        x=f32(3, 1, 4),
        s=f32(2, 5, 2),
        **WEIGHTS,
    ),
    row(f"{ATTEND}(x, x, x, {PLAIN})", x=f32(3, 2, 5), **WEIGHTS, error="needs embed_dim=5"),
]

ROWS = [*BAGS, *RECURRENT, *PACKING, *ATTENTION]
