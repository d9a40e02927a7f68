"""A function body that is run as it is written, so that what comes next can fit what is there.

Each statement runs in several worlds: sets of arguments that differ in every symbol's size, in
the generic dtype and in the way branches go. What runs in all of them is taken to be correct, and
what all of them refuse is a mistake. Neither the rules' symbolic side nor the plugin has a say.
"""

import math
import operator
import re
from dataclasses import dataclass

import typedtensor as tt

WORLDS = 4
MOST_ELEMENTS = 60_000
MOST_DIMS = 6

FLOATS = ("float32", "float64", "float16", "bfloat16")
INTEGERS = ("int64", "int32", "int16", "int8", "uint8")
DTYPES = (*FLOATS, *INTEGERS, "bool", "complex64", "complex128")
# What a run may raise because of its values or its arguments.
FAILURES = (ArithmeticError, IndexError, RuntimeError, TypeError, ValueError)
# Shape errors that a module's mode or a tensor's values decide, which no type records.
BEYOND_TYPES = "for each channel to train|needs labels from|which is out of range for"


class UnfitError(Exception):
    """What was proposed is of no use here, and is taken back."""


class MistakeError(Exception):
    """The last statement raises a dtype or shape error in every world."""


def require(condition):
    if not condition:
        raise UnfitError


@dataclass(frozen=True)
class Size:
    """An integer expression, and its value in each world."""

    code: str
    values: tuple[int, ...]

    @classmethod
    def of(cls, size):
        return size if isinstance(size, Size) else cls(str(size), (size,) * WORLDS)

    @property
    def is_constant(self):
        return len(set(self.values)) == 1

    @property
    def least(self):
        return min(self.values)

    def divisors(self):
        return [n for n in range(1, 7) if all(value % n == 0 for value in self.values)]

    def _combined(self, sign, function, other):
        other = Size.of(other)
        return Size(f"({self} {sign} {other})", tuple(map(function, self.values, other.values)))

    def __add__(self, other):
        return self._combined("+", operator.add, other)

    def __sub__(self, other):
        return self._combined("-", operator.sub, other)

    def __mul__(self, other):
        return self._combined("*", operator.mul, other)

    def __floordiv__(self, other):
        return self._combined("//", operator.floordiv, other)

    def __str__(self):
        return self.code


@dataclass(frozen=True)
class Variable:
    """A tensor's name, and its dtype and shape in each world."""

    name: str
    dtypes: tuple[str, ...]
    shapes: tuple[tuple[int, ...], ...]

    @property
    def rank(self):
        """How many dims it has in every world."""
        return min(map(len, self.shapes))

    @property
    def has_one_rank(self):
        return len(set(map(len, self.shapes))) == 1

    def values(self, dim):
        return tuple(shape[dim] for shape in self.shapes)

    def __str__(self):
        return self.name


def described(name, tensors):
    dtypes = tuple(each.dtype.name for each in tensors)
    return Variable(name, dtypes, tuple(tuple(each.shape) for each in tensors))


def listed(items):
    return ", ".join(map(str, items))


def tupled(items):
    items = list(items)
    return f"({listed(items)}{',' * (len(items) == 1)})"


