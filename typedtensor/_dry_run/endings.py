"""Why a script did not run to its end, and whose fault that is."""

import enum
import os
import re
import traceback
from typing import NamedTuple

from typedtensor._backend import dry
from typedtensor._backend.dry import Site, is_installed
from typedtensor._dry_run.budget import Budget, BudgetSpent
from typedtensor._rules.errors import DTypeError, OpError


class Blame(enum.Enum):
    """What an early end says of the script."""

    NONE = enum.auto()  # a dry run can go no further
    SCRIPT = enum.auto()  # the real run would fail there too
    UNCLEAR = enum.auto()  # something is missing here, or the dry run may be the cause


class Ending(NamedTuple):
    """An early end."""

    blame: Blame
    message: str
    stack: list[Site]  # the project's own lines, from the outermost
    cause: str = ""


def ending_of(error: BaseException, run: dry.Run, budget: Budget) -> Ending | None:
    """What to make of the exception that ended a script. None is an ordinary exit."""
    if isinstance(error, SystemExit):
        if error.code in (None, 0):
            return None
        if not isinstance(error.__context__, Exception):
            said = f"status {error.code}" if isinstance(error.code, int) else f'"{error.code}"'
            return Ending(Blame.UNCLEAR, f"the script exited with {said}", _stack(error))
        error = error.__context__  # the script has put it in words of its own
    stack = _stack(error)
    if isinstance(error, BudgetSpent):
        return Ending(Blame.NONE, "the budget of steps is spent", stack)
    message = "".join(traceback.format_exception_only(error)).strip()
    message = message.replace(f"{type(error).__module__}.", "", isinstance(error, OpError))
    if (unwritten := _unwritten_file_in(error, run)) is not None:
        return Ending(Blame.NONE, f"it needs {unwritten}, which a dry run does not write", stack)
    if error is run.doubted or isinstance(error, ImportError | OSError | EOFError | SyntaxError):
        return Ending(Blame.UNCLEAR, message, stack)
    cause = _possible_cause(error, budget)
    return Ending(Blame.UNCLEAR if cause else Blame.SCRIPT, message, stack, cause)


def _stack(error: BaseException) -> list[Site]:
    lines = traceback.walk_tb(error.__traceback__)
    sites = [Site(frame.f_code.co_filename, line) for frame, line in lines]
    return [each for each in sites if not is_installed(each.file)]


def _unwritten_file_in(error: BaseException, run: dry.Run) -> str | None:
    names = (os.path.basename(path) for path in run.unwritten if not os.path.exists(path))
    is_about_tensors = isinstance(error, OpError)
    return next((name for name in names if name in str(error) and not is_about_tensors), None)


def _possible_cause(error: BaseException, budget: Budget) -> str:
    """How cutting the run short may explain an error. It cannot explain one within a model."""
    frames = traceback.walk_tb(error.__traceback__)
    if isinstance(error, DTypeError) or any(each.f_code.co_name == "forward" for each, _ in frames):
        return ""
    numbers = set(map(int, re.findall(r"\d+", str(error))))
    for cut in budget.cuts.values():
        if {cut.given, cut.total} <= numbers:
            option = "a larger --steps" if cut.unit == "turns" else "--all-batches"
            return f"{cut.site} gave {cut.given} of {cut.total} {cut.unit}; try {option}"
    if isinstance(error, AssertionError) and budget.steps:
        return "it may test a value that only real training gives"
    return ""
