"""`typedtensor shapes`. In these programs, `#: text` says what is shown beside the line."""

import json
import re
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from typedtensor._cli import main

ROOT = Path(__file__).parents[2]
PRELUDE = """\
from typing import Literal as L, TypeVar
import typedtensor as tt
from typedtensor import Float32, Shape, Tensor, nn
B = TypeVar("B", bound=int)
"""
NET = """
class Net(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.head = nn.Linear(4, width)

    def forward(self, x: Tensor[Float32, Shape[B, L[4]]]):  #: x: Float32 ({batch}, 4)
        return self.head(x)  #: Float32 ({batch}, {width})
"""
PROGRAMS = {
    "a body that no call reaches": NET.format(batch="B", width="width"),
    "a body that a call reaches": NET.format(batch=2, width=7)
    + "Net(7)(tt.zeros(2, 4))  #: Float32 (2, 7)",
    "what a call leaves open comes from the signature": NET.format(batch="B", width=7)
    + "Net(7)(tt.load('x'))  #: Float32 (?, 7)",
    "calls from a function that nothing calls": NET.format(batch="n", width=3)
    + "def use(n: int):\n    Net(3)(tt.zeros(n, 4))  #: Float32 (n, 3)",
    "a few of several calls": """
        def rows(n):
            return tt.zeros(n)  #: Float32 (1,) | Float32 (2,) | Float32 (3,) | 2 more
        made = [len(rows(n)) for n in (1, 2, 1, 3, 4, 5)]
    """,
    "a branch that no call takes": """
        def pad(x: Tensor[Float32, Shape[B]], wide: bool):  #: x: Float32 (3,)
            if wide:
                return x.repeat(2)  #: Float32 (2*B,)
            return x  #: Float32 (3,)
        pad(tt.zeros(3), False)  #: Float32 (3,)
    """,
    "a count is not guessed": """
        def stacked(depth: int):
            return tt.stack([tt.zeros(2)] * depth)  #: Float32 (depth, 2)
    """,
    "nor is an option's value": """
        import argparse
        parser = argparse.ArgumentParser()
        parser.add_argument("--width", type=int, default=8)
        x = tt.zeros(2, parser.parse_args().width)  #: Float32 (2, width)
    """,
    "generic aliases": """
        Rows = Tensor[Float32, Shape[B, L[4]]]
        def first(x: Rows[L[9]]):  #: x: Float32 (9, 4)
            print(x)
    """,
    "several on a line": """
        a, b, n, c = tt.zeros(2), tt.ones(2), 3, tt.arange(3)  #: a, b: Float32 (2,); c: Int64 (3,)
        pair = a, None, 1  #: (Float32 (2,), None, _)
        parts = list(tt.zeros(5, 2))  #: [5 of Float32 (2,)]
        if (total := a.sum()) > 0:  #: Float32 ()
            pass
    """,
    "what is not known": """
        from elsewhere import change
        lost = change(tt.zeros(2))  #: ?
        other = change(2)
        chosen = tt.zeros(3).nonzero()  #: Int64 (?, 1)
        def bare(x: Tensor):  #: x: Tensor (...)
            print(x)
    """,
}
MISTAKE = PRELUDE + "x = tt.zeros(2, 3)\ny = x @ x{comment}\nz = x.T\n"


@pytest.fixture
def shapes(project, capsys):
    def run(*options, **files):
        for name, source in files.items():
            text = source if isinstance(source, bytes) else source.encode()
            (project / f"{name}.py").write_bytes(text)
        status = main(["shapes", *options, *(f"{name}.py" for name in files)])
        return status, "".join(capsys.readouterr())

    return run


def assert_shows_the_marks(shapes, **files):
    marked = "\n".join(files.values())
    status, text = shapes(**{name: re.sub("  #: .*", "", each) for name, each in files.items()})
    assert re.findall(r"(?m)^ *\d+ +(.*?) +# (.*)", text) == re.findall(r"(\S.*)  #: (.*)", marked)
    assert status == 0


