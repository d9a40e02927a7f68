"""The keywords of `export` that say how a file is written, and those that PyTorch alone has."""

import enum
from collections.abc import Mapping
from typing import Final, NamedTuple

from typedtensor.nn import Module


class TrainingMode(enum.Enum):
    """The mode in which to export, as in PyTorch. Only evaluation mode can be exported."""

    EVAL = 0
    PRESERVE = 1
    TRAINING = 2


class Format(NamedTuple):
    """How a graph and its weights are written."""

    opset_version: int | None
    export_params: bool
    keep_initializers_as_inputs: bool
    external_data: bool


_NO_CUSTOM_OPS: Final = "files hold only standard ONNX operators; write the op in tensor ops"
_NO_ARTIFACTS: Final = "only the file is written; verbose=True prints its graph"
# For each: the values with which it asks for nothing, and advice about any other.
_PYTORCHS: Final[dict[str, tuple[tuple[object, ...], str]]] = {
    "artifacts_dir": ((".",), _NO_ARTIFACTS),
    "autograd_inlining": ((True,), "a Function's forward is always traced"),
    "custom_opsets": ((None, {}), _NO_CUSTOM_OPS),
    "custom_translation_table": ((None, {}), _NO_CUSTOM_OPS),
    "dump_exported_program": ((False,), _NO_ARTIFACTS),
    "export_modules_as_functions": ((False,), "the graph is flat; export a child with method="),
    "fallback": ((False,), "there is one exporter"),
    "operator_export_type": ((None, "ONNX"), _NO_CUSTOM_OPS),
    "profile": ((False,), _NO_ARTIFACTS),
    "report": ((False,), _NO_ARTIFACTS),
}


def refuse_the_rest(keywords: Mapping[str, object]) -> None:
    """Refuse keywords that `export` does not name, unless they ask for what it does anyway."""
    for name, value in keywords.items():
        if name not in _PYTORCHS:
            raise TypeError(f"export() got an unexpected keyword argument {name!r}")
        idle, advice = _PYTORCHS[name]
        if getattr(value, "name", value) not in idle:
            raise TypeError(f"export cannot honour {name}={value!r}: {advice}")


def require_evaluation(model: Module, training: object) -> None:
    """Refuse a `training` argument that asks for any module to be in training mode."""
    mode = getattr(training, "name", training)
    if mode == "PRESERVE" and not any(module.training for module in model.modules()):
        return
    if mode not in ("EVAL", False, None):
        raise ValueError(
            f"export cannot honour training={training}, as a file neither draws random numbers "
            "nor updates statistics; leave it out, and the model is exported in evaluation mode"
        )
