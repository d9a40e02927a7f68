"""Holding the checker's errors of devices and gradient flags to a run on CuPy's stand-in."""

import traceback
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Final, NamedTuple

from scripts.outside import porting
from scripts.outside.models import Model

if TYPE_CHECKING:
    from typedtensor._analysis.project import Project

_CALL: Final = """\
model.to("cuda")
with torch.device("cuda"):
    args, kwargs = (lambda *args, **kwargs: (args, kwargs))({arguments})
model(*args, **kwargs)
"""


class Error(NamedTuple):
    message: str
    is_raised: bool


@cache
def _project(folder: Path) -> "Project":
    """One for all of a package's models, so that its source is read once."""
    from typedtensor._analysis.project import Project

    return Project([folder])


def errors(model: Model, folder: Path) -> list[Error]:
    """Those of a program that calls a ported model, with it and its inputs on a GPU."""
    program = folder.parent / "programs" / f"program of {model.name}.py"
    text = porting.with_our_imports(model.construction + _CALL.format(arguments=model.arguments))
    program.parent.mkdir(exist_ok=True)
    program.write_text(text, encoding="utf-8")
    findings = _project(folder).report("program", program).findings
    found = [each for each in findings if each.kind in ("device", "grad")]
    raised = _raised(text, program) if found else set()
    return [
        Error(each.message(lambda at: at.name), (each.kind, *each.chain[-1][:2]) in raised)
        for each in found
    ]


def _raised(text: str, program: Path) -> set[tuple[str, Path, int]]:
    """The kind of the error that a run ends at, with each line on the way to it."""
    import typedtensor as tt

    with import_module("tests.cuda.standin").in_place_of_cupy():
        try:
            exec(compile(text, program, "exec"), {})
        except (tt.DeviceError, RuntimeError) as error:
            is_of_a_flag = "requires grad" in str(error)
            kind = "device" if isinstance(error, tt.DeviceError) else "grad" * is_of_a_flag
            frames = traceback.walk_tb(error.__traceback__)
            return {(kind, Path(at.f_code.co_filename), line) for at, line in frames}
    return set()
