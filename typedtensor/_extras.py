"""Imports of optional dependencies."""

import importlib
from types import ModuleType


def require(module: str, extra: str) -> ModuleType:
    """Import a module that comes with an extra, or say what to install."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        if error.name != module.partition(".")[0]:
            raise
        raise ModuleNotFoundError(
            f"this needs {error.name}, which comes with typedtensor's {extra!r} extra: "
            f'run pip install ".[{extra}]" in a clone of typedtensor',
            name=error.name,
        ) from None
