"""Introducing our tensors to einops, whichever of the two is imported first.

einops has no entry point for other libraries: it looks among the subclasses of its own backend
class. So `backend` is imported as soon as einops is, and neither loads the other.
"""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType

# What `einops.layers.torch` becomes when each `torch` in a file's imports is replaced.
_LAYERS = "einops.layers.typedtensor"


class _Finder:
    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        # While `_backends` itself is being looked for, its classes do not exist yet.
        if name.startswith("einops.") and name != "einops._backends":
            import_module(f"{__name__}.backend")
        return ModuleSpec(name, self) if name == _LAYERS else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        layers = import_module("typedtensor.nn._layers.einops")
        vars(module).update({name: getattr(layers, name) for name in layers.__all__})


def introduce() -> None:
    """Have einops know our tensors: now if it is loaded, and otherwise once it is."""
    sys.meta_path.insert(0, _Finder())
    if "einops._backends" in sys.modules:
        import_module(f"{__name__}.backend")
