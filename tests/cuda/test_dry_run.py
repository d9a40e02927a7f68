"""The stand-in is only a reading of CuPy, so the backend also meets the installed CuPy itself."""

import subprocess
import sys
from pathlib import Path

import pytest


def test_cupy_takes_every_call_and_waits_only_to_check_indices(on_hardware):
    if on_hardware:
        pytest.skip("the hollow driver is for machines with no GPU")
    command = [sys.executable, "-m", "tests.cuda.dry_run"]
    assert "rows agree" in subprocess.check_output(
        command, text=True, cwd=Path(__file__).parents[2]
    )


def test_the_driver_is_asked_for_no_more_than_is_needed(on_hardware):
    if on_hardware:
        pytest.skip("the hollow driver is for machines with no GPU")
    command = [sys.executable, "-m", "tests.cuda.driver_calls"]
    subprocess.run(command, check=True, cwd=Path(__file__).parents[2])


def test_the_emulating_driver_gives_values(on_hardware):
    if on_hardware:
        pytest.skip("the emulating driver is for machines with no GPU")
    script = """
import tests.cuda.emulating_driver
import typedtensor as tt
x = tt.tensor([[1.0, 2.0], [3.0, 4.0]], device="cuda:1")
print((x @ x + 1).cumsum(1).max().item())
"""
    command = [sys.executable, "-c", script]
    assert subprocess.check_output(command, text=True, cwd=Path(__file__).parents[2]) == "39.0\n"
