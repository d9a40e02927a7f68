"""The plugin as a guest in mypy: it keeps to its own business, and survives whatever it is given.

In citizen/*.txt a line `## <title>` starts a file or a case. A case is the body of a function of a
tensor `x` and a bool `flag`; what stands before a line `---` goes at the top of its module.
"""

import os
import re
import shutil
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import pytest

from tests.support.checker import ROOT, parse, run_mypy
from typecheck_tests.generated.comparison import check, compare
from typecheck_tests.generated.programs import Program

pytestmark = pytest.mark.xdist_group("citizen")

CASE = """\
import asyncio, contextlib, dataclasses, enum, functools, operator
from collections.abc import Callable, Iterator
from typing import Any, Final, Literal as L, NamedTuple, Never, ParamSpec, TypeVar, Union
from typing import overload, reveal_type
import typedtensor as tt
import typedtensor.nn.functional as F
from typedtensor import Float32, Shape, Tensor, nn
from typecheck_tests.generated.prelude import B, E, Ts
P = ParamSpec("P")
R = TypeVar("R")
def same(x: Tensor[Float32, Shape[B, E]]) -> Tensor[Float32, Shape[B, E]]: return x
{top}
def program(x: Tensor[Float32, Shape[L[2], L[3]]], flag: bool) -> None:
{body}
def call0() -> None: program(tt.ones(2, 3), True)
def call1() -> None: program(tt.ones(2, 3), False)
"""


def sections(name):
    text = (Path(__file__).parent / "citizen" / name).read_text(encoding="utf-8")
    return dict(re.findall(r"^## (.*)\n((?:(?!## ).*\n)*)", text, re.MULTILINE))


def case(title, code):
    top, _, body = code.rpartition("---\n")
    source = CASE.format(top=top, body=textwrap.indent(body, "    "))
    return Program("case_" + re.sub(r"\W", "_", title) + ".py", source, worlds=[{"B": 2}] * 2)


def written(folder, files):
    """Write the files that differ from what is there. Returns the paths of all."""
    for name, source in files.items():
        path = folder / name
        if not path.exists() or path.read_text(encoding="utf-8") != source:
            # mypy overlooks an edit that keeps a file's size within the same second.
            changed = path.stat().st_mtime + 2 if path.exists() else time.time() - 100
            path.write_text(source, encoding="utf-8")
            os.utime(path, (changed, changed))
    return [folder / name for name in files]


def errors_in(messages):
    return [each for each in messages if each.severity == "error"]


# Odd code

ODD = {title: case(title, code) for title, code in sections("odd.txt").items()}
BROKEN = {title: case(title, code) for title, code in sections("broken.txt").items()}
REBINDING = case(
    "without redefinition",
    """\
# mypy: allow-redefinition=False
---
x = nn.Linear(3, 4)(x)
x = nn.Linear(4, 5)(x)
x @ tt.ones(5)
""",
)


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    programs = [*ODD.values(), *BROKEN.values(), REBINDING]
    found = check(programs, tmp_path_factory.mktemp("cases"))
    return {program.name: messages for program, messages in zip(programs, found, strict=True)}


@pytest.mark.parametrize("title", ODD)
def test_odd_code_passes_and_its_types_are_true(title, reports):
    outcome = compare([ODD[title]], [reports[ODD[title].name]])
    assert not outcome.disagreements, outcome.disagreements[0]
    assert not outcome.counts["cut short"]


@pytest.mark.parametrize("title", BROKEN)
def test_broken_code_draws_errors_and_no_crash(title, reports):
    assert errors_in(reports[BROKEN[title].name])


def test_it_says_once_that_redefinition_is_missing(reports):
    [error] = errors_in(reports[REBINDING.name])
    assert "set allow_redefinition = true" in error.text


# Other people's code and plugins

BYSTANDERS = sections("bystanders.txt")
OTHERS = {name: BYSTANDERS[name] for name in ("plain.py", "validated.py")}


def with_plugins(folder, plugins, files):
    settings = f"plugins = {plugins}"
    return sorted(run_mypy(folder, *written(folder, files), plugin=False, settings=settings))


@pytest.fixture(scope="module")
def without_us(tmp_path_factory):
    messages = with_plugins(tmp_path_factory.mktemp("without"), "pydantic.mypy", OTHERS)
    assert {each.file for each in errors_in(messages)} == set(OTHERS)
    return messages


