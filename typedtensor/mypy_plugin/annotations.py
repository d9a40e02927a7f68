"""Reading `Shape[...]` and `Tensor[...]` in annotations."""

from mypy.nodes import COVARIANT, GDEF, SymbolTableNode, TypeAlias
from mypy.plugin import ClassDefContext
from mypy.types import (
    Instance,
    LiteralType,
    RawExpressionType,
    TupleType,
    Type,
    TypeVarType,
    UnionType,
    UnpackType,
    get_proper_type,
)

from typedtensor._rules import dtypes
from typedtensor.mypy_plugin.adapter import Annotation, has_placeholder
from typedtensor.mypy_plugin.codes import DTYPE_ERROR, SHAPE_ERROR
from typedtensor.mypy_plugin.types.reading import read_size
from typedtensor.mypy_plugin.types.typetools import (
    MODULE,
    SHAPE,
    TENSOR,
    as_base,
    is_bound_by,
    unknown_type,
)
from typedtensor.mypy_plugin.types.writing import Writer


def restore_shape(ctx: ClassDefContext) -> None:
    """Put the real class behind the name `Shape`, which is `Any` without the plugin."""
    real = ctx.api.lookup_fully_qualified(SHAPE)
    ctx.api.modules[ctx.cls.info.module_name].names["Shape"] = SymbolTableNode(GDEF, real.node)


def let_sizes_join(ctx: ClassDefContext) -> None:
    """Make our classes covariant in their sizes.

    No shape is a subtype of another, so this admits nothing new. But mypy then types `[x, y]` by
    what their shapes share, where invariance would give `list[object]`.
    """
    info = ctx.cls.info
    if info.has_base(TENSOR) or info.has_base(MODULE):
        for variable in ctx.cls.type_vars:
            is_size = variable.name in ("S", "Options") or is_bound_by(variable, "builtins.int")
            if is_size and isinstance(variable, TypeVarType):
                variable.variance = COVARIANT


def names_tensors(alias: TypeAlias) -> bool:
    """Whether an alias is of a tensor type, or of a tuple or a union of them."""
    target = alias.target  # other aliases inside it may not be complete yet
    parts = target.items if isinstance(target, TupleType | UnionType) else [target]
    return any(isinstance(each, Instance) and each.type.has_base(TENSOR) for each in parts)


def analyze_shape(writer: Writer, annotation: Annotation) -> Type:
    """A shape with its arithmetic in normal form, and Any for each size that is not tracked."""
    if not annotation.written.args and not annotation.written.empty_tuple_index:
        return unknown_type()
    dims = [_analyze_size(writer, annotation, each) for each in annotation.written.args]
    if sum(isinstance(dim, UnpackType) for dim in dims) > 1:
        annotation.fail("Shape takes at most one *Ts", SHAPE_ERROR)
        return unknown_type()
    return Instance(
        writer.instance(SHAPE).type, dims, annotation.written.line, annotation.written.column
    )


def analyze_arithmetic(writer: Writer, fullname: str, annotation: Annotation) -> Type:
    """`Mul[A, B]` and its like, in normal form so that equal sizes are equal types."""
    if len(annotation.written.args) != 2:
        annotation.fail(f"{annotation.written.name} takes two sizes", SHAPE_ERROR)
        return unknown_type()
    written = writer.instance(
        fullname, *(_analyze_size(writer, annotation, each) for each in annotation.written.args)
    )
    return written if has_placeholder(written) else writer.exact(read_size(written))


def _analyze_size(writer: Writer, annotation: Annotation, written: Type) -> Type:
    if isinstance(written, RawExpressionType) and type(written.literal_value) is int:
        size = writer.exact(written.literal_value)
    else:
        size = annotation.argument(written)
    if has_placeholder(size):
        return size
    proper = get_proper_type(size)
    builtin = isinstance(proper, Instance) and proper.type.module_name == "builtins"
    if isinstance(proper, UnionType) or (
        builtin and isinstance(proper, Instance) and proper.type.name == "int"
    ):
        return unknown_type()
    if builtin or (isinstance(proper, LiteralType) and type(proper.value) is not int):
        annotation.fail(
            "a size must be an integer Literal, int, a TypeVar or a named dim", SHAPE_ERROR, written
        )
        return unknown_type()
    return size


def as_plain_tensor(writer: Writer, fullname: str, annotation: Annotation) -> Type:
    """`LongTensor` and its like, which in an annotation mean any tensor of their dtype."""
    return as_base(writer.instance(fullname), TENSOR) or unknown_type()


def analyze_tensor(writer: Writer, fullname: str, annotation: Annotation) -> Type:
    """A tensor type, with a hint for the annotations that cannot mean what they seem to."""
    written = annotation.written
    result = annotation.as_instance_of(writer.instance(fullname).type)
    if not isinstance(result, Instance) or len(result.args) != 2 or has_placeholder(result):
        return result
    dtype, shape = map(get_proper_type, result.args)
    group = (
        dtype.type
        if isinstance(dtype, Instance)
        and dtype.type.module_name == dtypes.__name__
        and not dtype.type.is_final
        else None
    )
    if group is not None:
        fix = f'write D = TypeVar("D", bound={group.name}) and use {written.name}[D]'
        annotation.fail(f"{group.name} is a group of dtypes; {fix}", DTYPE_ERROR)
    if group is not None or isinstance(dtype, UnionType):
        result = result.copy_modified(args=[unknown_type(), result.args[1]])
    if isinstance(shape, LiteralType | TupleType) or (
        isinstance(shape, Instance) and shape.type.fullname != SHAPE
    ):
        annotation.fail(f"the second argument of {written.name} must be a Shape[...]", SHAPE_ERROR)
        result = result.copy_modified(args=[result.args[0], unknown_type()])
    return result
