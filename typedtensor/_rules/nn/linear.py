"""Rules for dense layers, embeddings, and layers that only pass a tensor on."""

from collections.abc import Sequence

from typedtensor._rules import dtypes
from typedtensor._rules.dtypes import DType, Int32, Int64
from typedtensor._rules.errors import OptionError, OutOfRangeError, ShapeError
from typedtensor._rules.layers import layer
from typedtensor._rules.nn.common import (
    require_choice,
    require_parameter_dtype,
    require_real_parameter_dtype,
    require_width,
)
from typedtensor._rules.shape import views
from typedtensor._rules.sizes.dims import Dim, Unknown, differ, less, most_precise
from typedtensor._rules.spec import (
    Spec,
    require_at_least,
    require_dtype,
    require_floating,
    require_rank,
    require_same_dtype,
    require_shape,
    shapes_differ,
)


def linear(input: Spec, weight: Spec, bias: Spec | None = None) -> Spec:
    require_same_dtype(input=input, weight=weight, bias=bias)
    require_dtype(input.dtype, (dtypes.Inexact, dtypes.Integer), "a tensor of numbers")
    require_rank(weight, 2, name="a weight")
    out_features, in_features = weight.shape
    require_width(input, in_features, "in_features")
    require_shape(bias, (out_features,), "a bias")
    return input.with_size(input.ndim - 1, out_features)


@layer
class Linear:
    dtype: DType = dtypes.float32
    in_features: Dim
    out_features: Dim

    def __post_init__(self) -> None:
        require_parameter_dtype(self.dtype)
        require_at_least(0, in_features=self.in_features, out_features=self.out_features)

    def forward(self, input: Spec) -> Spec:
        return linear(input, Spec(self.dtype, (self.out_features, self.in_features)))


def bilinear(input1: Spec, input2: Spec, weight: Spec, bias: Spec | None = None) -> Spec:
    require_same_dtype(input1=input1, input2=input2, weight=weight, bias=bias)
    require_dtype(input1.dtype, (dtypes.Inexact, dtypes.Integer), "a tensor of numbers")
    require_rank(weight, 3, name="a weight")
    out_features, in1_features, in2_features = weight.shape
    require_width(input1, in1_features, "in1_features", "input1")
    require_width(input2, in2_features, "in2_features", "input2")
    if shapes_differ(input1.shape[:-1], input2.shape[:-1]):
        raise ShapeError(
            f"needs inputs that differ only in the last dim, got {input1} and {input2}"
        )
    require_shape(bias, (out_features,), "a bias")
    leading = map(most_precise, input1.shape[:-1], input2.shape[:-1])
    return input1.with_shape((*leading, out_features))


@layer
class Bilinear:
    dtype: DType = dtypes.float32
    in1_features: Dim
    in2_features: Dim
    out_features: Dim

    def __post_init__(self) -> None:
        require_parameter_dtype(self.dtype)
        require_at_least(1, in1_features=self.in1_features)
        require_at_least(0, in2_features=self.in2_features, out_features=self.out_features)

    def forward(self, input1: Spec, input2: Spec) -> Spec:
        shape = (self.out_features, self.in1_features, self.in2_features)
        return bilinear(input1, input2, Spec(self.dtype, shape))


def require_padding_row(count: Dim, padding_idx: Dim | None) -> None:
    if padding_idx is not None and (less(padding_idx, -count) or less(count - 1, padding_idx)):
        raise OutOfRangeError(f"needs a padding_idx among its {count} rows, got {padding_idx}")


def embedding(input: Spec, weight: Spec, padding_idx: Dim | None = None) -> Spec:
    require_dtype(
        input.dtype, (Int64, Int32), "Int64 or Int32 indices", "convert them with .long()"
    )
    require_rank(weight, 2, name="a weight")
    require_padding_row(weight.shape[0], padding_idx)
    return weight.with_shape((*input.shape, weight.shape[1]))


@layer
class Embedding:
    dtype: DType = dtypes.float32
    num_embeddings: Dim
    embedding_dim: Dim

    def __post_init__(self) -> None:
        require_parameter_dtype(self.dtype)
        require_at_least(0, num_embeddings=self.num_embeddings, embedding_dim=self.embedding_dim)

    def forward(self, input: Spec) -> Spec:
        return embedding(input, Spec(self.dtype, (self.num_embeddings, self.embedding_dim)))


