"""Running each of the four checkers, with no plugin, over a folder of files."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

from tests.support.checker import ROOT, Message, run_mypy


def _run(folder, *command):
    # The wrapper of pyright would otherwise ask PyPI for its latest version.
    environment = os.environ | {"PYRIGHT_PYTHON_IGNORE_WARNINGS": "1"}
    done = subprocess.run(
        [sys.executable, "-m", *command],
        cwd=folder,
        env=environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode in (0, 1), done.stdout + done.stderr
    return done.stdout


def _messages(report, pattern):
    return [
        Message(Path(file).name, int(line), _severity(severity), text, None)
        for file, line, severity, text in (
            match.group("file", "line", "severity", "text")
            for match in re.finditer(pattern, report, re.MULTILINE)
        )
    ]


def _severity(name):
    return "note" if name.lower().startswith("info") else "error"


def mypy(folder, files):
    return run_mypy(folder, *files, plugin=False)


def pyright(folder, files):
    settings = {"extraPaths": [str(ROOT)], "reportUnusedExpression": False}
    (folder / "pyrightconfig.json").write_text(json.dumps(settings))
    report = _run(folder, "pyright", "--outputjson", "--pythonpath", sys.executable, *files)
    return [
        Message(
            Path(each["file"]).name,
            each["range"]["start"]["line"] + 1,
            _severity(each["severity"]),
            each["message"],
            each.get("rule"),
        )
        for each in json.loads(report)["generalDiagnostics"]
    ]


def ty(folder, files):
    options = ["--python", sys.executable, "--extra-search-path", ROOT]
    report = _run(folder, "ty", "check", "--output-format", "concise", *options, *files)
    return _messages(report, r"^(?P<file>.+?):(?P<line>\d+):\d+: (?P<severity>\w+)(?P<text>.*)$")


def pyrefly(folder, files):
    (folder / "pyrefly.toml").write_text(f"search-path = [{json.dumps(str(ROOT))}]\n")
    options = ["--python-interpreter-path", sys.executable, "--min-severity", "info"]
    report = _run(folder, "pyrefly", "check", "--output-format", "min-text", *options, *files)
    return _messages(
        report, r"^ ?(?P<severity>[A-Z]+) (?P<file>.+?):(?P<line>\d+):\S+ (?P<text>.*)$"
    )


CHECKERS = {checker.__name__: checker for checker in (mypy, pyright, ty, pyrefly)}


def revealed(text):
    """The type in a checker's note, spelled as `Tensor[Float32]`, with `?` for what is unknown."""
    match = re.search(r'(?:is "|type: `?)(.*?)(?:"|`| \[reveal-type\])$', text)
    assert match, text
    spelled = re.sub(r"\w+\.(?=\w)|@\w+", "", match[1])
    spelled = re.sub(r"\b(Any|Unknown)\b", "?", spelled)
    spelled = re.sub(r"\b(Tensor|Parameter)\b(?!\[)", r"\1[?]", spelled)
    return re.sub(r"(, \?)+\]", "]", spelled)
