"""Reading the signatures of users' functions, whose annotations may not exist at run time."""

import inspect
import sys
from collections.abc import Callable


def signature_of(function: Callable[..., object]) -> inspect.Signature:
    """A function's signature. An annotation that cannot be evaluated stays a forward reference.

    From Python 3.14 a name that is imported under `TYPE_CHECKING` needs no quotes, and a plain
    `inspect.signature` raises NameError for it.
    """
    if sys.version_info >= (3, 14):
        from annotationlib import Format

        return inspect.signature(function, annotation_format=Format.FORWARDREF)
    return inspect.signature(function)
