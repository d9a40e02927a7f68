"""Typical mistakes, each beside its correction.

A case in misuse/*.txt is a line `## <error code> | <description>`, then code in which
«wrong¦right» marks the difference. The line that mypy must refuse ends in `# here`, unless it is
the last. The wrong form draws that one error; the right form passes and runs.
"""

import re
from pathlib import Path
from typing import NamedTuple

import pytest
from mypy.version import __version__ as mypy_version

from tests.support.checker import run_mypy

pytestmark = pytest.mark.xdist_group("misuse")

PRELUDE = """\
from dataclasses import dataclass
from typing import Final, Generic, Literal as L, TypeVar, TypeVarTuple
import numpy as np
import typedtensor as tt
import typedtensor.nn.functional as F
from typedtensor import Add, Bool, Float32, Float64, Floating, FloorDiv, Int64, Mul, Shape, Tensor
from typedtensor import nn
from typedtensor.data import DataLoader, TensorDataset
D = TypeVar("D", bound=Floating)
Ts = TypeVarTuple("Ts")
""" + "".join(f'{name} = TypeVar("{name}", bound=int)\n' for name in "BTECHWK")


class Case(NamedTuple):
    name: str
    code: str
    description: str
    source: str

    def form(self, right):
        return PRELUDE + re.sub("«(.*?)¦(.*?)»", r"\2" if right else r"\1", self.source)

    @property
    def line(self):
        lines = self.form(right=False).rstrip().split("\n")
        return next((n for n, line in enumerate(lines, 1) if line.endswith("# here")), len(lines))


CASES = [
    Case(f"{path.stem}_{number}", *fields)
    for path in sorted(Path(__file__).parent.glob("misuse/*.txt"))
    for number, fields in enumerate(
        re.findall(
            r"^## ([\w-]+) \| (.*)\n((?:(?!## ).*\n)+)", path.read_text("utf-8"), re.MULTILINE
        )
    )
]
each_case = pytest.mark.parametrize("case", CASES, ids=[case.description for case in CASES])


@pytest.fixture(scope="module")
def errors(tmp_path_factory):
    folder = tmp_path_factory.mktemp("misuse")
    for case in CASES:
        (folder / f"{case.name}_wrong.py").write_text(case.form(right=False))
        (folder / f"{case.name}_right.py").write_text(case.form(right=True))
    report = run_mypy(folder, folder, settings="enable_error_code = tensor-suspicious")
    # mypy 2.0 has an error of its own for a float in a slice, which it shows beside the rule's.
    repeated = "Slice index must be an integer" if mypy_version.startswith("2.0.") else ()
    return [e for e in report if e.severity == "error" and not e.text.startswith(repeated)]


@each_case
def test_the_mistake_draws_one_error(case, errors):
    found = [each for each in errors if each.file == f"{case.name}_wrong.py"]
    assert [(each.line, each.code) for each in found] == [(case.line, case.code)], found


@each_case
def test_the_correction_passes_and_runs(case, errors):
    assert [each for each in errors if each.file == f"{case.name}_right.py"] == []
    exec(case.form(right=True), {"__name__": __name__})
