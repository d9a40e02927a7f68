"""Programs with devices and gradient flags, held to runs with no GPU and on CuPy's stand-in.

Statements are drawn at random, and those that a run refuses are taken out. Half of the programs
end at one that is refused for a device or a flag.
"""

import sys
import traceback
from dataclasses import dataclass
from random import Random
from unittest import mock

import typedtensor as tt
from typecheck_tests.generated.comparison import Outcome
from typecheck_tests.generated.ordinary import moves
from typecheck_tests.generated.ordinary.comparison import Finding
from typecheck_tests.generated.ordinary.scripts import SETTINGS
from typecheck_tests.generated.ordinary.writer import Writer

CODES = ("tensor-device", "tensor-grad")
IMPORTS = [
    SETTINGS,
    "import argparse, copy",
    "import numpy as np",
    "import typedtensor as tt",
    "import typedtensor.nn.functional as F",
    "from typedtensor import nn",
    "from typedtensor.data import DataLoader, TensorDataset",
]
STATEMENTS = 16


@dataclass(frozen=True)
class Program:
    name: str
    source: str
    raised: frozenset[str]  # the codes of what its last line raises, in any run


def _failure(code, *arguments):
    """The line of the top level at which a run raises, and the error's code if it has one."""
    with mock.patch.object(sys, "argv", [code.co_filename, *arguments]):
        try:
            exec(code, {"__name__": "__main__"})
        except Exception as error:
            line = next(n for at, n in traceback.walk_tb(error.__traceback__) if at.f_code is code)
            if isinstance(error, tt.DeviceError):
                return line, "tensor-device"
            return line, "tensor-grad" if "requires grad" in str(error) else None
    return None


def _failures(name, source):
    from tests.cuda.standin import in_place_of_cupy

    code = compile(source, name, "exec")
    found = [_failure(code)]
    with in_place_of_cupy():
        found += [_failure(code), _failure(code, "--no-cuda")]
    return list(filter(None, found))


def generate(seed):
    """The program that a seed stands for."""
    w, name = Writer(Random(seed)), f"placed_{seed}.py"
    opening = IMPORTS + moves.opening(w)
    statements = [moves.statement(w) for _ in range(STATEMENTS)]
    least = w.pick(STATEMENTS, w.random.randrange(6))  # statements before one that is refused
    while True:
        owners = [i for i, lines in enumerate(statements) for _ in lines]
        source = "\n".join([*opening, *(line for lines in statements for line in lines), ""])
        failures = _failures(name, source)
        assert all(line > len(opening) for line, _ in failures), f"{name} fails at its start"
        codes = frozenset(code for _, code in failures)
        first = min((owners[line - len(opening) - 1] for line, _ in failures), default=None)
        if first is None or (least <= first == len(statements) - 1 and None not in codes):
            return Program(name, source, codes)
        if first >= least and None not in codes:
            del statements[first + 1 :]
        else:
            del statements[first]


def compare(programs, verdicts):
    """Each error of a device or a flag must be one that a run raises, on that line."""
    outcome = Outcome()
    for program, verdict in zip(programs, verdicts, strict=True):
        last = program.source.count("\n")
        errors = [each for each in verdict.errors if each.code in CODES]
        false = [each for each in errors if each.line != last or each.code not in program.raised]
        for each in false[:1]:
            text = f"no run raises this: {each.text} [{each.code}]"
            outcome.disagreements.append(Finding(program, each.line, text))
        outcome.counts["programs"] += 1
        for code in program.raised:
            is_caught = any(each.code == code and each not in false for each in errors)
            outcome.counts.update({f"{code} raised": 1, f"{code} caught": is_caught})
            if not is_caught:
                outcome.gaps.append(Finding(program, last, f"raises a {code} error, unreported"))
    return outcome
