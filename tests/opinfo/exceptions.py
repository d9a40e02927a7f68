"""The samples on which we may differ from PyTorch. An entry that excuses nothing fails."""

from typing import NamedTuple


class Excuse(NamedTuple):
    op: str  # as in the test's id
    pattern: str  # a regular expression, searched for in the line that reports the failure
    reason: str


EXCUSES: list[Excuse] = [
    Excuse(
        "nn.functional.hardsigmoid",
        r"float64.*: gradient 0",
        "PyTorch's gradient is 1/6 rounded to float32, even in float64",
    ),
]
