import textwrap
from typing import NamedTuple

import pytest

from typedtensor._cli import main

PRELUDE = """\
import typedtensor as tt, typedtensor.nn.functional as F, numpy as np
from typedtensor import nn, optim
from typedtensor.data import DataLoader, TensorDataset
"""


class Result(NamedTuple):
    status: int
    text: str
    lines: list[str]

    def at(self, marker):
        """Where the report would place the script's line that has some text."""
        [number] = [number for number, line in enumerate(self.lines, 1) if marker in line]
        return f"script.py:{number}"

    @property
    def errors(self):
        return [line for line in self.text.splitlines() if ": error: " in line]


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Runs `typedtensor dry-run` on some source, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(source, *options, arguments=()):
        source = PRELUDE + textwrap.dedent(source)
        (tmp_path / "script.py").write_text(source, encoding="utf-8")
        status = main(["dry-run", *options, "script.py", *arguments])
        return Result(status, "".join(capsys.readouterr()), source.splitlines())

    return run
