"""What a rule knows of a tensor, and the checks that many rules share."""

import operator
from collections.abc import Sequence
from itertools import zip_longest
from typing import NamedTuple, TypeAlias, TypeVar, cast

from typedtensor._rules import promotion
from typedtensor._rules.dtypes import Complex, DType, Float32, Floating, Inexact, show_dtype
from typedtensor._rules.errors import DTypeError, OutOfRangeError, RankError, ShapeError
from typedtensor._rules.sizes.dims import (
    Dim,
    Dims,
    Opaque,
    Symbolic,
    Undecided,
    Unknown,
    differ,
    less,
    most_precise,
    show_shape,
)


class Spec(NamedTuple):
    """A tensor's dtype and shape."""

    dtype: DType
    shape: Dims

    @property
    def ndim(self) -> int:
        """The number of dims."""
        return len(self.shape)

    def with_shape(self, shape: Sequence[Dim]) -> "Spec":
        """The same dtype in another shape."""
        return Spec(self.dtype, tuple(shape))

    def with_dtype(self, dtype: DType) -> "Spec":
        """The same shape in another dtype."""
        return Spec(dtype, self.shape)

    def with_size(self, position: int, size: Dim) -> "Spec":
        """The same, but for the size of one dim."""
        return self.with_shape([size if i == position else n for i, n in enumerate(self.shape)])

    def __str__(self) -> str:
        return show_shape(self.shape)


class Many(NamedTuple):
    """As a rule's result: a tuple of unknown length, each of whose items is like `item`."""

    item: object


Number: TypeAlias = complex | Dim | Opaque
Operand: TypeAlias = Spec | Number
DimOrDims: TypeAlias = Dim | Sequence[Dim]
# A call's `**sizes`, as pairs of a name and a size.
Keywords: TypeAlias = Sequence[tuple[str | Opaque, Dim]]
_Value = TypeVar("_Value")


def require_dtype(
    dtype: DType, allowed: type[DType] | tuple[type[DType], ...], wanted: str, fix: str = ""
) -> None:
    """Refuse a dtype outside `allowed`. `wanted` completes "needs ..."."""
    if not isinstance(dtype, allowed):
        promotion.require_tensor(dtype)
        raise DTypeError(f"needs {wanted}, got {show_dtype(dtype)}{fix and f'; {fix}'}")


def require_inexact(dtype: DType) -> None:
    """Refuse bool and integer dtypes."""
    require_dtype(dtype, Inexact, "a floating or complex tensor", "convert it with .float()")


def require_floating(dtype: DType) -> None:
    """Refuse all but the real floating dtypes."""
    fix = "" if isinstance(dtype, Complex) else "convert it with .float()"
    require_dtype(dtype, Floating, "a floating tensor", fix)


def require_real(dtype: DType) -> None:
    """Refuse complex dtypes, which have no order."""
    if isinstance(dtype, Complex):
        raise DTypeError(f"needs a real tensor, got {show_dtype(dtype)}")


def require_same_dtype(**tensors: Spec | None) -> None:
    """Refuse tensors whose dtypes differ, by the names given. None stands for one left out."""
    (first_name, first), *others = [item for item in tensors.items() if item[1] is not None]
    assert first is not None
    for name, other in others:
        if other is not None and other.dtype is not first.dtype:
            promotion.require_tensor(first.dtype)
            promotion.require_tensor(other.dtype)
            # A layer's weight sets the dtype. Between equals, no fraction should be dropped.
            keeps_first = name != "weight" and _preference(first.dtype) > _preference(other.dtype)
            changed, wanted = (name, first.dtype) if keeps_first else (first_name, other.dtype)
            raise DTypeError(
                f"needs {first_name} and {name} of one dtype, got {show_dtype(first.dtype)} and "
                f"{show_dtype(other.dtype)}; convert {changed} with .to(tt.{wanted.name})"
            )


def _preference(dtype: DType) -> tuple[int, bool]:
    return promotion.category(dtype), isinstance(dtype, Float32)


def require_rank(tensor: Spec, *ranks: int, name: str = "input") -> None:
    """Refuse a tensor with any other number of dims."""
    if tensor.ndim not in ranks:
        wanted = " or ".join(map(str, ranks))
        raise RankError(
            f"needs {name} with {wanted} {'dim' if ranks == (1,) else 'dims'}, got {tensor}"
        )


def require_matrices(tensor: Spec) -> None:
    """Refuse a tensor with fewer than two dims."""
    if tensor.ndim < 2:
        raise ShapeError(f"needs a matrix or a batch of them, got {tensor}")


def shapes_differ(left: Sequence[Dim], right: Sequence[Dim]) -> bool:
    """Whether two shapes cannot be relied on to be equal."""
    return len(left) != len(right) or any(map(differ, left, right))


def require_shape(tensor: Spec | None, shape: Sequence[Dim], name: str) -> None:
    """Refuse a tensor of any other shape. None stands for one left out."""
    if tensor is not None and shapes_differ(tensor.shape, shape):
        raise ShapeError(f"needs {name} of shape {show_shape(shape)}, got {tensor}")


