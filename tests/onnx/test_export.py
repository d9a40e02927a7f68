"""What `export` takes, what it names things, and what it leaves alone."""

import builtins
import contextlib
import random
import sys
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar, TypeVarTuple
from typing import Literal as L

import pytest

import typedtensor as tt
from tests.onnx.files import File
from typedtensor import Float32, Mul, Shape, Tensor, nn
from typedtensor.onnx import ExportError

B = TypeVar("B", bound=int)
T = TypeVar("T", bound=int)
E = TypeVar("E", bound=int)
Lead = TypeVarTuple("Lead")


class Width(tt.Dim): ...


class Scores(NamedTuple, Generic[T]):
    best: Tensor
    total: Tensor[Float32, Shape[T]]


@dataclass
class Pair(Generic[B]):
    left: Tensor[Float32, Shape[B, L[3]]]
    right: Tensor[Float32, Shape[B, int]]


class Model(nn.Module, Generic[E]):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4), nn.Dropout(0.5))
        self.scale, self.calls, self.seen = 1.0, 0, []

    def forward(self, x: Tensor[Float32, Shape[B, E]], shift=0.0):
        self.calls += 1
        self.seen.append(x)
        return self.layers(x) * self.scale + shift

    def scores(
        self,
        x: "Tensor[Float32, Shape[B, T]]",
        weights: list[Tensor[Float32, Shape[T]]],
        bias: Tensor[Float32, Shape[B, Mul[L[2], T]]] | None = None,
    ) -> Scores[T]:
        y = x * weights[0] * weights[1] + bias[:, ::2]
        return Scores(y.argmax(1), y.sum(0))

    def joined(self, pair: Pair[T]):
        return {"both": tt.cat([pair.left, pair.right], 1), "left": pair.left}

    def leading(self, x: Tensor[Float32, Shape[*Lead, Width]]):
        return self.layers[0](x)

    def counting(self, x):
        self.layers[1].num_batches_tracked += 1
        return x

    def swallowing(self, x):
        with contextlib.suppress(Exception):
            return x * x.sum().item()
        return x

    def misannotated(self, x: "Tensor[Float32, Shape[Missing]]"):  # noqa: F821
        return x

    def wordy(self, x):
        return x, "done"


def test_several_inputs_and_outputs_take_their_names_and_axes_from_the_signature(export):
    def arguments(b, t):
        return tt.randn(b, t), [tt.randn(t), tt.randn(t)], tt.randn(b, 2 * t)

    model = Model()
    file = export(model, *arguments(2, 2), method="scores")
    assert file.inputs == {
        "x": ["B", "T"],
        "weights.0": ["T"],
        "weights.1": ["T"],
        "bias": ["B", "2*T"],
    }
    assert file.outputs == {"best": ["B"], "total": ["T"]}
    file.assert_matches(model.scores, *arguments(7, 3))


def test_a_dataclass_may_come_in_and_a_dict_go_out(export):
    file = export(Model(), Pair(tt.randn(2, 3), tt.randn(2, 5)), method="joined")
    assert file.inputs == {"pair.left": ["T", 3], "pair.right": ["T", 5]}
    assert file.outputs == {"both": ["T", 8], "left": ["T", 3]}
    file.assert_matches(lambda *sides: Model().joined(Pair(*sides)), tt.randn(7, 3), tt.randn(7, 5))


def test_a_named_dim_that_the_weights_settle_is_fixed_with_a_warning(path):
    with pytest.warns(UserWarning, match="Width is fixed at 3") as caught:
        tt.onnx.export(Model(), (tt.randn(2, 5, 3),), path, method="leading")
    assert caught[0].filename == __file__
    assert File(path).inputs == {"x": ["Lead_0", "Lead_1", 3]}


def test_names_and_axes_can_be_given(export):
    layer, axes = nn.Linear(3, 4), {"rows": {0: "batch", -2: "time"}, "columns": {0: "count"}}
    file = export(
        layer, tt.randn(2, 2, 3), input_names=["rows"], output_names=["columns"], dynamic_axes=axes
    )
    assert file.inputs == {"rows": ["batch", "time", 3]}
    assert file.outputs == {"columns": ["count", "time", 4]}
    file.assert_matches(layer, tt.randn(7, 1, 3))
    assert export(layer, tt.randn(2, 3)).inputs == {"input": [2, 3]}
    assert (
        export(layer, tt.randn(2, 3), dynamic_axes={"input": [0]}).inputs["input"][0] == "input_0"
    )
    assert export(Model(), tt.randn(2, 3), dynamic_axes={"x": {}}).inputs == {"x": [2, 3]}


def test_attributes_arguments_and_hooks_count_as_they_stand(export):
    model = Model().eval()
    model.scale = 3.0
    model.register_forward_hook(lambda module, args, output: -output)
    file = export(model, tt.randn(2, 3), kwargs={"shift": 2.0})
    assert file.inputs == {"x": ["B", 3]}
    file.assert_matches(lambda x: model(x, 2.0), tt.randn(7, 3))


@pytest.mark.parametrize("tools", [nn.utils, nn.utils.parametrizations])
def test_normalized_weights_export(tools, export):
    model = nn.Sequential(tools.weight_norm(nn.Linear(3, 4)), tools.spectral_norm(nn.Linear(4, 2)))
    export(model.eval(), tt.randn(2, 3)).assert_matches(model, tt.randn(2, 3))


