"""What looks for mistakes. A judge is opened for a package, and shown one edit at a time."""

import itertools
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
import venv
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from importlib import import_module, resources
from pathlib import Path
from typing import Final, NamedTuple, TypeAlias

from mypy.errorcodes import mypy_error_codes

from scripts.outside import porting
from scripts.outside.mistakes.mistake import PROGRAM, Mistake, program_of
from scripts.outside.mistakes.trials import KILLED, Bench
from scripts.outside.models import Model, Package


class Error(NamedTuple):
    file: str
    line: int
    code: str
    message: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.message}  [{self.code}]"


class NoVerdictError(Exception):
    """The judge crashed, or stopped before it had read the code."""


# The errors in a model's program, with a mistake or with none.
Judge: TypeAlias = Callable[[Model, Mistake | None], list[Error]]

# The README's settings, in an environment that lacks what the packages import for other work.
_SETTINGS: Final = """\
[mypy]
plugins = typedtensor.mypy_plugin
allow_redefinition = true
enable_error_code = tensor-suspicious
python_executable = .venv/bin/python
ignore_missing_imports = true
"""
_INSTALLED: Final = ("typedtensor", "numpy", "ml_dtypes", "einops")
_ERROR: Final = re.compile(r"^(.+?):(\d+): error: (.*)  \[(tensor-[\w-]+)\]$", re.MULTILINE)
_DAEMON: Final = (sys.executable, "-m", "mypy.dmypy")


class Project:
    """A scratch folder that holds mypy's settings, a copy of a ported package, and one program.

    With one program at a time, a model gets no credit for what another's call reveals. Unless the
    project `is_whole`, only the program's errors are shown: else each edit to a layer would have
    all of a package's hundred models checked again.
    """

    def __init__(self, ported: Path, folder: Path, *, is_whole: bool = False) -> None:
        self.folder = folder
        self.packages = sorted(each.parent.name for each in ported.glob("*/__init__.py"))
        for name in self.packages:
            shutil.copytree(ported / name, folder / name, ignore=shutil.ignore_patterns("*.pyc"))
        hidden = [f"[mypy-{name}.*]\nignore_errors = true\n" for name in self.packages]
        settings = _SETTINGS if is_whole else "".join([_SETTINGS, *hidden])
        (folder / "mypy.ini").write_text(settings, encoding="utf-8")
        _make_environment(folder / ".venv")
        self._seconds = itertools.count(int(time.time()) + 1)

    def errors(self, command: list[str], model: Model, mistake: Mistake | None) -> list[Error]:
        self._write(PROGRAM, porting.with_our_imports(program_of(model)))
        if mistake is None:
            return self.check(*command, PROGRAM)
        correct = (self.folder / mistake.file).read_text(encoding="utf-8")
        self._write(mistake.file, mistake.ported_text())
        try:
            return self.check(*command, PROGRAM)
        finally:
            self._write(mistake.file, correct)

    def run(self, *command: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run(command, cwd=self.folder, capture_output=True, text=True)

    def check(self, *command: str) -> list[Error]:
        done = self.run(*command, *self.packages)
        if not re.search(r"^Success: |^Found .* \(checked ", done.stdout, re.MULTILINE):
            raise NoVerdictError(f"{done.stdout[-2000:]}{done.stderr[-2000:]}".strip())
        found = _ERROR.findall(done.stdout)
        return [Error(file, int(line), code, message) for file, line, message, code in found]

    def _write(self, file: str, text: str) -> None:
        (self.folder / file).write_text(text, encoding="utf-8")
        # mypy misses an edit that keeps the file's size and the second of its last change.
        os.utime(self.folder / file, (next(self._seconds),) * 2)


def _make_environment(folder: Path) -> None:
    """One without PyTorch, which the daemon would read for minutes even if told to skip it."""
    venv.create(folder, symlinks=True)
    [site_packages] = folder.glob("lib/*/site-packages")
    for name in _INSTALLED:
        (site_packages / name).symlink_to(str(resources.files(name)))


@contextmanager
def _project(package: Package) -> Iterator[Project]:
    with tempfile.TemporaryDirectory() as folder:
        yield Project(porting.ported(package), Path(folder))


def errors_in(package: Package) -> list[Error]:
    """mypy's in all the files of a package, as it is."""
    with tempfile.TemporaryDirectory() as folder:
        project = Project(porting.ported(package), Path(folder), is_whole=True)
        return project.check(sys.executable, "-m", "mypy")


@contextmanager
def incremental_mypy(package: Package) -> Iterator[Judge]:
    with _project(package) as project:
        yield partial(project.errors, [sys.executable, "-m", "mypy"])


@contextmanager
def mypy_daemon(package: Package) -> Iterator[Judge]:
    with _project(package) as project:
        # After any edit, the daemon checks every function that has an error again. So mypy's own
        # errors, which are not counted, are turned off.
        uncounted = [f"--disable-error-code={name}" for name in mypy_error_codes]
        # The timeout ends a daemon that outlives this process.
        start = partial(project.run, *_DAEMON, "start", "--timeout", "300", "--", *uncounted)

        def judge(model: Model, mistake: Mistake | None) -> list[Error]:
            try:
                return project.errors([*_DAEMON, "check"], model, mistake)
            except NoVerdictError:
                project.run(*_DAEMON, "kill")
                start()
                raise

        start()
        try:
            yield judge
        finally:
            project.run(*_DAEMON, "kill")


def _load_the_dry_run() -> None:
    """Once, where each fork would otherwise."""
    for name in ("typedtensor._dry_run.context", "typedtensor._late_api", "scipy.special"):
        import_module(name)


@contextmanager
def dry_run(package: Package) -> Iterator[Judge]:
    """Any exception counts, on correct code as on a mistake."""
    bench = Bench(package, "typedtensor", "dry_run")
    with bench.process() as process:
        process.submit(_load_the_dry_run).result()

        def judge(model: Model, mistake: Mistake | None) -> list[Error]:
            if (failure := process.submit(bench.failure, model, mistake).result()) is None:
                return []
            if failure == KILLED:
                raise NoVerdictError(failure.message)
            return [Error(failure.file, failure.line, failure.type, failure.message)]

        yield judge


JUDGES: Final[dict[str, Callable[[Package], AbstractContextManager[Judge]]]] = {
    "dmypy": mypy_daemon,
    "mypy": incremental_mypy,
    "dry-run": dry_run,
}
