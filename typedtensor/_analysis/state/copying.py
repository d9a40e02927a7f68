"""Copies of objects, as `copy.deepcopy` makes them."""

from collections.abc import Callable
from dataclasses import replace

from typedtensor._analysis.inference.values import OneOf, Run, Value
from typedtensor._analysis.state.heap import Heap
from typedtensor._analysis.state.objects import Bag, Dict, Instance, List, Partial, Tensor


def deep_copy(
    heap: Heap, original: Value, convert: Callable[[Tensor], Tensor]
) -> tuple[Value, int]:
    """A copy with each tensor converted, and how many objects that took."""
    copies: dict[int, Value] = {}

    def copy(value: Value) -> Value:
        match value:
            case List() | Dict() | Instance():
                if id(value) not in copies:
                    twin = copies[id(value)] = replace(value, slots=heap.slots())
                    twin.slots.update({key: copy(each) for key, each in value.slots.items()})
                return copies[id(value)]
            case Tensor():
                if id(value) not in copies:
                    copies[id(value)] = convert(value)
                return copies[id(value)]
            case OneOf(options):
                return OneOf(copy(options))
            case Bag(held, is_alike=True):
                return Bag(copy(held), is_alike=True)
            case Run(item, count):
                return Run(copy(item), count)
            case Partial(callee, arguments):
                return Partial(
                    copy(callee), arguments._replace(positional=copy(arguments.positional))
                )
        return tuple(map(copy, value)) if type(value) is tuple else value

    return copy(original), len(copies)
