"""Whole models, whose annotations alone give the files their dynamic axes."""

import re
import runpy
import subprocess
import sys

import pytest

import typedtensor as tt
from tests.support.checker import ROOT
from typedtensor import nn
from typedtensor.vision.models import resnet18


def example(name):
    return runpy.run_path(str(ROOT / "examples" / f"{name}.py"))


def typed_model(name):
    return runpy.run_path(str(ROOT / "typecheck_tests" / "models" / f"{name}.py"))


def tokens(*shape):
    return tt.randint(0, 20, shape)


def settled(model, *args):
    """The model in evaluation mode, with running statistics that fit its data."""
    for layer in model.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.momentum = 1.0
    with tt.no_grad():
        model(*args)
    return model.eval()


def test_lenet(export):
    model = example("lenet")["LeNet"]()
    file = export(model, tt.randn(2, 1, 28, 28))
    assert (file.inputs, file.outputs) == ({"x": ["B", 1, 28, 28]}, {"output": ["B", 10]})
    for batch in (1, 7):
        file.assert_matches(model, tt.randn(batch, 1, 28, 28))


def test_resnet18(export):
    model = settled(resnet18(), tt.randn(4, 3, 64, 64))
    file = export(model, tt.randn(1, 3, 32, 32))
    assert (file.inputs, file.outputs) == ({"images": ["B", 3, "H", "W"]}, {"output": ["B", 1000]})
    assert {each.name for each in file.graph.initializer} >= dict(model.named_parameters()).keys()
    for shape in [(1, 3, 224, 224), (3, 3, 50, 75)]:
        file.assert_matches(model, tt.randn(shape))


def test_the_dcgan_generator(export):
    model = settled(example("dcgan")["Generator"](8), tt.randn(8, 100, 1, 1))
    file = export(model, tt.randn(2, 100, 1, 1))
    assert file.outputs == {"output": ["B", 3, 64, 64]}
    for batch in (1, 7):
        file.assert_matches(model, tt.randn(batch, 100, 1, 1))


@pytest.mark.parametrize("shape", [(2, 8), (1, 1), (1, 32)])
def test_gpt(export, shape):
    gpt = example("gpt")
    model = gpt["GPT"](gpt["Config"](20, context=32, width=32, layers=2, dropout=0.1)).eval()
    for parameter in model.parameters():  # so that attention is far from uniform
        nn.init.normal_(parameter, std=0.3)
    file = export(model, tokens(*shape))
    assert (file.inputs, file.outputs) == ({"tokens": ["B", "T"]}, {"output": ["B", "T", 20]})
    for other in [(1, 5), (1, 32), (7, 5), (7, 32)]:
        file.assert_matches(model, tokens(*other))


def test_the_lstm_model(export):
    model = example("sequence")["Forecaster"]()
    file = export(model, tt.randn(2, 6), 3)
    assert (file.inputs, file.outputs) == ({"given": ["B", 6]}, {"output": ["B", 9]})
    for batch in (1, 7):
        file.assert_matches(model, tt.randn(batch, 6), 3)


def images(b, h, w):
    return (tt.randn(b, 3, 8 + h, 8 + w),)


# For each file: a model, the method to export, and arguments for three sizes.
TYPED = [
    (
        "bert",
        "Bert(Config(20, 32, 4))",
        "forward",
        lambda b, t, _: (tokens(b, t), tokens(b, t) >= 5 * tt.arange(t).sign()),
    ),
    ("densenet", "DenseNet()", "forward", images),
    (
        "generic_llama",
        "Block(24, 2, 6)",
        "forward",
        lambda b, t, past: (tt.randn(b, t, 24), tuple(tt.randn(2, b, 2, past, 6))),
    ),
    ("mobilenet", "MobileNetV2(10)", "forward", images),
    ("moe", "SoftMixture(8, 3)", "forward", lambda b, t, _: (tt.randn(b, t, 8),)),
    ("moe", "SparseMixture(8, 4, 2)", "forward", lambda b, t, _: (tt.randn(b, t, 8),)),
    ("seq2seq", "Seq2Seq(20, 8)", "encoder", lambda b, t, _: (tokens(b, t),)),
    (
        "two_tower",
        "TwoTower()",
        "forward",
        lambda b, t, _: (tokens(b, t), tt.randn(b, 3), tokens(b)),
    ),
    ("unet", "UNet(3, 5)", "forward", images),
    ("vae", "VAE(4)", "encode", lambda b, *_: (tt.randn(b, 1, 28, 28),)),
    ("vit", "VisionTransformer(2)", "forward", lambda b, *_: (tt.randn(b, 3, 32, 32),)),
]


@pytest.mark.parametrize(("name", "code", "method", "arguments"), TYPED, ids=[t[1] for t in TYPED])
def test_other_architectures(export, name, code, method, arguments):
    model = eval(code, typed_model(name)).eval()
    file = export(model, *arguments(2, 6, 4), method=method)
    for sizes in [(1, 1, 0), (7, 9, 11)]:
        file.assert_matches(getattr(model, method), *arguments(*sizes))


def test_models_that_draw_random_numbers_are_refused_at_the_draw(export):
    with pytest.raises(tt.onnx.ExportError, match=r"(?s)randn_like .*vae\.py.*tt\.randn_like\("):
        export(typed_model("vae")["VAE"](4), tt.randn(2, 1, 28, 28))
    with pytest.raises(tt.onnx.ExportError, match=r"(?s)a draw .*seq2seq\.py.*random\.random\("):
        export(typed_model("seq2seq")["Seq2Seq"](20, 8), tokens(2, 4), tokens(2, 3))


def test_the_example_runs_its_file_with_no_typedtensor(path):
    assert not re.search(r"(import|from) typedtensor", (ROOT / "examples/run_onnx.py").read_text())
    command = [sys.executable, ROOT / "examples/export.py", "--epochs", "1", "--output", path]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    ours, theirs = map(float, re.findall(r"test accuracy in .*: +(.*)%", done.stdout))
    assert ours > 50
    assert theirs == pytest.approx(ours, abs=0.11)  # rounding may settle one near tie otherwise
