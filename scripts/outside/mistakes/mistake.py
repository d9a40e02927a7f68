"""One changed line, in a package or in the program that builds a model and calls it."""

from typing import Final, NamedTuple

from scripts.outside import porting
from scripts.outside.models import Model

# The program's file, which lies beside the package.
PROGRAM: Final = "program.py"


def program_of(model: Model) -> str:
    """The program, for PyTorch."""
    return f"{model.construction}output = {model.call}\n"


def source_of(model: Model, file: str) -> str:
    """The correct text of the program or of a file of the package, for PyTorch."""
    if file == PROGRAM:
        return program_of(model)
    return (porting.fetched(model.package) / file).read_text(encoding="utf-8")


class Mistake(NamedTuple):
    model: Model
    file: str  # PROGRAM, or a path from the folder that holds the package
    line: int
    old: str
    new: str
    kind: str
    error: str = ""  # PyTorch's

    def text(self) -> str:
        """The whole file with the mistake in it, for PyTorch."""
        lines = source_of(self.model, self.file).split("\n")
        lines[self.line - 1] = self.new
        return "\n".join(lines)

    def ported_text(self) -> str:
        """The same for typedtensor."""
        return porting.with_our_imports(self.text())
