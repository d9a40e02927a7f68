"""PyTorch's keywords work, or are refused with advice."""

import io
from typing import TypeVar

import numpy as np
import onnx
import onnxruntime
import pytest

import typedtensor as tt
from tests.onnx.files import File
from typedtensor import nn
from typedtensor.onnx import ExportError, TrainingMode, _writing

AXES = {"x": {0: "B"}}


class Mixed(nn.Module):
    """Has each operator that an older opset must have spelt out."""

    def __init__(self):
        super().__init__()
        self.conv, self.batch_norm = nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8)
        self.encoder = nn.TransformerEncoderLayer(8, 2, 64, activation="gelu", batch_first=True)
        self.gru, self.gelu = nn.GRU(8, 5), nn.GELU("tanh")
        self.batch_norm(tt.randn(4, 8, 2, 2) * 3 + 1)
        self.eval()

    def forward(self, x):
        maps = nn.functional.max_pool2d(self.batch_norm(self.conv(x)), 2)
        steps = self.gru(self.encoder(maps.flatten(2).mT))[0]
        return self.gelu(steps).chunk(2, -1), steps.split([1, 4], -1), steps.mean(1)


@pytest.mark.parametrize("opset", [14, 17, 19, 21])
def test_opset_version(export, path, opset):
    model = Mixed()
    file = export(model, tt.randn(2, 3, 6, 6), dynamic_axes=AXES, opset_version=opset)
    assert [each.version for each in onnx.load(path).opset_import] == [opset]
    assert file.inputs == {"x": ["B", 3, 6, 6]}
    file.assert_matches(model, tt.randn(5, 3, 6, 6))


def test_without_export_params_the_weights_are_inputs(export):
    file, other = export(nn.Linear(3, 2), tt.randn(4, 3), export_params=False), nn.Linear(3, 2)
    assert file.inputs == {"input": [4, 3], "weight": [2, 3], "bias": [2]}
    assert not file.graph.initializer
    file.assert_matches(
        nn.functional.linear, tt.randn(4, 3), other.weight.detach(), other.bias.detach()
    )


def test_initializers_that_are_kept_as_inputs_may_be_given(export):
    layer, x = nn.Linear(3, 2), np.zeros((1, 3), np.float32)
    file = export(layer, tt.randn(1, 3), keep_initializers_as_inputs=True)
    assert file.session.run(None, {"input": x})[0].tolist() == [layer.bias.tolist()]
    assert file.session.run(None, {"input": x, "bias": x[0, :2] + 7})[0].tolist() == [[7, 7]]


def test_external_data_lifts_the_limit_on_size(export, path, monkeypatch):
    monkeypatch.setattr(_writing, "_LARGEST_FILE", 10_000)
    model = nn.Sequential(nn.Linear(61, 67), nn.Linear(67, 300))
    with pytest.raises(ExportError, match="pass external_data=True"):
        export(model, tt.randn(2, 61))
    export(model, tt.randn(2, 61), external_data=True, opset_version=17)
    assert path.stat().st_size < 2_000
    moved = path.parent / "moved"
    names = sorted(each.name for each in path.parent.iterdir())
    assert names == ["model.onnx", "model.onnx.data"]
    moved.mkdir()
    for name in names:
        path.with_name(name).rename(moved / name)
    File(moved / path.name).assert_matches(model, tt.randn(2, 61))


def test_a_failed_check_keeps_both_old_files(export, path):
    export(nn.Linear(64, 64), tt.randn(2, 64), external_data=True)
    before = {each: each.read_bytes() for each in path.parent.iterdir()}
    model = nn.Conv1d(16, 16, 3, dtype=tt.float64)
    with pytest.raises(ExportError, match="ONNX Runtime cannot run it"):
        export(model, tt.randn(1, 16, 5).double(), external_data=True)
    assert {each: each.read_bytes() for each in path.parent.iterdir()} == before


