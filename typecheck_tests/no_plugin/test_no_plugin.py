"""What mypy, pyright, ty and pyrefly make of the written signatures, with no plugin.

Files in pass/ draw no message, and are run too. In fail/, exactly the lines that end in `# error`
are refused. In reveal/, each `reveal_type` line ends in the types that it may have, parted by
` or `, with `?` for a dtype that is unknown. The models and the correct programs that are written
for the plugin must draw no message here either.
"""

import itertools
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.checker import ROOT
from typecheck_tests.no_plugin.checkers import CHECKERS, revealed
from typedtensor._rules import promotion
from typedtensor._rules.dtypes import DTYPES, Inexact, show_dtype

HERE = Path(__file__).parent
CORRECT = sorted(HERE.glob("pass/*.py"))
FILES = [
    *CORRECT,
    *sorted([*HERE.glob("fail/*.py"), *HERE.glob("reveal/*.py")]),
    *sorted([*HERE.parent.glob("models/*.py"), *HERE.parent.glob("pass/*.py")]),
]
NUMBERS = {"True": bool, "2": int, "2.5": float, "2j": complex}


def variable(dtype):
    return f"a_{dtype.name}"


def rule_table():
    """Each expression and the dtypes that it may have: none if it is refused, None for unknown."""
    for symbol, name, rule in [
        ("+", "add", promotion.promoted),
        ("/", "true_divide", promotion.division),
    ]:
        for left, right in itertools.product(DTYPES, DTYPES):
            a, b, result = variable(left), variable(right), rule(left, right)
            yield f"{a} {symbol} {b}", [result]
            # A function need only know the common cases.
            common = left is right is result or isinstance(left, Inexact) != isinstance(
                right, Inexact
            )
            yield f"tt.{name}({a}, {b})", [result] if common else [result, None]
        for dtype, (number, kind) in itertools.product(DTYPES, NUMBERS.items()):
            a = variable(dtype)
            result = rule(promotion.promoted_with_scalar(dtype, promotion.SCALAR_DTYPES[kind]))
            yield f"{a} {symbol} {number}", [result]
            yield f"{number} {symbol} {a}", [result]
            common = result is dtype and kind in (int, float)
            yield f"tt.{name}({a}, {number})", [result] if common else [result, None]
            yield f"tt.{name}({number}, {a})", [result, None]
    unary = {
        "exp": promotion.float_promoted,
        "sum": promotion.summed,
        "abs": promotion.real_part,
        "mean": lambda dtype: dtype if isinstance(dtype, Inexact) else None,
    }
    for (name, rule), dtype in itertools.product(unary.items(), DTYPES):
        results = [rule(dtype)] if rule(dtype) else []
        yield f"{variable(dtype)}.{name}()", results
        yield f"tt.{name}({variable(dtype)})", results


def unknown_table():
    """Expressions in which one operand's dtype is unknown, so that the result's must be too."""
    for symbol, name in [("+", "add"), ("/", "true_divide")]:
        for other in ["unknown", *map(variable, DTYPES), *NUMBERS]:
            for a, b in [("unknown", other), (other, "unknown")]:
                yield f"{a} {symbol} {b}"
                yield f"tt.{name}({a}, {b})"
    for name in ("exp", "sum", "abs", "mean"):
        yield f"unknown.{name}()"
        yield f"tt.{name}(unknown)"


def table_source():
    lines = []
    for expression, results in [*rule_table(), *((each, [None]) for each in unknown_table())]:
        types = " or ".join(f"Tensor[{show_dtype(each) if each else '?'}]" for each in results)
        lines.append(f"reveal_type({expression})  # {types}" if types else f"{expression}  # error")
    parameters = "".join(f", {variable(each)}: tt.Tensor[tt.{show_dtype(each)}]" for each in DTYPES)
    source = "from typing import reveal_type\nimport typedtensor as tt\n"
    # pyright gives up on a function that is too long.
    for start in range(0, len(lines), 50):
        source += f"def rows_{start}(unknown: tt.Tensor{parameters}) -> None:\n"
        source += "".join(f"    {line}\n" for line in lines[start : start + 50])
    return source


@pytest.fixture(
    scope="module",
    params=[pytest.param(name, marks=pytest.mark.xdist_group(name)) for name in CHECKERS],
)
def checked(request, tmp_path_factory):
    """The folder of all the cases, and what one run of a checker said about them."""
    folder = tmp_path_factory.mktemp(request.param)
    assert len({path.name for path in FILES}) == len(FILES), "two cases share a name"
    for path in FILES:
        shutil.copy(path, folder)
    (folder / "table.py").write_text(table_source())
    return folder, CHECKERS[request.param](folder, sorted(folder.glob("*.py")))


@pytest.mark.parametrize("name", ["table.py", *(path.name for path in FILES)])
def test_checker_says_what_the_comments_say(checked, name):
    folder, messages = checked
    wrong = []
    for number, line in enumerate((folder / name).read_text().splitlines(), 1):
        here = [each for each in messages if (each.file, each.line) == (name, number)]
        errors = [each.text for each in here if each.severity == "error"]
        if bool(errors) != line.endswith("# error"):
            wrong.append(f"{number}: {line.strip()}: {errors or 'accepted'}")
        elif expected := re.search(r"reveal_type\(.*\)  # (.*)", line):
            types = {revealed(each.text) for each in here}
            if not types or not types <= set(expected[1].split(" or ")):
                wrong.append(f"{number}: {line.strip()}: {types}")
    assert not wrong, "\n".join(wrong)


@pytest.mark.parametrize("path", CORRECT, ids=lambda path: path.name)
def test_correct_code_runs(path):
    runpy.run_path(str(path))


def test_the_generated_signatures_are_fresh():
    command = [sys.executable, "-m", "scripts.generate", "--check"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
