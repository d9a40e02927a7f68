"""Which kernels an installation uses."""

import ast
from pathlib import Path

import pytest

from tests.kernels.processes import printed_by
from typedtensor._backend.cpu import extension
from typedtensor._backend.kernels import FAST_FORMS


@pytest.mark.parametrize("name", [*extension.available(), "numpy"])
def test_the_environment_chooses_and_show_config_tells(name):
    config = printed_by("import typedtensor as tt; tt.show_config()", TYPEDTENSOR_KERNELS=name)
    assert ("numpy only" if name == "numpy" else f"compiled, {name},") in config


def test_an_unknown_build_is_an_error_that_lists_the_others():
    with pytest.raises(AssertionError, match=r"ImportError: .* 'sse9', .* can run only .*numpy"):
        printed_by("import typedtensor as tt; tt.ones(1)", TYPEDTENSOR_KERNELS="sse9")


def _names_in(node):
    if isinstance(node, ast.Attribute):
        return [node.attr]
    return node.value.split() if isinstance(node, ast.Constant) and type(node.value) is str else []


def test_every_fast_form_is_compared_with_its_numpy_form(compiled):
    named = {
        word
        for path in Path(__file__).parent.glob("test_*.py")
        if path.name != "test_validation.py"
        for node in ast.walk(ast.parse(path.read_text()))
        for word in _names_in(node)
    }
    assert set(FAST_FORMS["cpu"]) <= named
