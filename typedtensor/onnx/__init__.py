"""Export to ONNX."""

import importlib
import os
from collections.abc import Mapping, Sequence
from typing import IO, Never

from typedtensor.nn import Module
from typedtensor.onnx import _options
from typedtensor.onnx._errors import ExportError
from typedtensor.onnx._options import TrainingMode
from typedtensor.onnx._sizes import is_in_onnx_export

__all__ = ["ExportError", "TrainingMode", "export", "is_in_onnx_export"]


def export(
    model: Module,
    args: tuple[object, ...],
    f: str | os.PathLike[str] | IO[bytes],
    *,
    kwargs: Mapping[str, object] | None = None,
    method: str = "forward",
    input_names: Sequence[str] | None = None,
    output_names: Sequence[str] | None = None,
    dynamic_axes: Mapping[str, Mapping[int, str] | Sequence[int]] | None = None,
    dynamic_shapes: Mapping[str, object] | Sequence[object] | None = None,
    opset_version: int | None = None,
    export_params: bool = True,
    keep_initializers_as_inputs: bool | None = False,
    external_data: bool = False,
    verbose: bool | None = False,
    training: TrainingMode = TrainingMode.EVAL,
    do_constant_folding: bool = True,
    optimize: bool = True,
    dynamo: bool = True,
    verify: bool = True,
    **refused: Never,
) -> None:
    """Trace `model(*args, **kwargs)`, or another `method`, and write it to the ONNX file `f`.

    The tensors among the arguments become the file's inputs. Other arguments, and the model's
    attributes, are fixed as they stand. The model is traced in evaluation mode and left as it was.

    Each symbol in the inputs' annotations becomes a dynamic axis of that name. An entry in
    `dynamic_axes`, such as `{"x": {0: "batch"}}`, takes the place of that input's annotation. So
    does one in `dynamic_shapes`, which is nested as the arguments are.

    The opset is 20 unless `opset_version` names another. Without `export_params`, parameters and
    buffers are inputs of the file, and with `keep_initializers_as_inputs` they are optional ones.
    `external_data` puts large weights in a second file, whose name adds ".data". `verbose` prints
    the graph. `do_constant_folding`, `optimize`, `dynamo` and `verify` choose among PyTorch's ways
    to the same results, and here there is one way.

    The graph is checked against the model in ONNX Runtime, at the example's sizes and at others.
    What cannot be exported faithfully raises `ExportError`, and `f` is not touched.
    """
    _options.refuse_the_rest(refused)
    if not isinstance(model, Module):
        raise TypeError(f"export needs a module, got {type(model).__name__}")
    _options.require_evaluation(model, training)
    if opset_version is not None and type(opset_version) is not int:
        raise TypeError(f"export needs an integer as opset_version, got {opset_version!r}")
    # Imported by name, so that type-checking a user's code does not read the whole exporter.
    importlib.import_module(f"{__name__}._exporter").export(
        model,
        args,
        f,
        kwargs=kwargs or {},
        method_name=method,
        input_names=input_names,
        output_names=output_names,
        dynamic_axes=dynamic_axes or {},
        dynamic_shapes=dynamic_shapes or {},
        format=_options.Format(
            opset_version, export_params, bool(keep_initializers_as_inputs), external_data
        ),
        verbose=bool(verbose),
    )
