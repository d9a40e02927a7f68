import re
import runpy
import sys

import pytest

from tests.support.checker import ROOT

EXAMPLE = ROOT / "examples" / "gradient_descent.py"


@pytest.fixture
def run(monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", [EXAMPLE.name, *arguments])
        runpy.run_path(str(EXAMPLE), run_name="__main__")
        return capsys.readouterr().out

    return run


def test_it_learns_the_identity(run, device):
    assert run("--device", device).endswith("learnt y = 1.0000 * x\n")


def test_the_seed_decides_the_run(run):
    assert run("--seed", "1") == run("--seed", "1") != run("--seed", "2")


def test_bad_options_are_explained(run, capsys):
    with pytest.raises(SystemExit, match=r"error: .*abacus"):
        run("--device", "abacus")
    with pytest.raises(SystemExit, match="2"):
        run("--steps", "0")
    assert "--steps must be at least 1" in capsys.readouterr().err


def test_it_needs_no_escape_from_the_checker():
    assert not re.search(r"\b(cast|Any|ignore)\b", EXAMPLE.read_text())
