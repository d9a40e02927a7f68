"""Handing a call's values to a rule, under the names and kinds of the rule's parameters."""

import inspect
import types
import typing
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any

from typedtensor._analysis.inference import values
from typedtensor._analysis.inference.explore import Answer, explore
from typedtensor._analysis.inference.premises import Premises
from typedtensor._analysis.inference.values import ANYTHING, AnyDType, Layer, OneOf, Run, Value
from typedtensor._rules.dtypes import DType
from typedtensor._rules.sizes.dims import Opaque, Symbolic, Unknown
from typedtensor._rules.spec import Spec


@cache
def parameters(rule: Any) -> Mapping[str, inspect.Parameter]:
    """A rule's parameters."""
    return inspect.signature(rule, eval_str=True).parameters


def ask(rule: Callable[..., Any], given: Mapping[str, Value], premises: Premises) -> Answer:
    """Ask a rule about those of the values that it takes. A `*args` is given as one tuple."""
    args: list[Value] = []
    keywords: dict[str, Value] = {}
    for name, parameter in parameters(rule).items():
        if parameter.kind is parameter.VAR_POSITIONAL:
            items = types.GenericAlias(Sequence, parameter.annotation)
            args += [*keywords.values(), *completed(given.get(name, ()), items)]
            keywords.clear()
        elif name in given:
            keywords[name] = completed(given[name], parameter.annotation)
    return explore(rule, tuple(args), keywords, premises)


def completed(value: Value, annotation: Any, *, single: bool = False) -> Value:
    """Put, wherever nothing is known of a value, whatever its parameter could take.

    With `single`, an option that is given once or once for each dim is taken to be given once.
    """
    if isinstance(value, Layer):
        annotations = [each.annotation for each in parameters(value.rule.__init__).values()][1:]
        pairs = zip(value.fields, annotations, strict=True)
        return Layer(value.rule, tuple(completed(*pair, single=True) for pair in pairs))
    if not any(part is ANYTHING for part in values.parts(value)):
        return value
    kinds = _kinds(annotation)
    if value is ANYTHING:
        return _any_of(kinds, single)
    if not values.is_sequence(value):
        return value
    fields = typing.get_args(annotation) if typing.get_origin(annotation) is tuple else ()
    if ... not in fields and len(fields) == len(value) and values.is_fixed(value):
        return tuple(completed(*pair, single=True) for pair in zip(value, fields, strict=True))
    element = next((typing.get_args(kind)[0] for kind in kinds if typing.get_args(kind)), Any)
    # The items of a `*size` are the sizes themselves, unless there is just one.
    single = len(value) > 1 or not values.is_fixed(value)
    return tuple(
        Run(completed(each.item, element, single=True), each.count)
        if isinstance(each, Run)
        else completed(each, element, single=single)
        for each in value
    )


def _kinds(annotation: Any) -> tuple[Any, ...]:
    is_union = typing.get_origin(annotation) in (types.UnionType, typing.Union)
    return typing.get_args(annotation) if is_union else (annotation,)


def _any_of(kinds: tuple[Any, ...], single: bool) -> Value:
    optional = [None] if type(None) in kinds else []
    if types.EllipsisType in kinds:
        return ANYTHING  # a subscript can be too many things
    if Spec in kinds:
        # A tensor of any dtype and rank can do all that a number or a dtype can.
        return values.one_of([values.any_tensor(), *optional])
    if single and int in kinds and complex not in kinds:
        return Unknown()
    return values.one_of(each for kind in kinds for each in _examples(kind))


def _examples(kind: Any) -> list[Value]:
    origin, args = typing.get_origin(kind), typing.get_args(kind)
    if origin is typing.Literal:
        return list(args)
    if origin is tuple and ... not in args:
        return [tuple(_any_of(_kinds(each), single=True) for each in args)]
    if origin in (tuple, Sequence):
        return [values.any_number_of(_any_of(_kinds(args[0]), single=True))]
    if isinstance(kind, type) and hasattr(kind, "forward"):
        return [None]  # another layer, which its holder takes as None when it is not known
    examples: dict[Any, list[Value]] = {
        int: [Unknown()],
        Symbolic: [],
        Unknown: [],
        Opaque: [],
        bool: [OneOf((False, True))],
        float: [Opaque(float)],
        complex: [True, Opaque(float), Opaque(complex)],
        str: [Opaque(str)],
        type(None): [None],
        DType: [AnyDType()],
        object: [None, AnyDType()],
    }
    return examples.get(kind, [ANYTHING])
