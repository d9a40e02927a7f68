"""Statements around the ops: printing must not stop an export, and catching must not spoil one."""

import logging
import pprint
import sys
import textwrap
import warnings
from typing import Literal as L

import pytest

import typedtensor as tt
from typedtensor import nn
from typedtensor.onnx import ExportError

AXES = {"x": {0: "B", 1: "T"}}
NAMES = {"L": L, "logging": logging, "pprint": pprint, "sys": sys, "tt": tt, "warnings": warnings}


def model_of(*lines):
    """A model with these lines in its `forward`, which starts at line 2."""
    body = textwrap.indent("\n".join(lines), "    ")
    names = NAMES | {"describe": lambda x: " by ".join(str(size) for size in x.shape)}
    exec(compile(f"def forward(self, x):\n{body}", "<the model>", "exec"), names)
    model = type("Model", (nn.Module,), {"forward": names["forward"]})()
    model.logger, model.seen, model.norm = logging.getLogger("model"), [], nn.LayerNorm((40, 4))
    return model


@pytest.mark.parametrize(
    "code",
    [
        "print(x.shape, len(x), x.stride(), x)",
        "print(f'{x.shape[1]:>4} steps', '%d rows' % len(x), sep='' if len(x) > 3 else '-')",
        "print(\n    'shape',\n    str(x.shape),\n)",
        "print(*[f'{size}' for size in x.shape], describe(x), len(x[x > 0]))",
        "print(f'mean {x.mean():.3f}', x.max().item())",
        "pprint.pprint({'x': x.shape})",
        "sys.stderr.write(f'{x.shape}')",
        "self.logger.warning('got %s', x.shape)",
        "logging.getLogger('model').debug(f'got {x.shape}')",
        "warnings.warn(f'got {x.shape}', ResourceWarning)",
        "message = f'got {x.shape}'\nprint(message)",
        "message = f'got {x.shape}'\nif x.ndim != 3:\n    raise ValueError(message)",
        "message = f'got {x.shape}'\nassert x.ndim == 3, message",
    ],
)
def test_what_is_only_shown_may_be_anything(export, code):
    model = model_of(code, "return x / x.shape[1]")
    export(model, tt.randn(2, 6, 4), dynamic_axes=AXES).assert_matches(model, tt.randn(3, 224, 4))


def test_printing_gives_the_plain_numbers(export, capsys):
    export(model_of("print(x.shape, f'{len(x):02}')", "return x"), tt.ones(2, 6), dynamic_axes=AXES)
    assert capsys.readouterr().out.startswith("(2, 6) 02\n")


@pytest.mark.parametrize(
    "code",
    [
        "key = str(x.shape[1])\nprint(key)\nreturn x * (key == '224')",
        "self.seen.append(str(x.shape[1]))\nreturn x * ('224' in self.seen)",
        "print = self.seen.append\nprint(str(x.shape[1]))\nreturn x * ('224' in self.seen)",
        "key = 'long' if int(x.shape[1]) > 99 else ''\nreturn x * len(key)",
        "return x * ('224' in pprint.pformat(x.shape[1]))",
    ],
)
def test_text_that_goes_elsewhere_is_refused(export, code):
    with pytest.raises(ExportError, match="cannot make T dynamic"):
        export(model_of(code), tt.randn(2, 6, 4), dynamic_axes=AXES)


def test_printing_around_an_export_excuses_nothing(path):
    model = model_of("return x * (str(x.shape[1]) == '224')")
    with pytest.raises(ExportError, match="cannot make T dynamic"):
        print(tt.onnx.export(model, (tt.randn(2, 6),), path, dynamic_axes=AXES))


def trying(code):
    return model_of("try:", f"    return {code}", "except Exception:", "    return -x")


@pytest.mark.parametrize(
    ("code", "length"),
    [
        ("x[:, 40]", 6),
        ("x[:, 40]", 200),
        ("x.view(len(x), 40, 4)", 6),
        ("x + tt.ones(40, 4)", 6),
        ("tt.ones(3).expand(x.shape[1] - 99, 3)", 6),
        ("self.norm(x)", 6),
        ("x.checked(tt.Tensor[tt.Float32, tt.Shape[int, L[40], int]])", 6),
    ],
)
def test_catching_an_error_that_a_size_decides_is_refused(export, code, length):
    with pytest.raises(ExportError, match=r'(?s)catches this line.*"<the model>", line 3'):
        export(trying(code), tt.randn(2, length, 4), dynamic_axes=AXES)


def test_catching_an_error_that_the_data_decides_is_refused(export):
    with pytest.raises(ExportError, match="catches this line"):
        export(trying("tt.ones(3)[x]"), tt.tensor([1, 7]))


@pytest.mark.parametrize(
    ("code", "axes"),
    [
        ("x[:, 40]", None),
        ("self.norm(x)", None),
        ("x + tt.ones(3)[5]", AXES),
        ("x & x", AXES),
        ("x.sum(absent=True)", AXES),
        ("x * 2", AXES),
    ],
)
def test_catching_an_error_that_no_input_decides_is_exported(export, code, axes):
    model = trying(code)
    export(model, tt.randn(2, 6, 4), dynamic_axes=axes).assert_matches(model, tt.randn(2, 6, 4))