@pytest.mark.parametrize("name", PROGRAMS)
def test_what_is_shown(shapes, name):
    assert_shows_the_marks(shapes, model=PRELUDE + textwrap.dedent(PROGRAMS[name]))


def test_another_file_supplies_the_sizes(shapes):
    train = PRELUDE + "from model import Net\nout = Net(7)(tt.zeros(2, 4))  #: Float32 (2, 7)"
    assert_shows_the_marks(shapes, model=PRELUDE + NET.format(batch=2, width=7), train=train)


def test_a_module_of_a_package_has_its_relative_imports(shapes, project):
    (project / "nets").mkdir()
    (project / "nets/__init__.py").write_text("")
    (project / "nets/sizes.py").write_text("WIDTH = 6")
    source = PRELUDE + "from .sizes import WIDTH\nx = tt.zeros(WIDTH)  #: Float32 (6,)"
    assert_shows_the_marks(shapes, **{"nets/model": source})


def test_it_ends_with_the_share_that_is_known(shapes):
    _, text = shapes(model=PRELUDE + textwrap.dedent(PROGRAMS["what is not known"]))
    assert text.splitlines()[-2:] == [
        "Variables that could not be followed, and may be tensors too: 1",
        "0 of 3 tensors have a known dtype and shape (0%)",
    ]
    assert shapes(empty="")[1].endswith("No tensors were found\n")


def test_json(shapes):
    source = PRELUDE + "é = 1; x = tt.zeros(3).nonzero()"
    hint = {"line": 5, "column": 8, "kind": "variable", "name": "x", "text": "Int64 (?, 1)"}
    hint |= {"tensors": [{"dtype": "Int64", "shape": [None, 1]}], "known": False}
    assert json.loads(shapes("--json", model=source)[1]) == {
        "format": 1,
        "files": [{"path": "model.py", "hints": [hint], "errors": []}],
        "known": 0,
        "total": 1,
        "unfollowed": 0,
    }


@pytest.mark.parametrize(
    ("comment", "is_shown"),
    [
        ("", True),
        ("  # type: ignore[misc]", True),
        ("  # type: ignore", False),
        ("  # type: ignore[misc, tensor-shape]", False),
    ],
)
def test_a_mistake_is_shown_unless_it_is_ignored(shapes, comment, is_shown):
    status, text = shapes(model=MISTAKE.format(comment=comment))
    assert status == is_shown == ("^ error: matmul cannot multiply" in text)
    assert re.search(r"z = x.T +# Float32 \(3, 2\)", text)


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.replace("utf-8", "cp850").encode("cp850"),
    ],
)
def test_a_file_as_it_may_be_saved(shapes, saved):
    source = f"# coding: utf-8\n\f\n{PRELUDE}é = 'é'; x = tt.zeros(3)\n"
    assert shapes("--json", model=saved(source)) == shapes("--json", model=source)


@pytest.mark.parametrize("source", [b"x = (", b"x = '\xff'", b"x\0", b"# coding: none"])
def test_what_is_not_python_is_refused_in_one_line(shapes, source):
    status, text = shapes(model=source)
    assert status == 2
    assert re.fullmatch(r"typedtensor shapes: model.py.+\n", text)


def test_a_missing_file(shapes):
    assert shapes("none.py") == (
        2,
        "typedtensor shapes: cannot read none.py: No such file or directory\n",
    )


def test_the_models_have_known_shapes(shapes):
    status, text = shapes("--json", *map(str, ROOT.glob("typecheck_tests/models/*.py")))
    found = json.loads(text)
    assert status == 0
    assert found["known"] >= 0.95 * (found["total"] + found["unfollowed"]) > 200


def test_the_manual_shows_what_is_printed_and_neither_numpy_nor_mypy_is_loaded():
    command = [
        sys.executable,
        "-X",
        "importtime",
        "-m",
        "typedtensor",
        "shapes",
        "examples/shapes.py",
    ]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True)
    assert done.stdout[done.stdout.index("15  ") :] in (ROOT / "docs/shapes.md").read_text("utf-8")
    assert not re.search(r"\| +(numpy|mypy)$", done.stderr, re.MULTILINE)