def require_at_least(least: int, **sizes: DimOrDims) -> None:
    """Refuse sizes below `least`, by the names given."""
    for name, size in sizes.items():
        if any(less(each, least) for each in as_dims(size)):
            raise ShapeError(f"needs {name} of at least {least}, got {size}")


def as_dim(value: object) -> Dim:
    """Check that a value is an integer."""
    if isinstance(value, Symbolic | Unknown):
        return value
    if not hasattr(value, "__index__"):
        kind = (
            "a tensor; convert it with int()" if isinstance(value, Spec) else type(value).__name__
        )
        raise TypeError(f"expected an integer as a size or a dim, got {kind}")
    return operator.index(cast("int", value))


def as_dims(value: DimOrDims) -> Dims:
    """One integer or several, as a tuple."""
    return tuple(map(as_dim, _each_of(value)))


def _each_of(value: DimOrDims) -> Dims:
    is_several = isinstance(value, Sequence) and not isinstance(value, Spec)
    return cast("Dims", value if is_several else (value,))


def unpacked(values: Sequence[DimOrDims]) -> Dims:
    """Read `*size`, which may be the integers themselves or one sequence of them."""
    return as_dims(values[0]) if len(values) == 1 else tuple(map(as_dim, values))


def under_any_name(**names: _Value | None) -> _Value:
    """The value of an argument for which PyTorch has several keywords."""
    given = [value for value in names.values() if value is not None]
    if len(given) != 1:
        raise TypeError(f"expected exactly one of {' and '.join(names)}, got {len(given)}")
    return given[0]


def axis(dim: Dim, tensor: Spec, *, inserting: bool = False) -> int:
    """Turn a `dim` argument into a position from the left. A scalar takes 0 and -1."""
    if isinstance(dim, bool):  # as in `x.sum(True)`, which means keepdim
        raise TypeError(f"expected an integer as a dim, got {dim}; pass a flag by its keyword")
    count = tensor.ndim + 1 if inserting else max(tensor.ndim, 1)
    dim = as_dim(dim)
    if not isinstance(dim, int):
        raise Undecided(dim, range(count))
    if not -count <= dim < count:
        raise OutOfRangeError(f"needs a dim from {-count} to {count - 1} for {tensor}, got {dim}")
    return dim % count


def sized_axis(dim: Dim, tensor: Spec) -> int:
    """Like `axis`, for an op that needs the dim to be there."""
    if not tensor.shape:
        raise OutOfRangeError("needs a tensor with at least one dim, got ()")
    return axis(dim, tensor)


def tensor_list(tensors: Sequence[Spec | Sequence[Spec]]) -> tuple[Spec, ...]:
    """Read `*tensors`, which may be the tensors themselves or one sequence of them."""
    if len(tensors) == 1 and type(tensors[0]) is tuple:
        tensors = cast("tuple[Spec, ...]", tensors[0])
    if not tensors:
        raise ShapeError("needs at least one tensor")
    return cast("tuple[Spec, ...]", tuple(tensors))


def axes(dims: DimOrDims, tensor: Spec) -> tuple[int, ...]:
    """Turn several `dim` arguments into distinct positions."""
    positions = tuple(axis(dim, tensor) for dim in _each_of(dims))
    if len(set(positions)) < len(positions):
        raise ShapeError(f"needs distinct dims, got {dims} for {tensor}")
    return positions


def broadcast(*shapes: Dims) -> Dims:
    """The shape that all of `shapes` stretch to."""
    result: list[Dim] = []
    for column in zip_longest(*map(reversed, shapes), fillvalue=1):
        sizes = [size for size in column if size != 1] or [1]
        size = most_precise(*sizes)
        for other in sizes:
            if differ(size, other):
                listed = " with ".join(show_shape(shape) for shape in shapes if shape)
                raise ShapeError(f"cannot broadcast {listed}: {size} is not {other}")
        result.append(size)
    return tuple(reversed(result))


def stretches_to(shape: Dims, target: Dims) -> bool:
    """Whether `shape` broadcasts to `target` without changing it."""
    pairs = zip(reversed(shape), reversed(target), strict=False)
    return len(shape) <= len(target) and not any(a != 1 and differ(a, b) for a, b in pairs)


def common_dtype(*operands: Operand) -> DType:
    """The dtype that tensors and Python numbers promote to."""
    strong = [operand.dtype for operand in operands if isinstance(operand, Spec)]
    weak = [promotion.scalar_dtype(each) for each in operands if not isinstance(each, Spec)]
    if not strong or not weak:
        return promotion.promoted(*strong, *weak)
    return promotion.promoted_with_scalar(promotion.promoted(*strong), promotion.promoted(*weak))


def require_storable(source: DType, target: DType) -> None:
    """Refuse a write that would drop a fraction or an imaginary part."""
    if promotion.category(source) > promotion.category(target):
        raise DTypeError(
            f"cannot store {show_dtype(source)} values in a tensor of {show_dtype(target)}; "
            "convert one of them first"
        )


def require_one_element(input: Spec, fix: str) -> None:
    """Refuse a tensor that cannot be relied on to hold exactly one element."""
    if any(differ(size, 1) for size in input.shape):
        raise ShapeError(f"needs a tensor of one element, got {input}; {fix}")
