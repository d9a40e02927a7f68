"""Holding a ported model to its original. Each library runs in a process of its own."""

import hashlib
import importlib
import inspect
import sys
import traceback
from pathlib import Path
from typing import Any, Final, NamedTuple

import numpy as np

from scripts.outside import absent, porting, running
from scripts.outside.models import Model
from scripts.outside.running import Arrays

# The distance from PyTorch's result, as a share of that result's norm.
TOLERANCES: Final = {"output": 1e-3, "gradient": 1e-2}
# A model that misses those is run again in Float64, to tell rounding from a fault.
IN_FLOAT64: Final = {"output": 1e-8, "gradient": 1e-8}
# A gradient that should be zero, as of a bias before a batch norm, is all rounding. So a norm
# counts as at least this share of the largest of its kind.
_FLOOR: Final = 1e-3


class Verdict(NamedTuple):
    matches: bool
    words: str
    has_run: bool = True


def use(library: str, folder: Path) -> None:
    """Set up this process for one library, and for one copy of a package."""
    sys.path.insert(0, str(folder))
    absent.stand_in()
    if library != "torch":
        sys.modules["torch"] = None  # type: ignore[assignment]  # so that it cannot be imported


def reference_file(model: Model, in_float64: bool) -> Path:
    """Where PyTorch's weights and results are kept. It moves when they may have changed."""
    sources = [inspect.getsource(record), inspect.getsource(running), repr(model)]
    digest = hashlib.sha256("".join(sources).encode()).hexdigest()[:12]
    folder = porting.folder_of(model.package) / ("float64" if in_float64 else "float32")
    return folder / f"{model.name}-{digest}.npz"


def record(model: Model, in_float64: bool) -> None:
    """Run the original on PyTorch, unless that has been done."""
    if (file := reference_file(model, in_float64)).exists():
        return
    torch: Any = importlib.import_module("torch")
    torch.manual_seed(0)
    names: dict[str, Any] = {}
    exec(model.construction, names)
    for parameter in names["model"].parameters():
        # A zero would hide all that comes before it.
        if parameter.numel() and parameter.min() == parameter.max():
            parameter.detach().add_(0.1 * torch.randn_like(parameter))
    state = {f"state {k}": running.array_of(v) for k, v in names["model"].state_dict().items()}
    if in_float64:
        running.take_float64(names["model"].double())
    arrays: dict[str, Any] = state | running.results(torch, names, model.call)
    file.parent.mkdir(exist_ok=True)
    for stale in file.parent.glob(f"{model.name}-*"):
        stale.unlink()
    np.savez(file.with_suffix(".partial.npz"), **arrays)
    file.with_suffix(".partial.npz").rename(file)


def judge(model: Model, in_float64: bool) -> Verdict:
    """Run the port with PyTorch's weights."""
    import typedtensor as tt

    expected = dict(np.load(reference_file(model, in_float64)))
    keys = [key for key in expected if key.startswith("state ")]
    state = {key.removeprefix("state "): tt.from_numpy(expected.pop(key)) for key in keys}
    names: dict[str, Any] = {}
    try:
        exec(porting.with_our_imports(model.construction), names)
        names["model"].load_state_dict(state)
        if in_float64:
            names["model"] = tt.nn.converted(names["model"], tt.float64)
            running.take_float64(names["model"])
        found = running.results(tt, names, model.call)
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        theirs = [each for each in frames if str(porting.FOLDER) in each.filename] or frames
        place = f"{Path(theirs[-1].filename).name}:{theirs[-1].lineno}"
        return Verdict(False, f"{place}: {type(error).__name__}: {error}", has_run=False)
    return compared(found, expected, IN_FLOAT64 if in_float64 else TOLERANCES)


def compared(found: Arrays, expected: Arrays, tolerances: dict[str, float] = TOLERANCES) -> Verdict:
    if lone := found.keys() ^ expected.keys():
        return Verdict(False, f"only one library has the {min(lone)}")
    for key, array in expected.items():
        if (found[key].dtype, found[key].shape) != (array.dtype, array.shape):
            ours, theirs = (f"{each.dtype}{each.shape}" for each in (found[key], array))
            return Verdict(False, f"the {key} is {ours}, not {theirs}")
    worst = {}
    for kind, tolerance in tolerances.items():
        arrays = {k: v.astype(np.float64) for k, v in expected.items() if k.startswith(kind)}
        norms = {key: np.linalg.norm(array) for key, array in arrays.items()}
        least = _FLOOR * max(norms.values()) if kind == "gradient" else np.finfo(float).tiny
        errors = {k: np.linalg.norm(found[k] - v) / max(norms[k], least) for k, v in arrays.items()}
        for key, error in errors.items():
            if not error <= tolerance:
                return Verdict(False, f"the {key} is off by {error:.1e}")
        worst[kind] = max(errors.values())
    return Verdict(True, ", ".join(f"{kind}s within {error:.0e}" for kind, error in worst.items()))
