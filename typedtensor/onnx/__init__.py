"""Export to ONNX."""

import importlib
import os
from collections.abc import Mapping, Sequence

from typedtensor.nn import Module
from typedtensor.onnx._errors import ExportError

__all__ = ["ExportError", "export"]


def export(
    model: Module,
    args: tuple[object, ...],
    f: str | os.PathLike[str],
    *,
    kwargs: Mapping[str, object] | None = None,
    method: str = "forward",
    input_names: Sequence[str] | None = None,
    output_names: Sequence[str] | None = None,
    dynamic_axes: Mapping[str, Mapping[int, str] | Sequence[int]] | None = None,
) -> None:
    """Trace `model(*args, **kwargs)`, or another `method`, and write it to the ONNX file `f`.

    The tensors among the arguments become the file's inputs. Other arguments, and the model's
    attributes, are fixed as they stand. The model is traced in evaluation mode and left as it was.

    Each symbol in the inputs' annotations becomes a dynamic axis of that name. An entry in
    `dynamic_axes`, such as `{"x": {0: "batch"}}`, takes the place of that input's annotation.

    The graph is checked against the model in ONNX Runtime, at the example's sizes and at others.
    What cannot be exported faithfully raises `ExportError`, and `f` is not touched.
    """
    # Imported by name, so that type-checking a user's code does not read the whole exporter.
    exporter = importlib.import_module(f"{__name__}._exporter")
    exporter.export(model, args, f, kwargs or {}, method, input_names, output_names, dynamic_axes)
