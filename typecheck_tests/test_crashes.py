"""What the user is told when the plugin fails, or meets a mypy that it was not tested with."""

import re
import subprocess
import sys

import pytest
from mypy.errors import CompileError
from mypy.plugin import Plugin

from tests.support.checker import ROOT, parse
from typedtensor.mypy_plugin import plugin

# The plugin, with a fault put into a rule, a hook, the comparison of types, an annotation and
# the analysis.
FAULTY = """\
from typedtensor._analysis.project import Report
from typedtensor._rules.linalg import products
from typedtensor.mypy_plugin import annotations
from typedtensor.mypy_plugin.callees import data
from typedtensor.mypy_plugin.errors import messages
from typedtensor.mypy_plugin import plugin

def fail(*args):
    raise KeyError("planted")

def fail_for_the_user(writer, annotation, analyze=annotations.analyze_shape):
    return fail() if len(annotation.written.args) == 9 else analyze(writer, annotation)

Report.findings = property(fail)
products.differ = data.differ = messages.differences = fail
annotations.analyze_shape = fail_for_the_user
"""
PROGRAM = """\
import typedtensor as tt
from typedtensor.data import TensorDataset
tt.ones(2, 3) @ tt.ones(3)
TensorDataset(tt.ones(2), tt.ones(2))
def wrong() -> tt.Tensor[tt.Int64]: return tt.ones(2)
x: tt.Tensor[tt.Float32, tt.Shape[int, int, int, int, int, int, int, int, int]]
tt.ones(2).sum(5)
"""


def test_a_crash_is_a_note_and_the_rest_is_checked(tmp_path):
    (tmp_path / "faulty.py").write_text(FAULTY)
    (tmp_path / "program.py").write_text(PROGRAM)
    (tmp_path / "mypy.ini").write_text(
        f"[mypy]\nplugins = faulty.py\nmypy_path = {ROOT}\nfollow_imports = silent\n"
    )
    command = [sys.executable, "-m", "mypy", "program.py"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    messages = parse(done.stdout)
    crashes = [each for each in messages if "KeyError: 'planted'" in each.text]
    assert {(each.line, each.severity) for each in crashes} == {
        (n, "note") for n in (1, 3, 4, 5, 6)
    }
    errors = [(each.line, each.code) for each in messages if each.severity == "error"]
    assert errors == [(5, "return-value"), (7, "tensor-shape")]


@pytest.mark.parametrize("version", ["2.0.0", "2.4.1", "2.5.0+dev.abc123"])
def test_a_tested_mypy_is_taken_in_silence(version, capsys):
    assert issubclass(plugin(version), Plugin)
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize("version", ["2.10.0", "3.0"])
def test_a_newer_mypy_gets_a_warning(version, capsys):
    assert issubclass(plugin(version), Plugin)
    assert f"not with {version}" in capsys.readouterr().err


def test_an_older_mypy_is_told_what_to_install():
    with pytest.raises(CompileError) as refusal:
        plugin("1.20.2")
    assert "needs mypy 2.0 or later, not 1.20.2" in refusal.value.messages[0]


def test_a_mypy_without_the_internals_is_told_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "typedtensor.mypy_plugin.hooks", None)
    with pytest.raises(CompileError) as refusal:
        plugin("3.0")
    assert "cannot load in mypy 3.0" in refusal.value.messages[0]


def test_a_mypy_whose_errors_cannot_be_watched_is_told_what_to_install(monkeypatch):
    monkeypatch.setattr("typedtensor.mypy_plugin.adapter.ErrorWatcher", lambda errors: None)
    with pytest.raises(CompileError) as refusal:
        plugin("3.0")
    assert "cannot load in mypy 3.0" in refusal.value.messages[0]


def test_only_the_adapter_uses_what_is_private_to_mypy():
    private = re.compile(
        r"(from|import) mypy\.(binder|build|check\w+|errors|literals|semanal\w*|server|typeanal)\b"
        r"|errors\.(?!options\b)\w+\("
    )
    folder = ROOT / "typedtensor/mypy_plugin"
    users = {file.name for file in folder.rglob("*.py") if private.search(file.read_text("utf-8"))}
    assert users == {"adapter.py", "__init__.py"}  # which needs only an error to stop mypy with
