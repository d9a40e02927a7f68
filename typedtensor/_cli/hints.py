"""Which of a file's values a reader is shown, and in what words."""

import ast
import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Final, Literal, NamedTuple, TypeAlias

from typedtensor._analysis.inference import values
from typedtensor._analysis.inference.values import ANYTHING, AnyDType, DTypeVariable, Run, Value
from typedtensor._analysis.sightings import MODULE, Known, Listed, parameters_of, tensors_in
from typedtensor._analysis.sources import Place, Source
from typedtensor._rules.spec import Spec

Kind: TypeAlias = Literal["variable", "parameter", "result"]

_MOST_OPTIONS: Final = 3
_MOST_ITEMS: Final = 4
_UNSEEN: Final = Known([ANYTHING], is_from_calls=False)


class Hint(NamedTuple):
    """A variable, a parameter or a result that is or holds a tensor."""

    place: Place
    kind: Kind
    name: str
    known: Known

    @property
    def is_fully_known(self) -> bool:
        """Whether no dtype, rank or size in it is missing."""
        options = tuple(self.known.options)
        is_lost = any(each is ANYTHING or type(each) is AnyDType for each in values.parts(options))
        return values.is_fully_known(options) and not is_lost


class Hints(NamedTuple):
    """Those of one file."""

    found: list[Hint]
    unfollowed: int  # the other variables of which nothing is known: any may be a tensor


class _Site(NamedTuple):
    node: ast.expr | ast.arg
    kind: Kind
    name: str
    origin: ast.expr | None = None  # what it is computed from


def hints_in(source: Source, known: Mapping[Place, Known]) -> Hints:
    """The hints of a file, in source order."""

    def at(node: ast.expr | ast.arg) -> Known:
        return known.get(source.place(node), _UNSEEN)

    def involves_tensors(origin: ast.expr) -> bool:
        parts = [each for each in ast.walk(origin) if isinstance(each, ast.expr)]
        callees = (at(each.func) for each in parts if isinstance(each, ast.Call))
        calls_a_module = any(each is MODULE for callee in callees for each in callee.options)
        return calls_a_module or any(at(each).tensors for each in parts)

    found, unfollowed = [], 0
    for site in itertools.chain.from_iterable(map(_sites, ast.walk(source.tree))):
        seen = at(site.node)
        is_lost = all(each is ANYTHING for each in seen.options)
        if seen.tensors or (is_lost and site.origin and involves_tensors(site.origin)):
            found.append(Hint(source.place(site.node), site.kind, site.name, seen))
        else:
            unfollowed += is_lost and site.kind == "variable"
    return Hints(sorted(found, key=lambda each: each.place), unfollowed)


def _sites(node: ast.AST) -> Iterator[_Site]:
    match node:
        case ast.Assign(targets, origin):
            for target in targets:
                yield from _variables(target, origin)
        case (
            ast.AnnAssign(target=target, value=ast.expr() as origin)
            | ast.AugAssign(target=target, value=origin)
            | ast.For(target=target, iter=origin)
        ):
            yield from _variables(target, origin)
        case ast.NamedExpr(target, origin):
            yield _Site(origin, "variable", target.id, origin)
        case ast.FunctionDef(args=arguments):
            yield from (_Site(each, "parameter", each.arg) for each in parameters_of(arguments))
        case ast.Return(ast.expr() as result):
            yield _Site(result, "result", "return", result)
        case ast.Yield(ast.expr() as result):
            yield _Site(result, "result", "yield")
        case ast.Expr(result) if not isinstance(result, ast.Yield | ast.NamedExpr):
            yield _Site(result, "result", "result")


def _variables(target: ast.expr, origin: ast.expr) -> Iterator[_Site]:
    match target:
        case ast.Tuple(parts) | ast.List(parts):
            for each in parts:
                yield from _variables(each, origin)
        case ast.Starred(inner):
            yield from _variables(inner, origin)
        case ast.Name("_"):
            pass
        case _:
            yield _Site(target, "variable", ast.unparse(target), origin)


def labels(hints: Iterable[Hint]) -> dict[int, str]:
    """What to put beside each line."""
    lines = defaultdict(list)
    for hint in hints:
        lines[hint.place.line].append(hint)
    return {line: _label(on_line) for line, on_line in lines.items()}


def _label(hints: Sequence[Hint]) -> str:
    if len(hints) == 1 and hints[0].kind != "parameter":
        return _briefly(hints[0])
    alike = itertools.groupby(hints, _briefly)
    return "; ".join(f"{', '.join(each.name for each in group)}: {text}" for text, group in alike)


def _briefly(hint: Hint) -> str:
    options = spelled_options(hint.known.options)
    if len(options) > _MOST_OPTIONS:
        options[_MOST_OPTIONS:] = [f"{len(options) - _MOST_OPTIONS} more"]
    return " | ".join(options)


def spelled_options(options: Iterable[Value]) -> list[str]:
    """Each distinct thing that a value may be, with the tensors first."""
    in_order = sorted(options, key=lambda each: not tensors_in(each))
    shown = (e for e in in_order if e is None or e is ANYTHING or tensors_in(e))
    return list(dict.fromkeys(map(spelled, shown)))


def spelled(value: Value) -> str:
    """A value as a person writes it: `Float32 (B, 16, 24, 24)`."""
    match value:
        case Spec():
            shape = values.show(value.shape).replace("...,)", "...)")
            return f"{dtype_name(value) or 'Tensor'} {shape}"
        case Listed():
            return f"[{_spelled_items(value)}]"
        case tuple():
            is_single = len(value) == 1 and values.is_fixed(value)
            return f"({_spelled_items(value)}{',' * is_single})"
        case Run(item):
            return f"{spelled(item)}, ..."
        case values.OneOf(options):
            return " | ".join(dict.fromkeys(map(spelled, options)))
    return str(value) if value is None or value is ANYTHING else "_"


def _spelled_items(items: Sequence[Value]) -> str:
    texts = [spelled(each) for each in items]
    if len(texts) > 2 and len(set(texts)) == 1:
        return f"{len(texts)} of {texts[0]}"
    if len(texts) > _MOST_ITEMS:
        texts[_MOST_ITEMS:] = [f"{len(texts) - _MOST_ITEMS} more"]
    return ", ".join(texts)


def dtype_name(tensor: Spec) -> str | None:
    """The name of its dtype's class or TypeVar, if that is known."""
    dtype: Value = tensor.dtype
    if isinstance(dtype, DTypeVariable):
        return dtype.symbol.name
    return None if isinstance(dtype, AnyDType) else type(dtype).__name__
