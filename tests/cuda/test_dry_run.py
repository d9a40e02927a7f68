"""The stand-in is only a reading of CuPy, so the backend also meets the installed CuPy itself."""

import subprocess
import sys
from pathlib import Path

import pytest


def test_cupy_takes_every_call_and_a_step_never_waits(on_hardware):
    if on_hardware:
        pytest.skip("the hollow driver is for machines with no GPU")
    command = [sys.executable, "-m", "tests.cuda.dry_run"]
    assert "rows agree" in subprocess.check_output(
        command, text=True, cwd=Path(__file__).parents[2]
    )


def test_steps_keep_to_their_launches(on_hardware):
    if on_hardware:
        pytest.skip("the hollow driver is for machines with no GPU")
    command = [sys.executable, "-m", "benchmarks.launches"]
    table = subprocess.check_output(command, text=True, cwd=Path(__file__).parents[2])
    rows = [line.replace(",", "").split("|")[1:4] for line in table.splitlines()[2:]]
    launches = {title.split()[0]: int(count) for title, count, _ in rows}
    limits = {"MLP": 30, "ResNet-18": 450, "GPT": 300, "Two": 4000, "nn.LSTM": 900}
    assert all(limit / 2 < launches[name] < limit for name, limit in limits.items()), table
    assert not any(int(waits) for *_, waits in rows), table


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
