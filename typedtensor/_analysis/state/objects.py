"""The values of the analysis, beside Python's own constants and those of `inference.values`.

A tuple of values stands for a tuple. Whatever can change keeps its contents in `Slots`, which only
the heap writes, so that a branch can be taken back.
"""

from __future__ import annotations

import ast
import enum
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Final, Literal, NamedTuple, TypeAlias

from typedtensor._analysis.inference.premises import Premises
from typedtensor._analysis.inference.values import ANYTHING, Value
from typedtensor._analysis.sources import Place, Source
from typedtensor._analysis.syntax import Definition
from typedtensor._rules.sizes.dims import Dim, Opaque, Symbol, Symbolic, Unknown
from typedtensor._rules.spec import Spec


class _Mark(enum.Enum):
    MISSING = enum.auto()
    ITEMS = enum.auto()
    OTHERS = enum.auto()
    HOOKS = enum.auto()
    CHILDREN = enum.auto()
    BUFFERS = enum.auto()
    FACTS = enum.auto()
    UNCOUNTED = enum.auto()
    ENTRIES = enum.auto()


MISSING: Final[Value] = _Mark.MISSING  # as a value: there is no such entry
ITEMS: Final = _Mark.ITEMS  # as a key: a list's items
OTHERS: Final = _Mark.OTHERS  # as a key: what there may be under keys that are not listed
HOOKS: Final = _Mark.HOOKS  # as a key: a module's forward hooks
CHILDREN: Final = _Mark.CHILDREN  # as a key: the names of those that are not known to be modules
BUFFERS: Final = _Mark.BUFFERS  # as a key: the names of a module's buffers, whatever they hold now
FACTS: Final = _Mark.FACTS  # as a key: those of a cell
UNCOUNTED: Final = _Mark.UNCOUNTED  # as a key: the last of a list of modules, from a run on
ENTRIES: Final = _Mark.ENTRIES  # as a key: the dict that an object of a subclass of `dict` is

CONSTANTS: Final = frozenset({type(None), bool, int, float, complex, str, bytes, type(...), range})


class Slots(dict[Any, Value]):
    """The entries of something that can change, and when it was made."""

    __slots__ = ("born", "is_shared", "maker")
    born: int
    maker: object  # the heap
    is_shared: bool  # false while only one call can see it

    def named(self) -> dict[Any, Value]:
        """The entries, less those under the marks."""
        return {key: value for key, value in self.items() if type(key) is not _Mark}


@dataclass(eq=False, repr=False)
class Mutable:
    """Something with an identity, whose contents can change."""

    slots: Slots


@dataclass(eq=False, repr=False)
class List(Mutable):
    """A list, or a set or an iterator, which are kept as one."""

    kind: Literal["list", "set", "iterator"] = "list"
    made_at: int | None = None  # of a generator: how many attributes had been replaced by then
    longest: Value = None  # of a deque

    @property
    def items(self) -> tuple[Value, ...]:
        """What it holds now."""
        items: tuple[Value, ...] = self.slots[ITEMS]
        return items


@dataclass(eq=False, repr=False)
class Dict(Mutable):
    """A dict. Its keys are those of its slots."""

    owner: Instance | None = None  # the module, if this is a copy of its `_modules`
    home: Scope | None = None  # the Python module, if this is a registry that its functions fill
    factory: Value = None  # of a `defaultdict`


@dataclass(eq=False, repr=False)
class Scope(Mutable):
    """The variables of a module, a class's body or a call."""

    source: Source
    parent: Scope | None = None
    is_class: bool = False
    cls: Class | None = None  # what the class's body became
    outer: dict[str, Scope] = field(default_factory=dict)  # for `global` and `nonlocal` names
    stars: list[str] = field(default_factory=list)  # the modules of `from ... import *`

    @property
    def module(self) -> Scope:
        """The outermost scope."""
        return self if self.parent is None else self.parent.module


@dataclass(eq=False, repr=False)
class Class(Mutable):
    """A class whose source was read. Its other ancestors are External, or ANYTHING."""

    name: str
    node: ast.ClassDef
    source: Source
    ancestors: tuple[Value, ...] = ()  # in the order in which attributes are looked up
    body: Scope | None = None
    type_parameters: tuple[Value, ...] = ()
    fields: dict[str, Field] | None = None  # of a dataclass or a named tuple
    is_frozen: bool = False
    declared: dict[str, Value] = field(
        default_factory=dict
    )  # attributes' types, once they are read

    @property
    def lineage(self) -> list[Class]:
        """Itself, and those of its ancestors whose source was read."""
        return [each for each in (self, *self.ancestors) if type(each) is Class]

    @property
    def our_name(self) -> str | None:
        """The name of the nearest of typedtensor's own classes that it is or derives from."""
        return next((each.name for each in self.lineage if each.source.is_library), None)

    def derives_from(self, name: str) -> bool:
        """Whether it has an external ancestor of that name."""
        return any(type(each) is External and each.name == name for each in self.ancestors)

    @property
    def is_open(self) -> bool:
        """Whether an ancestor may give it attributes that are not known."""
        return any(each is ANYTHING for each in self.ancestors)


