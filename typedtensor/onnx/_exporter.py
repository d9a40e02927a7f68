"""Export from end to end: trace, probe, check in ONNX Runtime, and only then write."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any, Final

import numpy as np

from typedtensor._annotations import signature_of
from typedtensor._backend import dry
from typedtensor._extras import require
from typedtensor._graph.modes import no_grad
from typedtensor._rules import dtypes
from typedtensor._serialization._files import replacing
from typedtensor.nn import Module
from typedtensor.onnx._borrowing import borrowing
from typedtensor.onnx._errors import ExportError, refusal, warn
from typedtensor.onnx._graph import Graph, Port
from typedtensor.onnx._inputs import DynamicAxes, DynamicShapes, Inputs, read_inputs
from typedtensor.onnx._options import Format
from typedtensor.onnx._outputs import output_ports
from typedtensor.onnx._probing import RigidAxisError, other_runs
from typedtensor.onnx._running import Run, trace
from typedtensor.onnx._writing import Draft

# Shares of a result's largest magnitude. They allow for rounding that builds up in a deep model.
_TOLERANCE: Final = 1e-3
_FLOAT16_TOLERANCE: Final = 2e-2


def export(
    model: Module,
    args: tuple[object, ...],
    target: str | os.PathLike[str] | IO[bytes],
    *,
    kwargs: Mapping[str, object],
    method_name: str,
    input_names: Sequence[str] | None,
    output_names: Sequence[str] | None,
    dynamic_axes: DynamicAxes,
    dynamic_shapes: DynamicShapes,
    format: Format,
    verbose: bool,
) -> None:
    """Do what `typedtensor.onnx.export` says."""
    onnx = require("onnx", "onnx")
    require("onnxruntime", "onnx")
    if not isinstance(target, str | os.PathLike):
        if not hasattr(target, "write"):
            raise TypeError(f"export needs a path or a binary file, got {type(target).__name__}")
        if format.external_data:
            raise TypeError("export needs a path for external_data=True, to name the second file")
    if not isinstance(args, tuple):
        raise TypeError(
            f"export needs a tuple of arguments such as (x,), got {type(args).__name__}"
        )
    method = getattr(model, method_name, None)
    if not callable(method):
        raise ValueError(f"{type(model).__name__} has no method {method_name!r} to export")
    method = method.forward if isinstance(method, Module) else method
    arguments = signature_of(method).bind(*args, **kwargs)
    inputs = read_inputs(model, method, arguments, input_names, dynamic_axes, dynamic_shapes)
    call = model if method_name == "forward" else getattr(model, method_name)  # so hooks run
    if dry.is_dry_run():  # a graph cannot be checked without data, so the call alone is
        with borrowing(model), no_grad():
            call(*args, **kwargs)
        if isinstance(target, str | os.PathLike):
            dry.spares(target)
        return
    with borrowing(model):
        runs = _runs(model, call, inputs)

    example = runs[0]
    sources = [Port(i.name, v, i.dims) for i, v in zip(inputs.each, example.inputs, strict=True)]
    results = output_ports(runs, method, sources, output_names, dynamic_axes)
    names = [port.name for port in (*sources, *results)]
    if unknown := dynamic_axes.keys() - set(names):
        raise ValueError(f"dynamic_axes names {min(unknown)!r}, which is none of {names}")
    draft = Draft(type(model).__name__, sources, results, format)
    _write(draft, target, format, check=partial(_check, draft, runs, results))
    if verbose:
        print(onnx.printer.to_text(draft.outline))


def _write(
    draft: Draft,
    target: str | os.PathLike[str] | IO[bytes],
    format: Format,
    check: Callable[[bytes | Path], None],
) -> None:
    """Write a model, if it passes the check."""
    if not isinstance(target, str | os.PathLike):
        check(contents := draft.serialized())
        target.write(contents)
    elif not format.external_data:
        check(contents := draft.serialized())
        with replacing(target) as file:
            file.write(contents)
    else:
        path = Path(target)
        name = f"{path.name}.data"
        # Both are complete, and have been checked, before either takes an old file's place.
        with (
            replacing(path) as file,
            replacing(path.with_name(name)) as data,
            TemporaryDirectory(prefix=".", dir=path.parent) as folder,
        ):
            trial = Path(folder, path.name)
            with trial.with_name(name).open("wb") as trial_data:
                trial.write_bytes(draft.serialized(trial_data, name))
            check(trial)
            trial.with_name(name).unlink()
            file.write(draft.serialized(data, name))


def _runs(model: Module, call: Callable[..., Any], inputs: Inputs) -> list[Run]:
    """The run of the example, and then the others that it is checked by."""
    while True:
        example = trace(model, call, inputs)
        try:
            return [example, *other_runs(example, partial(trace, model, call, inputs))]
        except RigidAxisError as error:
            if error.axis not in inputs.named_dims:
                raise ExportError(*error.args) from None
            size = inputs.sizes[error.axis]
            warn(f"{error.axis} is fixed at {size} in the file, as the model takes no other size")
            inputs.fix(error.axis)


def _check(draft: Draft, runs: list[Run], results: list[Port], contents: bytes | Path) -> None:
    """Refuse a file that is not valid, or that does not give the model's results."""
    onnx, runtime, graph = require("onnx", "onnx"), require("onnxruntime", "onnx"), draft.graph
    options = runtime.SessionOptions()
    options.log_severity_level = 4  # what goes wrong is raised
    options.intra_op_num_threads = 1
    try:
        onnx.checker.check_model(contents, full_check=True)
        session = runtime.InferenceSession(contents, options, ["CPUExecutionProvider"])
        answers = [session.run(None, run.feed | draft.left_out) for run in runs]
    except Exception as error:  # the errors of these libraries share no narrower base
        raise _rejection(graph, error) from None
    values = [*runs[0].outputs, *(v for node in graph.nodes for v in node.inputs if v is not None)]
    is_rough = any(value.dtype is dtypes.float16 for value in values)
    for run, answer in zip(runs, answers, strict=True):
        for port, expected, found in zip(results, run.expected, answer, strict=True):
            if gap := _gap(found, expected, _FLOAT16_TOLERANCE if is_rough else _TOLERANCE):
                sizes = ", ".join(f"{axis}={size}" for axis, size in run.sizes.items())
                raise refusal(
                    f"cannot export this model, as ONNX Runtime's {port.name} {gap}"
                    f"{sizes and f' at {sizes}'}. It is last computed here:",
                    port.value.node.place,
                )


def _rejection(graph: Graph, error: Exception) -> ExportError:
    words = set(re.findall(r"/\w+", str(error)))
    pairs = zip(graph.nodes, graph.node_names(), strict=True)
    node = next((node for node, name in pairs if name in words), None)
    what = "this model" if node is None else f"the {node.op} that this line needs"
    problem = f"cannot export {what}, as ONNX Runtime cannot run it: {error}"
    return refusal(problem, node.place if node else None)


def _gap(found: Any, expected: Any, tolerance: float) -> str | None:
    """How a result differs from the model's, if it does by more than rounding."""
    if found.shape != expected.shape:
        return f"has shape {found.shape} and the model's {expected.shape}"
    if expected.dtype.kind == "f":
        found, expected = found.astype(np.float64), expected.astype(np.float64)
        # Numbers this large stand in for infinity, as in a mask, and say nothing of the scale.
        scale = np.abs(expected[np.abs(expected) < 1e8]).max(initial=0.01)
        close = np.isclose(found, expected, tolerance, tolerance * scale, equal_nan=True)
    else:
        close = found == expected
    if close.all():
        return None
    return f"has {found[~close].flat[0]} where the model's has {expected[~close].flat[0]}"
