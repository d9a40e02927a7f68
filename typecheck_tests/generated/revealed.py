"""Reading the types that mypy reveals, and telling whether they are true of a value."""

import ast
import operator
import re
from functools import cache

import typedtensor as tt

ARITHMETIC = {
    "Add": operator.add,
    "Sub": operator.sub,
    "Mul": operator.mul,
    "FloorDiv": operator.floordiv,
}
UNKNOWN = ("Any", "int")


@cache
def parse(note):
    """The type in a `reveal_type` note, as a Python expression with short names."""
    text = re.fullmatch(r'Revealed type is "(.*)"', note)[1]
    text = re.sub(r"(\w+\.)+(?=\w)|`-?\d+|\?", "", text).replace("fallback=", "*fallback, ")
    return ast.parse(re.sub(r"\[\]", "[()]", text), mode="eval").body


def is_fully_known(typ):
    return not any(isinstance(part, ast.Name) and part.id in UNKNOWN for part in ast.walk(typ))


def _arguments(typ):
    arguments = typ.slice.elts if isinstance(typ.slice, ast.Tuple) else [typ.slice]
    spelled = [ast.unparse(each) if isinstance(each, ast.Starred) else "" for each in arguments]
    return arguments[: spelled.index("*fallback")] if "*fallback" in spelled else arguments


def holds(typ, value, world):
    """Whether a value has a type, where the symbols stand for what `world` says."""
    match typ:
        case ast.BinOp(left, ast.BitOr(), right):
            return holds(left, value, world) or holds(right, value, world)
        case ast.Name("Any"):
            return True
        case ast.Constant(None):
            return value is None
        case ast.Subscript(ast.Name("Tensor" | "Parameter")):
            dtype, shape = _arguments(typ)
            return (
                isinstance(value, tt.Tensor)
                and _is_dtype(dtype, value.dtype, world)
                and holds(shape, tuple(value.shape), world)
            )
        case ast.Subscript(ast.Name("list")):
            return isinstance(value, list) and all(holds(typ.slice, x, world) for x in value)
        case ast.Subscript(ast.Name("tuple" | "Shape")):
            return isinstance(value, tuple) and _items_hold(_arguments(typ), value, world)
        case ast.Name("int"):
            return isinstance(value, int)
        case ast.Name("Never" | "object"):
            return False
    return isinstance(value, int) and _size(typ, world) == value


def _items_hold(items, values, world):
    match items:
        case []:
            return not values
        case [item, ast.Constant(value)] if value is ...:
            return all(holds(item, each, world) for each in values)
        case [ast.Starred(ast.Name(name)), *rest]:
            count = len(world[name])
            return values[:count] == world[name] and _items_hold(rest, values[count:], world)
        case [ast.Starred(run), *rest]:
            count = len(values) - len(rest)
            return (
                count >= 0
                and holds(run, values[:count], world)
                and _items_hold(rest, values[count:], world)
            )
    return (
        bool(values)
        and holds(items[0], values[0], world)
        and _items_hold(items[1:], values[1:], world)
    )


def _is_dtype(typ, dtype, world):
    if isinstance(typ, ast.BinOp):
        return _is_dtype(typ.left, dtype, world) or _is_dtype(typ.right, dtype, world)
    return typ.id in ("Any", type(dtype).__name__) or world.get(typ.id) == dtype.name


def _size(typ, world):
    match typ:
        case ast.Subscript(ast.Name("Literal"), size):
            return ast.literal_eval(size)
        case ast.Subscript(ast.Name(name)) if name in ARITHMETIC:
            return ARITHMETIC[name](*(_size(each, world) for each in _arguments(typ)))
        case ast.Name(name) if name in world:
            return world[name]
    return None  # nothing that is true of a size
