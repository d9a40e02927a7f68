"""Run the tests of the CPU kernels under AddressSanitizer and UBSan. It needs GCC and Linux."""

import argparse
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Final

ROOT: Final = Path(__file__).resolve().parents[1]
SANITIZERS: Final = "-fsanitize=address,undefined"
# These tests are about the buffer cache or the address space, and the sanitizer replaces both.
UNSUITED: Final = "test_the_cache_reuses or after_memory_runs_out or needs_no_room"


def runnable_builds() -> list[str]:
    flags = Path("/proc/cpuinfo").read_text().split()
    return ["baseline", *["avx2"] * ("avx2" in flags), *["avx512"] * ("avx512vl" in flags)]


def build(folder: Path, builds: list[str], macros: str) -> None:
    """Make `folder` a copy of the package and its tests, with instrumented kernels."""
    for name in ("typedtensor", "tests"):
        shutil.rmtree(folder / name, ignore_errors=True)
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("*.so"))
    shutil.copy(ROOT / "pyproject.toml", folder)
    flags = f"{SANITIZERS} -fno-sanitize-recover=all -fno-wrapv -fno-omit-frame-pointer {macros}"
    variables = {"CFLAGS": flags, "CXXFLAGS": flags, "LDFLAGS": SANITIZERS}
    variables["TYPEDTENSOR_BUILDS"] = " ".join(builds)
    places = ["--build-lib", str(folder), "--build-temp", str(folder / "objects")]
    command = [sys.executable, "setup.py", "--quiet", "build_ext", "--debug", *places]
    subprocess.run(command, cwd=ROOT, env=os.environ | variables, check=True)
    for name in builds:  # to setup.py, a kernel that does not compile is no error
        if not any(folder.glob(f"typedtensor/_backend/cpu/_{name}.*.so")):
            sys.exit(f"the {name} build failed")


def library(name: str) -> str:
    command = [os.environ.get("CXX", "g++"), f"-print-file-name={name}"]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to pytest.")
    parser.add_argument(
        "--emulate-avx512",
        action="store_true",
        help="test the sizes of that build's vectors and tiles, and its bfloat16 path, on any CPU",
    )
    options, for_pytest = parser.parse_known_args()
    if options.emulate_avx512:
        folder = ROOT / "build" / "emulated"
        build(folder, ["baseline"], "-DEMULATE_AVX512 -Wno-psabi")
    else:
        folder = ROOT / "build" / "sanitized"
        build(folder, runnable_builds(), "")
    variables = {
        # The sanitizer must come first, and needs the C++ library to follow exceptions.
        "LD_PRELOAD": f"{library('libasan.so')} {library('libstdc++.so')}",
        "ASAN_OPTIONS": "detect_leaks=0:allocator_may_return_null=1",
        "UBSAN_OPTIONS": "print_stacktrace=1",
        "TYPEDTENSOR_KERNELS": "",
    }
    tests = ["tests/kernels", "-k", f"not ({UNSUITED})", "--capture=sys", *for_pytest]
    tests.append("--ignore=tests/kernels/test_building.py")  # it runs setup.py, and no kernel
    command = [sys.executable, "-m", "pytest", *tests]
    sys.exit(subprocess.run(command, cwd=folder, env=os.environ | variables).returncode)


if __name__ == "__main__":
    main()