def test_a_file_object_is_written_to():
    tt.onnx.export(nn.ReLU(), (tt.ones(2),), buffer := io.BytesIO())
    session = onnxruntime.InferenceSession(buffer.getvalue())
    assert session.run(None, {"input": np.float32([-1, 2])})[0].tolist() == [0, 2]
    with pytest.raises(TypeError, match="needs a path for external_data"):
        tt.onnx.export(nn.ReLU(), (tt.ones(2),), buffer, external_data=True)
    with pytest.raises(TypeError, match="needs a path or a binary file, got NoneType"):
        tt.onnx.export(nn.ReLU(), (tt.ones(2),), None)


def test_verbose_prints_the_graph(export, capsys):
    export(nn.Linear(3, 2), tt.randn(4, 3))
    assert not capsys.readouterr().out
    export(nn.Linear(3, 2), tt.randn(4, 3), verbose=True)
    assert "Gemm" in capsys.readouterr().out


class Nested(nn.Module):
    def forward(self, x, rest, scale=1):
        return x.sum() + rest["pair"][0].sum() * rest["pair"][1].sum() * scale


@pytest.mark.parametrize(
    "shapes",
    [
        {"x": {0: "B"}, "rest": {"pair": [None, {-1: "T", 0: None}]}},
        (["B", None], {"pair": ({}, (3, TypeVar("T")))}, None),
    ],
)
def test_dynamic_shapes_are_nested_as_the_arguments_are(export, shapes):
    def arguments(b, t):
        return tt.randn(b, 3), {"pair": (tt.randn(4), tt.randn(3, t))}, 2

    file = export(Nested(), *arguments(2, 5), dynamic_shapes=shapes, input_names=["first"])
    assert file.inputs == {"first": ["B", 3], "rest.pair.0": [4], "rest.pair.1": [3, "T"]}
    file.assert_matches(Nested(), *arguments(7, 1))


@pytest.mark.parametrize(
    "options",
    [
        {"do_constant_folding": False, "optimize": False, "dynamo": False, "verify": False},
        {"do_constant_folding": True, "export_params": True, "opset_version": 20, "verbose": None},
        {"training": TrainingMode.EVAL, "report": False, "custom_opsets": None},
        {"training": TrainingMode.PRESERVE},
    ],
)
def test_what_asks_for_nothing_else_gives_the_same_file(export, options):
    layer, x = nn.Linear(3, 2).eval(), tt.randn(4, 3)
    assert export(layer, x, **options).graph == export(layer, x).graph


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"opset_version": 7}, ExportError, "opset_version=7; leave it out to get 20"),
        ({"opset_version": 999}, ExportError, "opset_version=999; leave it out"),
        ({"opset_version": "17"}, TypeError, "needs an integer as opset_version"),
        ({"training": TrainingMode.TRAINING}, ValueError, "exported in evaluation mode"),
        ({"training": TrainingMode.PRESERVE}, ValueError, "exported in evaluation mode"),
        ({"training": True}, ValueError, "exported in evaluation mode"),
        ({"report": True}, TypeError, "cannot honour report=True: .*verbose=True"),
        ({"custom_opsets": {"mine": 1}}, TypeError, "only standard ONNX operators"),
        ({"opset": 17}, TypeError, "unexpected keyword argument 'opset'"),
        ({"dynamic_shapes": {"x": {0: "B"}}}, ValueError, r"names 'x', which is none of \['input"),
        ({"dynamic_shapes": (None, None)}, ValueError, "an entry for each of"),
        ({"dynamic_shapes": ("B",)}, ValueError, "not nested as the arguments are"),
        ({"dynamic_shapes": ({0: object()},)}, TypeError, 'needs names such as "batch"'),
    ],
)
def test_the_rest_is_refused_with_advice(export, options, error, message):
    with pytest.raises(error, match=message):
        export(nn.Hardswish(), tt.randn(4, 3), **options)
