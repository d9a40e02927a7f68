"""Every public name is declared and documented, and the reference is made from them."""

import importlib
import inspect
import sys

import pytest

from scripts import api_reference

SUBMODULES = """
autograd cuda data distributed mypy_plugin nn nn.functional nn.init nn.utils onnx optim
vision vision.datasets vision.models vision.transforms
"""


def test_no_module_is_public_by_accident():
    intended = {"typedtensor", *(f"typedtensor.{name}" for name in SUBMODULES.split())}
    assert set(api_reference.public_modules()) <= intended


@pytest.mark.parametrize("name", api_reference.public_modules())
def test_every_public_name_has_a_docstring(name):
    module = importlib.import_module(name)
    assert module.__doc__
    assert len(set(module.__all__)) == len(module.__all__)
    missing = []
    for export, value in api_reference.exports(module):
        if not api_reference.docstring(value):
            missing.append(export)
        if inspect.isclass(value):
            members = api_reference.members(value, set())
            missing += [
                f"{export}.{each}" for each, member in members if not inspect.getdoc(member)
            ]
    assert not missing


def test_the_page_is_written_and_checked(tmp_path, monkeypatch):
    page = tmp_path / "api.md"

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["api_reference.py", "--output", str(page), *arguments])
        api_reference.main()

    run()
    run("--check")
    text = page.read_text()
    assert "### neg\n\n```py\nneg(input: Tensor[" in text
    assert "#### Tensor.retain_grad\n\n```py\nretain_grad() -> None\n```" in text
    assert "no_grad() -> GradMode\nno_grad(function: _Function, /) -> _Function" in text
    assert "TensorBase" not in text
    page.write_text(text + "More.")
    with pytest.raises(SystemExit, match="is stale"):
        run("--check")