def test_parameters_keep_their_names_and_a_tied_one_is_stored_once(export):
    model = nn.Sequential({"first": nn.Linear(3, 3), "second": nn.Linear(3, 3)})
    model.second.weight = model.first.weight
    stored = export(model, tt.randn(2, 3)).graph.initializer
    assert {each.name for each in stored} == {"first.weight", "first.bias", "second.bias"}


def test_a_model_in_training_is_exported_for_inference_and_left_as_it_was(export):
    model, x, length = Model(), tt.randn(8, 3), builtins.len
    model(x)
    model.layers[2].eval()

    def state():
        weights = [each.tolist() for each in model.state_dict().values()]
        modes = [each.training for each in model.modules()]
        draws = random.getstate(), tt.get_rng_state().tolist()
        return weights, modes, draws, model.calls, len(model.seen), x.tolist()

    before = state()
    file = export(model, x)
    assert state() == before
    with pytest.raises(ExportError, match=r"(?s)outlives the call.*num_batches_tracked \+= 1"):
        export(model, x, method="counting")
    assert state() == before
    assert builtins.len is length
    assert type(x.shape[0]) is int
    file.assert_matches(model.eval(), tt.randn(7, 3))


class Annealed(nn.Module):
    temperature = 2.0

    def train(self, mode=True):
        self.temperature = 2.0 if mode else 0.5
        return super().train(mode)

    def forward(self, x):
        return x / self.temperature


def test_a_modules_own_train_method_is_heeded_both_ways(export):
    model = nn.Sequential(Annealed(), Annealed().eval())
    file = export(model, tt.randn(3))
    assert [each.temperature for each in model] == [2.0, 0.5]
    file.assert_matches(model.eval(), tt.randn(3))


@pytest.mark.parametrize("layer", ["LSTM(3, 4, 2, bidirectional=True)", "GRU(3, 4, 2)"])
def test_a_recurrent_layer_takes_any_length(export, layer):
    layer = eval(f"nn.{layer}")
    file = export(layer, tt.randn(5, 2, 3), dynamic_axes={"input": {0: "T", 1: "B"}})
    assert "forward" not in vars(layer)
    for shape in [(1, 1, 3), (23, 7, 3)]:
        file.assert_matches(layer, tt.randn(shape))


def test_a_model_on_a_gpu_is_exported(export, stand_in):
    model = Model().eval().cuda()
    export(model, tt.randn(2, 3).cuda()).assert_matches(model.cpu(), tt.randn(7, 3))


def test_a_failure_keeps_the_old_file_even_if_the_model_swallows_it(export, path):
    path.write_text("old")
    with pytest.raises(ExportError, match=r"(?s)test_export\.py.*return x \* x\.sum\(\)\.item"):
        export(Model(), tt.randn(3), method="swallowing")
    assert path.read_text() == "old"


def test_the_models_own_error_comes_through(export):
    with pytest.raises(tt.ShapeError, match="Linear has in_features=3"):
        export(Model(), tt.randn(2, 5))


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"method": "absent"}, ValueError, "Model has no method 'absent'"),
        ({"method": "misannotated"}, ExportError, "name 'Missing' is not defined"),
        ({"method": "wordy"}, ExportError, "output.1: a str is no tensor"),
        ({"method": "scores"}, TypeError, "missing a required argument: 'weights'"),
        ({"input_names": "x"}, TypeError, "needs a list as input_names"),
        ({"input_names": ["a", "b"]}, ValueError, "2 input_names for 1 input"),
        ({"output_names": ["x"]}, ValueError, "both an input and an output"),
        ({"dynamic_axes": {"y": [0]}}, ValueError, "dynamic_axes names 'y'"),
        ({"dynamic_axes": {"x": [2]}}, ValueError, "which has 2 dims"),
        ({"dynamic_axes": {"x": {0: 5}}}, TypeError, "needs a name for each axis"),
        ({"dynamic_axes": {"x": {0: "n", 1: "n"}}}, ValueError, "2 for n, and then 3 in x"),
        ({"dynamic_axes": {"x": {1: "n"}}}, ExportError, "cannot make n dynamic"),
    ],
)
def test_bad_options_are_explained(export, options, error, message):
    with pytest.raises(error, match=message):
        export(Model(), tt.randn(2, 3), **options)


def test_bad_arguments_are_explained(export, path, monkeypatch):
    with pytest.raises(TypeError, match="needs a module, got function"):
        export(lambda x: x, tt.randn(3))
    with pytest.raises(TypeError, match=r"a tuple of arguments such as \(x,\), got Tensor"):
        tt.onnx.export(Model(), tt.randn(2, 3), path)
    with pytest.raises(ValueError, match=r"x is annotated with 2 dims, but has shape \(3,\)"):
        export(Model(), tt.randn(3))
    with pytest.raises(FileNotFoundError, match="absent"):
        tt.onnx.export(Model(), (tt.randn(2, 3),), path.parent / "absent" / path.name)
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(ImportError, match=r"\[onnx\]"):
        export(Model(), tt.randn(2, 3))