@pytest.mark.parametrize(
    "plugins", ["typedtensor.mypy_plugin, pydantic.mypy", "pydantic.mypy, typedtensor.mypy_plugin"]
)
def test_other_code_and_pydantic_are_left_as_they_are(plugins, without_us, tmp_path):
    messages = with_plugins(tmp_path, plugins, BYSTANDERS)
    assert [each for each in messages if each.file in OTHERS] == without_us
    both = [(each.line, each.code) for each in messages if each.file == "both.py"]
    assert both == [(11, "tensor-shape"), (12, "call-arg")]


# The ways to run mypy

# Each is made to a project with signatures. Beside some, a body changes in one without.
EDITS = [
    [("train.py", "tt.ones(batch, 3, 9)", "tt.ones(batch, 3, 11)"), ("widths.py", "8", "16")],
    [
        ("sizes.py", "WIDTH: Final = 8", "WIDTH: Final = 4"),
        ("tools.py", "return None", "import typedtensor as tt; return tt.ones(2, 3)"),
    ],
    [("blocks.py", "stride=2", "stride=1")],
    [("blocks.py", "self.parts = 3", "self.parts = 5")],
    [("model.py", "CLASSES: Final = 10", "CLASSES: Final = 16")],
    [("widths.py", "16", "8")],
]
VERSIONS = [sections("project.txt") | sections("followed.txt")]
for edits in EDITS:
    last = VERSIONS[-1]
    VERSIONS.append(last | {file: last[file].replace(old, new) for file, old, new in edits})
VERSIONS.append(VERSIONS[0])


def checked(folder, files, *options):
    settings = "disable_error_code = no-untyped-def, no-untyped-call"
    found = run_mypy(folder, *options, *written(folder, files), settings=settings)
    return comparable(found)


def comparable(messages):
    """In order, and without the folders in the paths that they mention."""
    return sorted(e._replace(text=re.sub(r"(?<= at )\S*[/\\]", "", e.text)) for e in messages)


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return tmp_path_factory.mktemp("project")


@pytest.fixture(scope="module")
def answers(project):
    """What mypy says of each version: cold of the first, and then with only the library cached."""
    found = [checked(project, VERSIONS[0])]
    for number, version in enumerate(VERSIONS[1:]):
        touched = {name: f"{source}# {number}\n" for name, source in version.items()}
        found.append(checked(project, touched))
        assert found[-1] != found[-2], "an edit that changes nothing tests nothing"
    return found


def test_the_library_reads_the_same_from_the_cache(answers):
    assert [(each.file, each.code) for each in errors_in(answers[0])] == [
        ("train.py", "tensor-shape")
    ]
    assert answers[-1] == answers[0]


def test_results_follow_the_bodies_in_other_files(answers):
    def gist(messages):
        return [
            each.code or re.sub(r'^.*is "|"$|\w+\.|Literal', "", each.text)
            for each in messages
            if each.file in ("indirect.py", "main.py")
        ]

    narrow, wide, noise = (f"Tensor[Float32, Shape[[2], [{n}]]]" for n in (8, 16, 3))
    assert gist(answers[0]) == ["Any", narrow]
    assert gist(answers[1]) == ["Any", wide, "tensor-shape"]
    assert gist(answers[2]) == ["tensor-shape", noise, wide, "tensor-shape"]
    assert gist(answers[-2]) == ["tensor-shape", noise, narrow]


def test_incremental_runs_agree(answers, project, tmp_path):
    shutil.copytree(project / ".mypy_cache", tmp_path / ".mypy_cache")
    for version, expected in zip(VERSIONS, answers, strict=True):
        assert checked(tmp_path, version) == expected


def test_parallel_runs_agree(answers, tmp_path):
    for version, expected in zip(VERSIONS[:3], answers, strict=False):
        assert checked(tmp_path, version, "--num-workers=2") == expected


def test_the_daemon_agrees(answers, project, tmp_path):
    def dmypy(*arguments):
        command = [sys.executable, "-m", "mypy.dmypy", "--status-file", tmp_path / "status.json"]
        return subprocess.run([*command, *arguments], cwd=ROOT, capture_output=True, text=True)

    try:
        for version, expected in zip(VERSIONS, answers, strict=True):
            files = written(tmp_path, version)
            done = dmypy(
                "run", "--timeout=300", "--", "--config-file", project / "mypy.ini", *files
            )
            assert done.returncode == 1, done.stdout + done.stderr
            assert "Restarting" not in done.stdout
            assert comparable(parse(done.stdout)) == expected
    finally:
        dmypy("kill")