class Field(NamedTuple):
    """A field of a dataclass or a named tuple."""

    annotation: ast.expr | None
    default: Value
    is_argument: bool = True
    is_keyword_only: bool = False


@dataclass(eq=False, repr=False)
class Instance(Mutable):
    """An object of a class."""

    cls: Class
    place: Place | None = None  # of the call that built it
    is_module: bool = False
    as_built: dict[object, Value] | None = (
        None  # shared by those of our layers that were built alike
    )
    is_assumed: bool = False  # it is the `self` of a method, and so may be of any subclass


Role: TypeAlias = Literal["Tensor", "Parameter", "Buffer"]


class Facts(NamedTuple):
    """What is known of a tensor that its type does not say. None is for what is not known."""

    device: str | None = None
    placed_at: Place | None = None  # the line that chose the device
    requires_grad: bool | None = None
    is_leaf: bool = False  # it is certainly a leaf that requires grad, or a view of one
    is_immutable: bool = False  # certainly
    holds: str | None = None  # the kind of its values
    filled_at: Place | None = None  # the line that made them so, if they may be suspicious

    def joined(self, other: Facts) -> Facts:
        """What is true of both."""
        pairs = zip(self, other, Facts(), strict=True)
        return Facts._make(own if own == theirs else unknown for own, theirs, unknown in pairs)

    def without_gradient(self) -> Facts:
        """The same, but for the gradient flag."""
        return self._replace(requires_grad=None, is_leaf=False)


@dataclass(eq=False, repr=False)
class Cell(Mutable):
    """Where one tensor's facts are kept, since they can change."""

    is_owned: bool = False  # by a module, with which it moves
    kin: list[Cell] = field(default_factory=list)  # those that may be on the same memory

    @property
    def facts(self) -> Facts:
        """What it holds now."""
        return held if type(held := self.slots[FACTS]) is Facts else Facts()


@dataclass(frozen=True, eq=False, slots=True)
class Tensor:
    """A tensor, whose dtype and shape may have holes."""

    spec: Spec
    role: Role = "Tensor"
    # One for each real tensor that it may be, and None for any that has not been followed.
    cells: frozenset[Cell | None] = frozenset([None])

    @property
    def is_owned(self) -> bool:
        """Whether it is certainly a parameter or a buffer."""
        return self.role in ("Parameter", "Buffer")


@dataclass(frozen=True, eq=False, slots=True)
class Array:
    """One of numpy's arrays, or with no dims one of its scalars."""

    spec: Spec
    number: float | None = None  # of a scalar, if it is known


@dataclass(frozen=True, eq=False, slots=True)
class PackedSequence:
    """Sequences that are packed."""

    step: Tensor  # which has the shape of one of their steps


@dataclass(frozen=True, eq=False, slots=True)
class Device:
    """A `tt.device`."""

    name: Value  # what it was made of
    chosen_at: Place | None = None  # if it is a tensor's: the line that put the tensor there


A_GPU: Final = Opaque(str)  # the name of one
EITHER_DEVICE: Final = Opaque(str)  # "cuda" on one path, and "cpu" on another


class Modes(NamedTuple):
    """What the `with` blocks around some code have set. None is for what is not known."""

    is_recording: bool | None = True
    default_device: str | None = "cpu"


@dataclass(frozen=True, eq=False)
class GradMode:
    """What `no_grad()` and its like give."""

    is_recording: bool | None
    outer: Modes | None = None  # if it has taken effect already


@dataclass(eq=False, repr=False)
class Function:
    """A function whose source was read."""

    node: Definition
    home: Scope  # where it is defined
    defaults: dict[str, Value]
    type_parameters: dict[str, Value] = field(default_factory=dict)
    mode: GradMode | None = None  # that a decorator has given it
    contract: Any = None  # kept here by `contracts`, once it has read the annotations

    @property
    def name(self) -> str:
        """What messages call it."""
        return getattr(self.node, "name", "lambda")


class Arguments(NamedTuple):
    """What a call is given. The positional ones may hold runs of unknown length."""

    positional: tuple[Value, ...] = ()
    named: Mapping[str, Value] = {}
    others: Value = MISSING  # a `**mapping` whose keys are not known

    def after(self, *first: Value) -> Arguments:
        """The same, with some more in front."""
        return Arguments(first + self.positional, self.named, self.others)

    @property
    def values(self) -> tuple[Value, ...]:
        """All of them."""
        return (*self.positional, *self.named.values(), self.others)


@dataclass(frozen=True, eq=False)
class Partial:
    """A callable with some of its arguments, such as a bound method."""

    callee: Value
    arguments: Arguments


def bound(function: Value, receiver: Value) -> Partial:
    """A method of an object."""
    return Partial(function, Arguments((receiver,)))


