import re
import runpy
import sys

import pytest

from tests.support.checker import ROOT

EXAMPLE = ROOT / "examples" / "sequence.py"


@pytest.fixture
def sequence(monkeypatch, capsys, tmp_path):
    def run(*arguments):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "argv", ["sequence.py", *map(str, arguments)])
        runpy.run_path(str(EXAMPLE), run_name="__main__")
        return capsys.readouterr()

    return run


def test_it_learns_and_saves_a_plot(sequence, tmp_path, device):
    output = sequence("--steps", 60, "--device", device)
    # Predicting zero would score 0.5.
    assert float(re.findall(r"loss ([\d.]+)", output.err)[-1]) < 0.1
    assert "unaided steps" in output.out
    assert (tmp_path / "sequence.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("option", [("--steps", 0), ("--plot", "no/a.png"), ("--device", "abacus")])
def test_a_bad_option_stops_it_before_training(sequence, capsys, option):
    with pytest.raises(SystemExit) as stop:
        sequence(*option)
    message = capsys.readouterr().err + str(stop.value)
    assert "error: " in message
    assert "loss" not in message
