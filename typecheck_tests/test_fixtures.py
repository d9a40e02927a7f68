"""mypy with the plugin, in one run over the fixtures, the examples and the code in the docs.

A line that must be refused ends in `# error: <start of the message>`, in fixtures followed by
`[<code>]`. Every other line must pass. What passes is also run.
The programs in pass/ must suit checkers with no plugin too, unlike those in needs_plugin/.
"""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.checker import ROOT, run_mypy

pytestmark = pytest.mark.xdist_group("fixtures")

HERE = Path(__file__).parent
RUNNABLE = sorted(
    file for folder in ("pass", "needs_plugin", "models") for file in HERE.glob(f"{folder}/*.py")
)
FILES = [
    *RUNNABLE,
    *sorted([*HERE.glob("fail/*.py"), *HERE.glob("reveal/*.py"), *ROOT.glob("examples/*.py")]),
]


def code_of(page):
    """A page's Python blocks as one script, with each line where it is on the page."""
    lines, inside = [], None
    for line in page.read_text(encoding="utf-8").splitlines():
        fence = re.fullmatch(r"( *)```(\w*)", line)
        lines.append("" if fence or inside is None else line[inside:])
        if fence:
            inside = len(fence[1]) if fence[2] == "python" else None
    return "\n".join(lines) + "\n"


PAGES = {
    f"page_{page.parent.name}_{page.stem}.py".replace("-", "_"): code
    for page in [ROOT / "README.md", ROOT / "examples/README.md", *sorted(ROOT.glob("docs/*.md"))]
    if (code := code_of(page)).strip()
}
SOURCES = {file.name: file.read_text(encoding="utf-8") for file in FILES} | PAGES


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("fixtures")


@pytest.fixture(scope="module")
def report(folder):
    assert len(SOURCES) == len(FILES) + len(PAGES), "two fixtures share a name"
    for name, code in PAGES.items():
        (folder / name).write_text(code, encoding="utf-8")
    pages = [folder / name for name in PAGES]
    return run_mypy(folder, *FILES, *pages, settings="enable_error_code = tensor-suspicious")


@pytest.mark.parametrize("name", SOURCES)
def test_mypy_refuses_the_marked_lines_and_no_others(name, report):
    marks = (
        re.search(r"# error: (.*?)(?: +\[([\w-]+)\])?$", line) for line in SOURCES[name].split("\n")
    )
    expected = {number: mark.groups() for number, mark in enumerate(marks, 1) if mark}
    errors = [each for each in report if each.file == name and each.severity == "error"]
    assert [each.line for each in errors] == list(expected), errors
    for error in errors:
        start, code = expected[error.line]
        assert error.text.startswith(start)
        assert error.code == code or (code is None and not (HERE / "fail" / name).exists())


@pytest.mark.parametrize("file", RUNNABLE, ids=lambda file: file.name)
def test_what_passes_runs(file):
    runpy.run_path(str(file), run_name="__main__")


@pytest.mark.parametrize("name", PAGES)
def test_the_code_in_the_docs_runs(name, tmp_path):
    accepted = re.sub(r"^( *).*# error: .*$", r"\1pass", PAGES[name], flags=re.MULTILINE)
    (tmp_path / name).write_text(accepted, encoding="utf-8")
    done = subprocess.run([sys.executable, name], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_code_that_users_copy_never_escapes_the_checker():
    for file in [*HERE.glob("models/*.py"), *ROOT.glob("examples/*.py")]:
        assert not re.search(r"\bcast\(|\bAny\b|type: ?ignore", SOURCES[file.name]), file