@dataclass(frozen=True, eq=False)
class Descriptor:
    """A function in a class that is not an ordinary method."""

    kind: Literal["property", "cached_property", "classmethod", "staticmethod"]
    function: Value
    setter: Value = None


@dataclass(frozen=True)
class External:
    """A module, class or function whose source is not read. The library may have a model of it."""

    name: str  # the same by whichever path it was imported
    path: str = field(default="", compare=False)


AS_IT_IS: Final = External("functools.as_it_is")  # a decorator or a block that changes nothing


@dataclass(frozen=True)
class Rule:
    """A module, function or class of `_rules`, as our layers' source refers to it."""

    real: Any


@dataclass(frozen=True, eq=False)
class Super:
    """What `super()` gives."""

    after: Class
    receiver: Value


@dataclass(frozen=True, eq=False)
class Form:
    """A type with arguments, such as `Tensor[Float32]` or `int | None`."""

    origin: Value
    arguments: tuple[Value, ...]


@dataclass(frozen=True, eq=False)
class TypeVariable:
    """A TypeVar, a TypeVarTuple or a NewType."""

    name: str
    bounds: tuple[Value, ...] = ()
    is_variadic: bool = False


@dataclass(frozen=True, eq=False)
class Bag:
    """Any one of too many values to keep apart. To use it is to forget them all."""

    held: tuple[Value, ...]
    is_alike: bool = False  # they are all dicts, all lists or all records, and so can be read


@dataclass(frozen=True, eq=False)
class Factory:
    """A default that is made for each call."""

    make: Value


@dataclass(frozen=True, eq=False)
class Usual:
    """A setting that has this value unless something else sets it."""

    value: Value


@dataclass(eq=False, repr=False)
class Deferred:
    """What an import or a definition binds, which is worked out only if it is used."""

    make: Callable[[Deferred], Value]
    value: Value = MISSING
    registers: list[tuple[Slots, Any, Value]] = field(default_factory=list)  # as decorators do

    def forced(self) -> Value:
        """The value."""
        if self.value is MISSING:
            self.value = ANYTHING  # which ends a definition that leads to itself
            self.value = self.make(self)
        return self.value


@dataclass(frozen=True)
class Given:
    """A value that comes from outside, as an argument or from a file, and so may be anything.

    Unlike ANYTHING, which the analysis has lost track of, it is the same at each use.
    """

    name: str  # as messages show it
    key: str  # tells it from the others; it is empty if only the class is known
    family: str = ""  # shared by the arguments of one constructor, and the settings of one file
    usual: int | None = None  # its default
    formula: Dim | None = None  # what it is if it is a size, where it comes of arithmetic
    kind: Class | type[int] | None = field(default=None, compare=False)  # if that is declared
    item: Value = field(default=ANYTHING, compare=False)  # of what is declared a sequence

    @property
    def size(self) -> Dim:
        """It, as a size."""
        if self.formula is not None:
            return self.formula
        return Symbolic.of(Symbol(self.name, self, is_free=True))

    def part(self, name: object) -> Given:
        """One of its attributes or items."""
        key = f"{self.key}.{name}"
        if not isinstance(name, str):
            is_size = self.key.endswith(".shape") or type(self.item) is Unknown
            return Given(f"{self.name}[{name}]", key, kind=int if is_size else None)
        shown = name if self.family and name != "shape" else f"{self.name}.{name}"
        return Given(shown, key, "" if name in ("shape", "size") else self.family)


@dataclass(frozen=True, eq=False)
class Scale:
    """A float, such as `width ** -0.5`, provided that what it is made of are numbers."""

    made_of: frozenset[Symbol]


class Choice(NamedTuple):
    """A question about what is given, which a trial answers one way for its whole run."""

    subject: Given | Symbolic  # is a Given true or equal to `value`; is a size zero
    value: Value = MISSING
    default: bool = False
    is_negated: bool = False


@dataclass(frozen=True, eq=False)
class Test:
    """A bool that is not known."""

    is_free: bool = False  # some run has it true and some false, as against our not knowing
    if_true: Premises = field(default_factory=Premises)
    if_false: Premises = field(default_factory=Premises)
    choice: Choice | None = None
    in_the_end: bool | None = None  # what it comes to once a loop has run for long enough

    def negated(self) -> Test:
        """Its opposite."""
        choice = self.choice and self.choice._replace(is_negated=not self.choice.is_negated)
        in_the_end = None if self.in_the_end is None else not self.in_the_end
        return Test(self.is_free, self.if_false, self.if_true, choice, in_the_end)


class Counter(Unknown):
    """An integer that takes many values as a program runs, as a step's number does."""


class Shifted(Unknown):
    """An unknown integer plus a size, so that `arange(start, start + t)` keeps `t`."""

    def __init__(self, start: Unknown, by: Dim) -> None:
        self.start, self.by = start, by
