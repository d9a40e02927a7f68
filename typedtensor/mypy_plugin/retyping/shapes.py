"""`x.shape` is a `Size` where it is used as one, and elsewhere the tuple that it also is.

mypy knows a tuple's length through slices and sums, and lets any other tuple take its place.
"""

from collections.abc import Iterator

from mypy import nodes
from mypy.types import Type, get_proper_type

from typedtensor.mypy_plugin.notes import Notes
from typedtensor.mypy_plugin.types.typetools import SIZE, is_instance_of, members


def as_plain_tuple(notes: Notes, expression: nodes.Context, declared: Type) -> Type:
    """The declared type of an expression, with a plain tuple for a `Size` that need not be one."""
    if not is_instance_of(get_proper_type(declared), SIZE) or _is_used_as_a_size(notes, expression):
        return declared
    return notes.writer.instance("builtins.tuple", notes.writer.instance("builtins.int"))


def _is_used_as_a_size(notes: Notes, expression: nodes.Context) -> bool:
    wanted = filter(None, notes.checker.expected_types[-2:])  # of it, or of its slice
    if any(is_instance_of(each, SIZE) for typ in wanted for each in members(typ)):
        return True
    return any(expression in _sources(notes, each) for each in notes.counted)


def _sources(notes: Notes, expression: nodes.Expression) -> Iterator[nodes.Context]:
    """An expression, and those that it is a slice of or was assigned."""
    yield expression
    match expression:
        case nodes.IndexExpr(base=base, index=nodes.SliceExpr()):
            yield from _sources(notes, base)
        case nodes.NameExpr():
            for event in (notes.flow.history(expression) or ())[:1]:
                if event.source is not None and event.unpacked_from is None:
                    yield from _sources(notes, event.source)
