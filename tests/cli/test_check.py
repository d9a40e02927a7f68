"""`typedtensor check`."""

import subprocess
import sys

import pytest
from mypy.fscache import FileSystemCache

from tests.support.checker import parse
from typedtensor._cli import main, mypy_settings

pytestmark = pytest.mark.xdist_group("cli")

OURS = "typedtensor.mypy_plugin"
MODEL = """\
from typing import Literal as L, TypeVar
from typedtensor import Float32, Shape, Tensor
B = TypeVar("B", bound=int)

def loss(x: Tensor[Float32, Shape[B, L[1]]], y: Tensor[Float32, Shape[B]]) -> None:
    x - y
    x = x.T
    x @ x.expand(3, -1).T @ x.expand(2, -1)
"""
THEIR_PLUGIN = """\
from mypy.plugin import Plugin

class Theirs(Plugin):
    def get_function_hook(self, name):
        def refuse(call):
            call.api.fail("refused by theirs", call.context)
            return call.default_return_type
        return refuse if name == "model.banned" else None

def plugin(version):
    return Theirs
"""


def check(*arguments):
    # The server's parser, so that one cache serves both.
    command = [sys.executable, "-m", "typedtensor", "check", "--", "--no-native-parser"]
    return subprocess.run([*command, *arguments], capture_output=True, text=True)


def options_with(project, name, settings, *arguments):
    (project / "model.py").touch()
    (project / name).write_text(settings)
    return mypy_settings.configured(arguments, FileSystemCache(), cache="ours")[1]


def test_it_needs_no_settings(project):
    (project / "model.py").write_text(MODEL)
    done = check("model.py")
    found = [(each.line, each.code) for each in parse(done.stdout)]
    assert found == [(6, "tensor-suspicious"), (8, "tensor-shape")], done.stdout + done.stderr
    assert done.stdout.endswith("Found 2 errors in 1 file (checked 1 source file)\n")
    assert done.returncode == 1

    (project / "model.py").write_text(MODEL.partition("    x - y")[0] + "    x = x.T")
    done = check()
    assert (done.returncode, done.stdout) == (0, "Success: no issues found in 1 source file\n")


def test_a_projects_own_plugin_runs_too(project, monkeypatch):
    monkeypatch.delenv("MYPY_CACHE_DIR")
    (project / "theirs.py").write_text(THEIR_PLUGIN)
    (project / "model.py").write_text("def banned() -> None: ...\nbanned()")
    (project / "setup.cfg").write_text("[mypy]\nplugins = theirs.py\nfiles = model.py")
    assert [each.text for each in parse(check().stdout)] == ["refused by theirs"]


@pytest.mark.parametrize(("path", "words"), [("none.py", "none.py"), ("broken.py", "[syntax]")])
def test_it_exits_with_2_if_it_could_not_run(project, path, words):
    (project / "broken.py").write_text("x = (")
    done = check(path)
    assert done.returncode == 2
    assert words in done.stdout + done.stderr


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("pyproject.toml", "[tool.mypy]\nstrict = true\nplugins = ['theirs']"),
        *(
            (n, "[mypy]\nstrict = true\nplugins = theirs")
            for n in ("mypy.ini", ".mypy.ini", "setup.cfg")
        ),
    ],
)
def test_ours_are_added_to_a_projects_settings(project, name, settings):
    options = options_with(project, name, settings)
    assert options.plugins == ["theirs", OURS]
    assert options.enable_error_code == ["tensor-suspicious"]
    assert options.disallow_untyped_defs
    assert options.allow_redefinition


def test_what_a_project_has_set_stays(project):
    settings = f"[mypy]\nplugins = {OURS}\ndisable_error_code = tensor-suspicious"
    options = options_with(project, "mypy.ini", settings)
    assert (options.plugins, options.enable_error_code) == ([OURS], [])


@pytest.mark.parametrize("section", ["", "[mypy-model]\n"])
@pytest.mark.parametrize(
    "setting",
    ["allow_redefinition = false", "allow_redefinition_old = true", "local_partial_types = false"],
)
def test_redefinition_stays_off_where_the_project_rules_it_out(project, section, setting):
    options = options_with(project, "mypy.ini", f"[mypy]\n{section}{setting}")
    assert not options.clone_for_module("model").allow_redefinition


def test_the_library_is_read_though_imports_are_skipped(project):
    options = options_with(project, "mypy.ini", "[mypy]\nfollow_imports = skip")
    assert options.clone_for_module("typedtensor.nn").follow_imports == "silent"
    assert options.clone_for_module("other").follow_imports == "skip"


@pytest.mark.parametrize(
    ("command", "missing", "extra"), [("check", "mypy", "mypy"), ("lsp", "pygls", "lsp")]
)
def test_a_missing_extra_is_named(monkeypatch, capsys, command, missing, extra):
    monkeypatch.setitem(sys.modules, missing, None)
    assert main([command]) == 2
    assert f'pip install ".[{extra}]"' in capsys.readouterr().err
