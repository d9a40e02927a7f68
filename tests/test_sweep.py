"""The sweep in benchmarks/ leaves out no op that does work in proportion to a tensor's size."""

import pytest

from benchmarks.sweep import timing
from benchmarks.sweep.expressions import FAMILIES
from typedtensor._tensor.observers import observing
from typedtensor._tensor.registry import OPS

# Their ops give views, read out or take in data, or keep the graph.
WITHOUT_ARITHMETIC = (
    *("_ops.shape.views", "_ops.indexing.strided", "_ops.creation.from_data"),
    *("_ops.conversion.readout", "_ops.conversion.promotion"),
)
VIEWS = """atleast_1d atleast_3d chunk dsplit hsplit vsplit tensor_split split_with_sizes
linalg.diagonal positive resolve_conj cpu cuda to_type empty_like empty_strided"""
INNER = """binomial_variates gamma_variates multiplied_at nn.blend_ nn.dropout_factors
nn.window_sums nn.spread_over_windows"""
LAYERS = """nn.grouped_mm nn.multi_head_attention_forward nn.gru_sequence nn.lstm_sequence
nn.gru_step nn.lstm_step nn.rnn_step"""
OTHERS = "apply_ map_ fill_diagonal_ immutable"  # PyTorch has no `immutable` to time it against
LEFT_OUT = {name for names in (VIEWS, INNER, LAYERS, OTHERS) for name in names.split()}


@pytest.mark.filterwarnings("ignore")
def test_every_op_is_timed():
    seen = set()

    def note(call, carry_out):
        seen.add(call.op.plain.key)
        return carry_out(call)

    with observing(note):
        for expressions in FAMILIES.values():
            for expression in expressions:
                timing.forward(expression, "tiny")()
                timing.has_gradient(expression)
    wanted = {
        op.plain.key
        for op in OPS.values()
        if op.function.__module__.split(".")[1] in ("_ops", "linalg", "fft", "special")
        or op.function.__module__.startswith("typedtensor.nn.functional")
        if not op.function.__module__.removeprefix("typedtensor.").startswith(WITHOUT_ARITHMETIC)
    }
    assert not wanted - seen - LEFT_OUT
