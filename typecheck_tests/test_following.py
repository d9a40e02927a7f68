"""The analysis inside mypy: its errors, and the types that it fills in."""

import re
import shutil
import subprocess
import sys

import pytest

from tests.support.checker import CONFIG, PLUGIN, SILENT_LIBRARY, parse
from typecheck_tests.test_citizen import sections, written

pytestmark = pytest.mark.xdist_group("following")

SETTINGS = """\
enable_error_code = tensor-suspicious
disable_error_code = no-untyped-def, no-untyped-call
[mypy-quiet]
disable_error_code = tensor-shape
[mypy-silent]
follow_imports = silent
[mypy-skipped]
follow_imports = skip
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    made = tmp_path_factory.mktemp("following")
    (made / "mypy.ini").write_text(CONFIG + PLUGIN + SETTINGS + SILENT_LIBRARY)
    return made


def run(folder, *arguments):
    command = [sys.executable, "-m", "mypy", *arguments]
    done = subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8")
    assert done.returncode in (0, 1), done.stdout + done.stderr
    return done


def messages(folder, *arguments):
    return sorted(parse(run(folder, *arguments).stdout))


# What is reported

CASES = sections("findings.txt")
IMPORTED = ("silent.py", "skipped.py")


@pytest.fixture(scope="module")
def report(folder):
    written(folder, CASES)
    return messages(folder, *(name for name in CASES if name not in IMPORTED))


@pytest.mark.parametrize("name", CASES)
def test_the_marked_lines_are_refused_once_and_no_others(name, report):
    lines = enumerate(CASES[name].split("\n"), 1)
    expected = [(n, mark[1]) for n, line in lines if (mark := re.search(r"# ([\w-]+)$", line))]
    assert [(each.line, each.code) for each in report if each.file == name] == expected


def test_an_error_names_the_op_and_the_call(report):
    [error] = [each for each in report if each.file == "caller.py"]
    assert "model.py:10" in error.text
    assert "caller.py:4" in error.text


def test_a_shadow_file_and_a_text_are_followed(folder, report):
    written(folder, {"shadow.txt": CASES["model.py"].replace("randn(4, 100)", "randn(4, 784)")})
    assert not messages(folder, "--shadow-file", "model.py", "shadow.txt", "caller.py")
    assert [each.line for each in messages(folder, "-c", CASES["caller.py"])] == [4]


# What a run costs


def test_mypy_is_not_led_from_the_library_to_other_frameworks(folder, report):
    log = run(folder, "--verbose", "caller.py").stderr
    assert "Metadata fresh for typedtensor.nn:" in log
    assert not re.search(r"Metadata fresh for (einops|torch):", log)


def test_only_an_edit_to_a_followed_file_has_other_files_checked_again(folder, tmp_path):
    def checked_after(project, name, old, new):
        written(project, {name: files[name].replace(old, new)})
        log = run(project, "--verbose", "main.py", "indirect.py").stderr
        return set(re.findall(r"Scheduling SCC.*?\((.*?)\)", log))

    written(folder, files := sections("followed.txt"))
    run(folder, "main.py", "indirect.py")
    assert checked_after(folder, "unrelated.py", "1", "2") == {"unrelated"}
    moved = shutil.copytree(folder, tmp_path / "a copy")
    assert checked_after(moved, "widths.py", "8", "16") == {"widths", "net", "state", "main"}
