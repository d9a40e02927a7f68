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
