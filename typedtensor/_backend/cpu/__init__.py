"""The compiled CPU kernels. Importing this package offers each through `accelerates`."""

from importlib import import_module
from typing import Final

from typedtensor._backend.cpu import extension, resources

_FAMILIES: Final = (
    "indexing",
    "moments",
    "normalization",
    "padding",
    "pointwise",
    "pooling",
    "products",
    "ranking",
    "recurrent",
    "reductions",
    "selection",
    "updates",
)

IS_COMPILED: Final = extension.chosen() != "numpy"

if IS_COMPILED:
    extension.use(extension.chosen())
    extension.native.set_thread_count(resources.default_thread_count())
    extension.native.set_cache_limit(resources.cache_limit())
    for _family in _FAMILIES:
        import_module(f"{__name__}.{_family}")
else:
    extension.warn_of_absence()
resources.keep_blas_within_default()


def allocate_from_cache() -> None:
    """Have numpy take its memory from the kernels' cache, in the current context alone."""
    if IS_COMPILED:
        extension.native.allocate_from_cache()