def embedding_bag(
    input: Spec,
    weight: Spec,
    offsets: Spec | None = None,
    mode: str = "mean",
    per_sample_weights: Spec | None = None,
    include_last_offset: bool = False,
    padding_idx: Dim | None = None,
) -> Spec:
    require_choice("mode", mode, "sum", "mean", "max")
    width = embedding(input, weight, padding_idx).shape[-1]
    require_floating(weight.dtype)
    require_rank(input, 1, 2)
    if per_sample_weights is not None:
        if isinstance(mode, str) and mode != "sum":
            raise OptionError(f'needs mode to be "sum" for per_sample_weights, got {mode!r}')
        require_same_dtype(per_sample_weights=per_sample_weights, weight=weight)
        require_shape(per_sample_weights, input.shape, "per_sample_weights")
    if offsets is None:
        if input.ndim == 1:
            raise ShapeError(f"needs offsets to cut input {input} into bags")
        return weight.with_shape((input.shape[0], width))
    if input.ndim == 2:
        raise ShapeError(f"takes no offsets with input {input}, whose rows are the bags")
    require_dtype(offsets.dtype, (Int64, Int32), "Int64 or Int32 offsets")
    require_rank(offsets, 1, name="offsets")
    bags = offsets.shape[0] - bool(include_last_offset)
    if less(bags, 0):
        raise ShapeError("needs at least one offset for include_last_offset")
    return weight.with_shape((bags, width))


@layer
class EmbeddingBag:
    dtype: DType = dtypes.float32
    num_embeddings: Dim
    embedding_dim: Dim
    mode: str = "mean"
    include_last_offset: bool = False

    def __post_init__(self) -> None:
        require_real_parameter_dtype(self.dtype)
        require_at_least(0, num_embeddings=self.num_embeddings, embedding_dim=self.embedding_dim)
        require_choice("mode", self.mode, "sum", "mean", "max")

    def forward(
        self, input: Spec, offsets: Spec | None = None, per_sample_weights: Spec | None = None
    ) -> Spec:
        weight = Spec(self.dtype, (self.num_embeddings, self.embedding_dim))
        options = (self.mode, per_sample_weights, self.include_last_offset)
        return embedding_bag(input, weight, offsets, *options)


def one_hot(input: Spec, num_classes: Dim = -1) -> Spec:
    require_dtype(input.dtype, Int64, "Int64 class labels", "convert them with .long()")
    if num_classes != -1:
        require_at_least(1, num_classes=num_classes)
    elif 0 in input.shape:
        raise ShapeError(f"cannot count the classes of empty input {input}; give num_classes")
    return input.with_shape((*input.shape, Unknown() if num_classes == -1 else num_classes))


@layer
class Identity:
    def forward(self, input: Spec) -> Spec:
        return input


@layer
class Flatten:
    start_dim: Dim = 1
    end_dim: Dim = -1

    def forward(self, input: Spec) -> Spec:
        return views.flatten(input, self.start_dim, self.end_dim)


@layer
class Unflatten:
    dim: Dim
    unflattened_size: Sequence[Dim]

    def forward(self, input: Spec) -> Spec:
        return views.unflatten(input, self.dim, self.unflattened_size)


def grouped_mm(
    mat_a: Spec,
    mat_b: Spec,
    offs: Spec | None = None,
    bias: Spec | None = None,
    out_dtype: DType | None = None,
) -> Spec:
    require_same_dtype(mat_a=mat_a, mat_b=mat_b)
    require_floating(mat_a.dtype)
    require_rank(mat_a, 2, 3, name="mat_a")
    require_rank(mat_b, 2, 3, name="mat_b")
    if differ(mat_a.shape[-1], mat_b.shape[-2]):
        raise ShapeError(f"cannot multiply {mat_a} by {mat_b}")
    if (offs is None) != (mat_a.ndim == mat_b.ndim == 3):
        raise ShapeError("needs offs if a matrix has 2 dims, and none if both have 3")
    counts = [each.shape[0] for each in (mat_a, mat_b) if each.ndim == 3]
    if offs is not None:
        require_rank(offs, 1, name="offs")
        require_dtype(offs.dtype, Int32, "offs of Int32", "convert it with .int()")
        counts.append(offs.shape[0])
    if differ(counts[0], counts[-1]):
        raise ShapeError(f"needs one number of groups, got {counts[0]} and {counts[-1]}")
    if bias is not None:
        raise ShapeError("takes no bias; add it to the result")
    groups = counts[:1] if mat_a.ndim == mat_b.ndim else []
    dtype = mat_a.dtype if out_dtype is None else out_dtype
    require_floating(dtype)
    return Spec(dtype, (*groups, mat_a.shape[-2], mat_b.shape[-1]))
