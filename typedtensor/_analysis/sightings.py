"""The values that expressions are seen to have, kept so as to show them to a reader.

Only runs that guess nothing are watched, so each value is true of the call that it was seen in.
"""

import ast
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Final, NamedTuple, TypeAlias

from typedtensor._analysis.inference import values
from typedtensor._analysis.inference.values import ANYTHING, OneOf, Run, Value
from typedtensor._analysis.python.frames import Frame
from typedtensor._analysis.sources import Place
from typedtensor._analysis.state.objects import Given, Instance, List, Tensor
from typedtensor._rules.spec import Spec

# Stand-ins for values of which a reader is told nothing.
MODULE: Final[Value] = "a module"
OTHER: Final[Value] = "no tensor"

_DEEPEST: Final = 3  # of containers inside one another

# The distinct values at each place, in the order in which they came up.
_Seen: TypeAlias = defaultdict[Place, dict[Hashable, Value]]


class Listed(tuple[Value, ...]):
    """What a list held at the time."""


class Sightings:
    """An observer of one file's runs. It also sees the other files that calls lead into.

    Each run starts from a root: the top level, which is None here, or a function that is given
    what its signature allows.
    """

    def __init__(self) -> None:
        self.in_roots: _Seen = defaultdict(dict)
        self.under: dict[Place | None, _Seen] = defaultdict(lambda: defaultdict(dict))
        self.callers: dict[Place, set[Place | None]] = defaultdict(set)  # the roots of each callee
        self._root: Place | None = None
        self._entered: dict[Frame, Place | None] = {}

    def __call__(self, frame: Frame, node: ast.expr, value: Value) -> None:
        """Note a value."""
        source = frame.scope.source
        if source.is_library:
            return
        is_new = frame not in self._entered
        if is_new:
            self._entered[frame] = source.place(frame.function.node) if frame.function else None
        function = self._entered[frame]
        if frame.is_root:
            self._root = function
        seen = self.in_roots if frame.is_root and function else self.under[self._root]
        if is_new and function and frame.function:
            self.callers[function].add(self._root)
            for each in parameters_of(frame.function.node.args):
                _note(seen[source.place(each)], frame.scope.slots.get(each.arg, ANYTHING))
        _note(seen[source.place(node)], value)


def parameters_of(arguments: ast.arguments) -> list[ast.arg]:
    """A function's parameters, in the order in which they are written."""
    written = (*arguments.posonlyargs, *arguments.args, arguments.vararg, *arguments.kwonlyargs)
    return list(filter(None, written))


def _note(seen: dict[Hashable, Value], value: Value) -> None:
    for each in values.alternatives(_plain(value, _DEEPEST)):
        seen.setdefault(values.fingerprint(each), each)


def _plain(value: Value, depth: int) -> Value:
    """A value that no longer changes, in which all but the tensors are blanked out."""
    match value:
        case Tensor(spec):
            return spec
        case List(kind="list", items=items) if depth:
            return Listed(_plain(each, depth - 1) for each in items)
        case tuple() if depth:
            return tuple(_plain(each, depth - 1) for each in value)
        case Run(item, count):
            return Run(_plain(item, depth), count)
        case OneOf(options):
            return values.one_of(_plain(each, depth) for each in options)
        case Instance(is_module=True):
            return MODULE
        case Given(formula=None):
            return ANYTHING
    return value if value is None or value is ANYTHING else OTHER


def tensors_in(value: Value) -> list[Spec]:
    """The tensors that a value is or holds."""
    return [each for each in values.parts(value) if isinstance(each, Spec)]


class Known(NamedTuple):
    """What an expression may be."""

    options: list[Value]
    is_from_calls: bool  # as against from the signature of the function that it is in

    @property
    def tensors(self) -> list[Spec]:
        """All those among its options."""
        return tensors_in(tuple(self.options))


def known_in(path: Path, files: Sequence[Sightings]) -> dict[Place, Known]:
    """What to show of a file's expressions, given the runs of that file and of its users."""
    signed = _merged(path, (each.in_roots for each in files))
    ranks = [(_merged(path, runs), True) for runs in _ranked_calls(files)] + [(signed, False)]
    found: dict[Place, Known] = {}
    for seen, is_from_calls in ranks:
        for place, options in seen.items():
            if place not in found or _tells_more(options, found[place].options):
                filled = _filled(options, signed.get(place, [])) if is_from_calls else options
                found[place] = Known(filled, is_from_calls)
    return found


def _ranked_calls(files: Sequence[Sightings]) -> Iterator[list[_Seen]]:
    """Calls from a top level, then from roots that nothing calls, then from the other roots."""
    inner = {
        function for each in files for function, roots in each.callers.items() if roots - {function}
    }
    runs = [run for each in files for run in each.under.items()]
    yield [seen for root, seen in runs if root is None]
    yield [seen for root, seen in runs if root is not None and root not in inner]
    yield [seen for root, seen in runs if root in inner]


def _merged(path: Path, runs: Iterable[_Seen]) -> dict[Place, list[Value]]:
    merged: _Seen = defaultdict(dict)
    for run in runs:
        for place, seen in run.items():
            if place.path == path:
                merged[place] |= seen
    return {place: list(seen.values()) for place, seen in merged.items()}


def _tells_more(options: list[Value], than: list[Value]) -> bool:
    is_lost = any(each is ANYTHING for each in than) and not tensors_in(tuple(than))
    return is_lost and any(each is not ANYTHING for each in options)


def _filled(called: list[Value], signed: list[Value]) -> list[Value]:
    """The values from some calls, with what they leave open taken from the signature."""
    match signed:
        case [Spec() as general]:
            known = (general if each is ANYTHING else each for each in called)
            return [values.refined(e, general) if isinstance(e, Spec) else e for e in known]
    return called