class Draft:
    """The statements so far, and the variables that they leave in each world."""

    def __init__(self, random, worlds, vague):
        self.random = random
        self.worlds = worlds
        self.lines = []
        # Names whose type no checker could know in full: data, a branch or an `int` has a say.
        self.vague = set(vague)
        self.careless = False  # whether choices go wrong now and then
        self._count = 0

    # Running

    def snapshot(self):
        return [dict(world) for world in self.worlds], list(self.lines), set(self.vague)

    def restore(self, snapshot):
        self.worlds, self.lines, self.vague = snapshot

    def new_name(self, stem="v"):
        self._count += 1
        return f"{stem}{self._count}"

    def is_vague(self, code):
        return not self.vague.isdisjoint(re.findall(r"\w+", code))

    def evaluate(self, code, statement=None, mode="eval"):
        """Run code in every world. If all refuse it, `statement` may end the draft as a mistake."""
        compiled = compile(code, "<draft>", mode)
        results, refusals = [], 0
        for world in self.worlds:
            try:
                results.append(eval(compiled, world))
            except (tt.DTypeError, tt.ShapeError) as error:
                require(not re.search(BEYOND_TYPES, str(error)))
                require(self.careless and statement and not results)
                refusals += 1
            except FAILURES:
                raise UnfitError from None
        if refusals:
            require(not results)
            self.lines.append(statement)
            raise MistakeError
        return results

    def let(self, code, name=None, *, vague=False):
        """Assign an expression. A tuple may be unpacked. Returns the variable if it is a tensor."""
        name = name or self.new_name()
        results = self.evaluate(code, f"{name} = {code}")
        vague = vague or self.is_vague(code)
        bound = {}
        self.lines.append(f"{self._pattern(results, name, bound)} = {code}")
        for each, values in bound.items():
            for world, value in zip(self.worlds, values, strict=True):
                world[each] = value
            self.settle(each, vague=vague)
        return self.variable(name) if name in bound else None

    def _pattern(self, results, name, bound):
        lengths = {len(each) if isinstance(each, tuple) else 0 for each in results}
        if lengths in ({1}, {2}, {3}, {4}) and self.chance(0.8):
            items = zip(*results, strict=True)
            return tupled(self._pattern(item, self.new_name(), bound) for item in items)
        bound[name] = results
        return name

    def do(self, statement, *, may_fail=True):
        """Add a statement, which may be a block."""
        self.evaluate(statement, statement if may_fail else None, "exec")
        self.lines += statement.split("\n")

    def settle(self, name, *, vague):
        """Accept the value that a name has been given, and have its type revealed."""
        (self.vague.add if vague else self.vague.discard)(name)
        values = [world[name] for world in self.worlds]
        if variable := self.variable(name):
            self.require_usable(variable)
        if isinstance(values[0], tt.Tensor | tuple | list):
            self.lines.append(f"reveal_type({name})")

    def require_usable(self, variable):
        for shape in variable.shapes:
            require(math.prod(shape) <= MOST_ELEMENTS and len(shape) <= MOST_DIMS)
        for dim in range(-variable.rank, 0):
            # The checker assumes that no symbolic size is 1.
            values = variable.values(dim)
            require(len(set(values)) == 1 or min(values) > 1)

    def variable(self, name):
        values = [world[name] for world in self.worlds]
        try:
            return described(name, values) if all(map(tt.is_tensor, values)) else None
        except RuntimeError:  # a view that had to copy, and whose base has been written since
            return None

    def tensors(self):
        names = [name for name, value in self.worlds[0].items() if tt.is_tensor(value)]
        return list(filter(None, map(self.variable, names)))

    # Choosing

    def chance(self, probability):
        return self.random.random() < probability

    def slips(self, probability=0.15):
        """Whether to get the next choice wrong."""
        return self.careless and self.chance(probability)

    def pick(self, *options):
        require(options)
        return self.random.choice(options)

    def between(self, low, high):
        require(low <= high)
        return self.random.randint(low, high)

    def options(self, **choices):
        """Some of these keyword arguments, each after a comma."""
        return "".join(
            f", {name}={self.pick(*values)}" for name, values in choices.items() if self.chance(0.4)
        )

    def call(self, op, x, *arguments, options=""):
        """An op as a method or as a function."""
        if self.chance(0.3) and hasattr(tt, op):
            return f"tt.{op}({listed([x, *arguments])}{options})"
        return f"{x}.{op}({(listed(arguments) + options).removeprefix(', ')})"

    def dims(self, x):
        """The positions of its dims: from the right, if the rank differs between worlds."""
        return list(range(x.rank) if x.has_one_rank else range(-x.rank, 0))

    def dim(self, x):
        """A dim that `x` has."""
        dim = self.pick(*self.dims(x))
        return dim - x.rank if dim >= 0 and self.chance(0.4) else dim

    def any_dim(self, x, spare=0):
        """A `dim` argument, which may be out of range."""
        count = max(x.rank + spare, 1)
        if self.slips():
            return self.pick(count, -count - 1)
        return self.between(-count, count - 1 if x.has_one_rank else -1)

    def size(self, x, dim):
        """The size of a dim, in one of the ways that people write it."""
        require(-x.rank <= dim < x.rank)
        values = x.values(dim)
        if len(set(values)) == 1 and self.chance(0.6):
            return Size.of(values[0])
        spellings = [f"{x}.shape[{dim}]", f"{x}.size({dim})", *[f"len({x})"] * (dim == 0)]
        names = [
            name
            for name, value in self.worlds[0].items()
            if type(value) is int and name[0] == "n"
            if tuple(world[name] for world in self.worlds) == values
        ]
        return Size(self.pick(*spellings, *names * 3), values)

    def sizes(self, x):
        return [self.size(x, dim) for dim in self.dims(x)]

    def any_size(self):
        x = self.pick(*self.tensors())
        return self.size(x, self.dim(x)) if x.rank and self.chance(0.5) else self.small()

    def small(self):
        return Size.of(self.between(1, 6))

    def about(self, size):
        """A size, or by a slip another."""
        size = Size.of(size)
        return self.pick(size + 1, size * 2, self.any_size()) if self.slips() else size

    def dtype(self, like):
        """The dtype of a variable, or one by name, or by a slip another."""
        if self.slips(0.1):
            return f"tt.{self.pick(*DTYPES)}"
        if isinstance(like, str):
            return f"tt.{like}"
        is_fixed = len(set(like.dtypes)) == 1
        return f"tt.{like.dtypes[0]}" if is_fixed and self.chance(0.6) else f"{like}.dtype"

    def dtype_option(self, like):
        dtype = self.dtype(like)
        return "" if dtype == "tt.float32" else f", dtype={dtype}"

    def make(self, sizes, like, filling="ones"):
        """A new tensor of about this shape and dtype."""
        sizes = list(sizes)
        if sizes and self.slips(0.3):
            place = self.between(0, len(sizes) - 1)
            sizes[place] = self.pick(Size.of(sizes[place]) + 1, self.any_size())
        if self.slips(0.08):
            sizes = self.pick(sizes[1:], sizes[::-1], [2, *sizes], [*sizes, 1])
        columns = zip(*(Size.of(size).values for size in sizes), strict=True)
        require(all(math.prod(shape) <= MOST_ELEMENTS for shape in columns))
        shape = listed(sizes) if sizes and self.chance(0.7) else tupled(sizes)
        code = f"tt.{filling}({shape}{self.dtype_option(like)})"
        # The checker's assumptions are tested on variables alone.
        is_plain = all(Size.of(size).is_constant or Size.of(size).least > 1 for size in sizes)
        require(is_plain)
        return self.let(code) if self.chance(0.3) else code

    def indices(self, sizes):
        """An index tensor. It holds zeros, which are in range wherever anything is."""
        return self.make(sizes, "int64", "zeros")

    def partner(self, x, like=None):
        """A tensor that broadcasts to `x`, or any that is at hand."""
        if like is None and self.chance(0.35):
            return self.pick(*self.tensors())
        sizes = [1 if self.chance(0.25) else size for size in self.sizes(x)]
        return self.make(sizes[self.pick(0, 0, 1, 2) :], like or x)

    def shaped(self, x, *ranks, floating=True):
        """`x`, brought to one of these ranks and to a floating dtype, unless by a slip."""
        code = str(x)
        if floating and not set(x.dtypes) <= set(FLOATS) and not self.slips():
            code += ".float()"
        if ranks and x.rank not in ranks and not self.slips(0.1):
            require(x.has_one_rank)
            rank = self.pick(*ranks)
            code += f".flatten(0, {x.rank - rank})" * (x.rank > rank)
            code += "".join(f".unsqueeze({self.pick(0, 0, -1)})" for _ in range(rank - x.rank))
        return x if code == str(x) else self.let(code)
