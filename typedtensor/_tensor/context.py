"""The context that an op's body runs in."""

import contextvars
from collections.abc import Callable

import numpy as np

from typedtensor._backend import cpu

current_op: contextvars.ContextVar[str] = contextvars.ContextVar("current_op", default="an op")

# numpy keeps its settings in context variables. Ops run in copies of this context, which silences
# its warnings for them alone, and for a tenth of what `np.errstate` costs. It also has their
# arrays, but not the user's, come from the buffer cache.
numpy_context = contextvars.Context()
numpy_context.run(np.seterr, all="ignore")
numpy_context.run(cpu.allocate_from_cache)


def contexts_for(name: str) -> Callable[[], contextvars.Context]:
    """What gives each call of an op a context to run in."""
    context = numpy_context.copy()
    context.run(current_op.set, name)
    return context.copy
