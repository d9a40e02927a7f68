import contextlib
import io
import runpy
import sys

import pytest

from tests.support.checker import ROOT


@pytest.fixture
def example(monkeypatch, capsys, tmp_path):
    """Runs an example's command line in a folder of its own, and gives what it prints."""
    monkeypatch.chdir(tmp_path)

    def run(command, *arguments):
        name, *words = command.split()
        monkeypatch.setattr(sys, "argv", [name, *words, *map(str, arguments)])
        capsys.readouterr()
        runpy.run_path(str(ROOT / "examples" / name), run_name="__main__")
        return capsys.readouterr().out

    return run


@pytest.fixture
def refusal(example, capsys):
    """Runs a command line that must fail, and gives what it says."""

    def run(command, *arguments):
        with pytest.raises(SystemExit) as stop:
            example(command, *arguments)
        assert stop.value.code
        return capsys.readouterr().err + str(stop.value)

    return run


@pytest.fixture
def in_ascii(example):
    """Runs a command line whose output, like a pipe on Windows, cannot hold every character."""

    def run(command, *arguments):
        with contextlib.redirect_stdout(io.TextIOWrapper(io.BytesIO(), "ascii")) as output:
            example(command, *arguments)
        output.seek(0)
        return output.read()

    return run


@pytest.fixture
def interrupt(monkeypatch):
    """Arranges for Ctrl-C to come, once, after an optimizer has taken so many steps."""

    def after(steps, optimizer):
        counts, step = iter(range(steps, -1, -1)), optimizer.step

        def counted(self):
            if next(counts, None) == 0:
                raise KeyboardInterrupt
            return step(self)

        monkeypatch.setattr(optimizer, "step", counted)

    return after
