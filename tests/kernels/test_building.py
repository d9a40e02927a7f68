"""What setup.py asks of the compiler, and what users hear when it fails."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]

PROGRAM = """
import multiprocessing
import typedtensor as tt

tt.ones(1)
if __name__ == "__main__":
    worker = multiprocessing.get_context("spawn").Process(target=print)
    worker.start()
    worker.join()
    tt.show_config()
"""


def run(*arguments, cwd, **variables):
    kept = {name: value for name, value in os.environ.items() if "TYPEDTENSOR" not in name}
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(
        command, cwd=cwd, env=kept | variables, capture_output=True, text=True, check=True
    )


def build(folder, script, **variables):
    """Build into `folder`, with a shell script for a compiler, or with none."""
    compiler = folder / "compiler"
    if script is not None:
        compiler.write_text(f"#!/bin/sh\n{script}\n")
        compiler.chmod(0o755)
    command = ["setup.py", "build_ext", "--build-lib", folder, "--build-temp", folder / "objects"]
    run(*command, cwd=ROOT, CC=str(compiler), CXX=str(compiler), **variables)


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        (None, "No such file"),
        ("echo 'In a.h:\na.h:1: fatal error: no Python.h\nStopped.' >&2; false", "no Python.h"),
    ],
    ids=["no compiler", "a complaint"],
)
def test_an_install_without_kernels_says_why_once(tmp_path, script, reason):
    ignored = shutil.ignore_patterns("*.so")
    shutil.copytree(ROOT / "typedtensor", tmp_path / "typedtensor", ignore=ignored)
    build(tmp_path, script)
    (tmp_path / "program.py").write_text(PROGRAM)
    done = run("program.py", cwd=tmp_path)
    assert done.stderr.count(reason) == done.stdout.count(reason) == 1
    if script is None:
        assert not run("program.py", cwd=tmp_path, TYPEDTENSOR_KERNELS="numpy").stderr


@pytest.mark.parametrize("architectures", ["-arch arm64 -arch x86_64", "-arch arm64"])
def test_x86_flags_reach_only_the_x86_half_of_a_universal_build(tmp_path, architectures):
    log = tmp_path / "log"
    build(tmp_path, f'echo "$@" >> "{log}"; false', ARCHFLAGS=architectures)
    commands = log.read_text()
    assert ("-mavx2" in commands) == ("x86_64" in architectures)
    for flag in ("-mavx", "-mfma"):
        assert commands.count(flag) == commands.count(f"-Xarch_x86_64 {flag}")
