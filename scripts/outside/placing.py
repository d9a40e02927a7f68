"""Holding the checker's errors of devices and gradient flags to a run on CuPy's stand-in."""

import traceback
from importlib import import_module
from pathlib import Path
from typing import Final, NamedTuple

from scripts.outside import porting
from scripts.outside.models import Model

_CALL: Final = """\
model.to("cuda")
with torch.device("cuda"):
    args, kwargs = (lambda *args, **kwargs: (args, kwargs))({arguments})
model(*args, **kwargs)
"""


class Error(NamedTuple):
    message: str
    is_raised: bool


def errors(model: Model, folder: Path) -> list[Error]:
    """Those of a program that calls a ported model, with it and its inputs on a GPU."""
    from typedtensor._analysis.project import Project

    program = folder.parent / "program.py"
    text = porting.with_our_imports(model.construction + _CALL.format(arguments=model.arguments))
    project = Project([folder], lambda at: text.encode() if at == program else at.read_bytes())
    findings = project.report(program.stem, program).findings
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
