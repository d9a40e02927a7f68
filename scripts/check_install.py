"""Install the package as users do, outside the checkout, and check that the example works there."""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
import venv
import zipfile
from pathlib import Path
from typing import Final

ROOT: Final = Path(__file__).resolve().parents[1]
LEAST_ACCURACY: Final = 60.0  # after two epochs on the sample; chance is 10


def run(*command: str | Path, cwd: Path, **variables: str) -> str:
    """Run a command that must succeed, and return what it printed."""
    inherited = {k: v for k, v in os.environ.items() if k not in ("PYTHONPATH", "MYPYPATH")}
    done = subprocess.run(
        command, cwd=cwd, env=inherited | variables, capture_output=True, text=True
    )
    if done.returncode:
        sys.exit(f"{done.stdout}{done.stderr}\nfailed: {' '.join(map(str, command))}")
    return done.stdout


def check(name: str, source: str | Path, folder: Path, *, compiled: bool) -> None:
    """Install `source` in place of what `folder`'s environment has, and try the example."""
    print(f"== {name}", flush=True)
    python, examples = folder / "venv" / "bin" / "python", folder / "examples"
    run(python, "-m", "pip", "uninstall", "--yes", "typedtensor", cwd=folder)
    url = source.as_uri() if isinstance(source, Path) else source
    no_compiler = {} if compiled else {"CC": "no-such-compiler", "CXX": "no-such-compiler"}
    requirements = [url, "typedtensor[mypy]", "types-tqdm"]
    run(python, "-m", "pip", "install", *requirements, cwd=folder, **no_compiler)

    config = run(python, "-c", "import typedtensor as tt; tt.show_config()", cwd=examples)
    print(config, end="")
    if ("compiled" in config) != compiled:
        sys.exit(f"expected to run on {'the compiled kernels' if compiled else 'the numpy forms'}")
    print(run(python, "-m", "mypy", "lenet.py", cwd=examples), end="")
    report = run(python, "lenet.py", "--epochs", "2", cwd=examples)
    print(report, end="")
    accuracy = re.search(r"([\d.]+)%", report)
    if accuracy is None or float(accuracy[1]) < LEAST_ACCURACY:
        sys.exit(f"expected an accuracy of at least {LEAST_ACCURACY}%")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--git", action="store_true", help="also install the last commit from a git+file:// URL"
    )
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        shutil.copytree(ROOT / "examples", folder / "examples", ignore=shutil.ignore_patterns(".*"))
        venv.create(folder / "venv", with_pip=True)
        # With no options, `build` makes the sdist, and then the wheel out of that.
        run(sys.executable, "-m", "build", "--outdir", folder, ROOT, cwd=folder)
        (sdist,), (wheel,) = folder.glob("*.tar.gz"), folder.glob("*.whl")
        with zipfile.ZipFile(wheel) as archive:
            files = archive.namelist()
        if strays := [file for file in files if not file.startswith("typedtensor")]:
            sys.exit(f"the wheel holds more than the package: {strays}")
        if "typedtensor/_tensor/signatures.pyi" not in files:
            sys.exit("the wheel lacks the generated signatures")
        for source in (ROOT / "kernels" / "cuda").iterdir():
            if f"typedtensor/_backend/cuda/sources/{source.name}" not in files:
                sys.exit(f"the wheel lacks {source.name}")

        check("a wheel built out of the sdist", wheel, folder, compiled=True)
        check("the sdist, with no compiler", sdist, folder, compiled=False)
        if args.git:
            check("a git URL", f"git+{ROOT.as_uri()}", folder, compiled=True)


if __name__ == "__main__":
    main()
