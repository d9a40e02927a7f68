"""Reading users' functions and classes, whose annotations may not exist at run time."""

import inspect
import sys
from collections.abc import Callable
from typing import Any, get_type_hints

from typing_extensions import Format, get_annotations


def signature_of(function: Callable[..., object]) -> inspect.Signature:
    """A function's signature. An annotation that cannot be evaluated stays a forward reference.

    From Python 3.14 a name that is imported under `TYPE_CHECKING` needs no quotes, and a plain
    `inspect.signature` raises NameError for it.
    """
    if sys.version_info >= (3, 14):
        return inspect.signature(function, annotation_format=Format.FORWARDREF)
    return inspect.signature(function)


def field_annotation(cls: object, name: object) -> Any:
    """The annotation of one of a class's own fields, evaluated, or None if it has no such field.

    Those of its other fields need not exist at run time.
    """
    if not isinstance(cls, type) or not isinstance(name, str):
        return None
    written = get_annotations(cls, format=Format.FORWARDREF)
    if name not in written:
        return None
    alone = type(cls.__name__, (), {"__annotations__": {name: written[name]}})
    variables = {each.__name__: each for each in getattr(cls, "__type_params__", ())}
    module = getattr(sys.modules.get(cls.__module__), "__dict__", {})
    # As for `get_type_hints` of a class, a field's default does not hide a name of its module.
    return get_type_hints(alone, dict(vars(cls)), module | variables)[name]
