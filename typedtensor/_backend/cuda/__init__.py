"""The CUDA kernels, on CuPy's arrays. Importing this package offers each through `accelerates`.

Nothing outside may import it but by name: see `gpus`.
"""

from typing import Final

from typedtensor._backend.cuda import (  # noqa: F401 - imported for what they offer
    activations,
    arithmetic,
    attention,
    convolution,
    dense,
    indexing,
    normalization,
    pooling,
    products,
    random,
    ranking,
    recurrent,
    runtime,
    softmax,
    sums,
    updates,
)
from typedtensor._backend.gpus import Runtime

RUNTIME: Final[Runtime] = runtime
