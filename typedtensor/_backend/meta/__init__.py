"""Arrays with a dtype, a shape and a device, and no elements: for "meta", and for dry runs.

numpy hands these arrays to the rules here, as it hands CuPy's to CuPy. So each op runs its own
body on them, and checks, records and allocates just as it does with data.
"""

from typedtensor._backend.meta import functions, fused, kernels, linalg, ufuncs
from typedtensor._backend.meta.array import MetaArray, adopted, blank, moved, unset
from typedtensor._backend.meta.runtime import PretendedGpus

__all__ = [
    "MetaArray",
    "PretendedGpus",
    "adopted",
    "blank",
    "functions",
    "fused",
    "kernels",
    "linalg",
    "moved",
    "ufuncs",
    "unset",
]
