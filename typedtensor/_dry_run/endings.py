"""Why a script did not run to its end, and whose fault that is."""

import enum
import os
import re
import traceback
from typing import NamedTuple

from typedtensor._backend import dry
from typedtensor._backend.dry import Site, is_installed
from typedtensor._dry_run.budget import Budget, BudgetSpent, Cut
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
    if isinstance(error, DTypeError) or _is_within_a_model(error):  # which no cut explains
        return Ending(Blame.SCRIPT, message, stack)
    return _after_cuts(error, budget, Ending(Blame.SCRIPT, message, stack))


def _stack(error: BaseException) -> list[Site]:
    lines = traceback.walk_tb(error.__traceback__)
    sites = [Site(frame.f_code.co_filename, line) for frame, line in lines]
    return [each for each in sites if not is_installed(each.file)]


def _unwritten_file_in(error: BaseException, run: dry.Run) -> str | None:
    names = (os.path.basename(path) for path in run.unwritten if not os.path.exists(path))
    is_about_tensors = isinstance(error, OpError)
    return next((name for name in names if name in str(error) and not is_about_tensors), None)


def _is_within_a_model(error: BaseException) -> bool:
    frames = traceback.walk_tb(error.__traceback__)
    return any(frame.f_code.co_name == "forward" for frame, _ in frames)


def _after_cuts(error: BaseException, budget: Budget, ending: Ending) -> Ending:
    """The ending, or a milder one if cutting the run short may explain its error."""
    numbers, is_ours = set(map(int, re.findall(r"\d+", str(error)))), isinstance(error, OpError)
    for cut in budget.cuts.values():
        # Shapes are full of small numbers, which a count of batches may match by chance.
        names_both = {cut.given, cut.total} <= numbers and not (is_ours and cut.unit == "batches")
        if names_both and not is_ours:  # as when a plot wants a loss for every epoch
            return ending._replace(blame=Blame.NONE, message=f"it needs more, as {_said(cut)}")
        if names_both or (type(error) is IndexError and cut.unit == "turns"):
            return ending._replace(blame=Blame.UNCLEAR, cause=_said(cut))
    if isinstance(error, AssertionError) and budget.steps:
        return ending._replace(blame=Blame.UNCLEAR, cause="this may test what only training gives")
    return ending


def _said(cut: Cut) -> str:
    option = "a larger --steps" if cut.unit == "turns" else "--all-batches"
    return f"{cut.site} gave {cut.given} of {cut.total or 'its'} {cut.unit}; try {option}"
