"""The products of dense layers: small ones together in one launch, and others by cuBLAS."""

from collections.abc import Sequence
from typing import Any, Final, NamedTuple

import cupy
import numpy as np

from typedtensor._backend.arrays import Array
from typedtensor._backend.cuda.launching import FLOAT32, Grid, Source, packed, pointer, struct
from typedtensor._backend.cuda.offering import Fused, Gradients, Needed, fuses, select, spread
from typedtensor._backend.cuda.products import operand_dtype, product
from typedtensor._backend.cuda.sums import Channels

_SOURCE: Final = Source("products.cu")
_MOST_TERMS, _TILE, _FIELDS = 6, 16, 13
# Products are small up to this many multiplications in all, and this size in any dim.
SMALL_WORK = 1 << 23
_SMALL_SIZE: Final = 512


class Term(NamedTuple):
    """`left @ right + bias`, added `onto` a packed matrix if there is one.

    With no `left`, it is the vector of the sums of the columns of `right`.
    """

    left: Array | None
    right: Array
    bias: Array | None = None
    onto: Array | None = None


class Multiplier:
    """Computes the products of some rows with some weights, and those of their gradients."""

    def __init__(self, rows: int, *weights: Array) -> None:
        self._dtype, self._narrow = weights[0].dtype, operand_dtype(weights[0])
        longest = max(rows, *(size for weight in weights for size in weight.shape))
        work = rows * sum(weight.size for weight in weights)
        self._is_small = work <= SMALL_WORK and longest <= _SMALL_SIZE

    def operand(self, matrix: Array) -> Array:
        """A matrix in the form that products read, for one that enters several."""
        if self._is_small:
            return matrix
        is_transposed = matrix.flags.f_contiguous
        return packed(matrix.T, self._narrow).T if is_transposed else packed(matrix, self._narrow)

    def __call__(self, terms: Sequence[Term], dtype: np.dtype[Any]) -> list[Array]:
        """The value of each term, in the weights' dtype or in float32."""
        if self._is_small and terms:
            return self._together(terms, dtype)
        return [self._by_cublas(term, dtype) for term in terms]

    def wanted(self, terms: Sequence[Term], needed: Needed) -> list[Array | None]:
        """The value of each term that is needed, in the weights' dtype."""
        found = iter(
            self([term for term, need in zip(terms, needed, strict=True) if need], self._dtype)
        )
        return [next(found) if need else None for need in needed]

    def gradient_terms(self, grad: Array, rows: Array, matrix: Array) -> list[Term]:
        """Those of the input, the weight and the bias of `rows @ matrix.T + bias`."""
        operand = self.operand(grad)
        return [Term(operand, matrix), Term(operand.T, rows), Term(None, grad)]

    def _by_cublas(self, term: Term, dtype: np.dtype[Any]) -> Array:
        left, right, bias, onto = term
        if left is None:
            return packed(Channels(*right.shape).sum(packed(right)), dtype)
        adds_itself = onto is not None and onto.dtype == FLOAT32
        result = product(
            self.operand(left), self.operand(right), onto=onto if adds_itself else None
        )
        if bias is not None:
            result += bias
        if onto is None or adds_itself:
            return packed(result, dtype)
        np.add(onto, result, out=onto, casting="unsafe")
        return onto

    def _together(self, terms: Sequence[Term], dtype: np.dtype[Any]) -> list[Array]:
        fields, results, tiles = [], [], 0
        biases = [None if term.bias is None else packed(term.bias) for term in terms]
        for (left, right, _, onto), bias in zip(terms, biases, strict=True):
            rows, (depth, columns) = 1 if left is None else len(left), right.shape
            shape = (columns,) if left is None else (rows, columns)
            results.append(cupy.empty(shape, dtype) if onto is None else onto)
            strides = (*((0, 0) if left is None else left.strides), *right.strides)
            fields += [*map(pointer, (left, right, bias, results[-1])), rows, columns, depth]
            fields += [*(step // right.itemsize for step in strides), onto is not None, tiles]
            tiles += -(-rows // _TILE) * -(-columns // _TILE)
        products = struct(fields + [0] * (_MOST_TERMS * _FIELDS - len(fields)), np.int64)
        options = (len(terms), tiles, self._narrow != self._dtype, dtype == FLOAT32)
        _SOURCE.launch("small_products", self._dtype, Grid(tiles, _TILE**2), products, *options)
        return results


@fuses("affine")
def affine(input: Array, weight: Array, bias: Array | None) -> Fused | None:
    """The bias is added before the result is rounded."""
    if weight.ndim != 2 or weight.dtype != input.dtype or not weight.size:
        return None
    outputs, inputs = weight.shape
    if bias is not None and (bias.shape, bias.dtype) != ((outputs,), input.dtype):
        return None
    multiplier = Multiplier(input.size // inputs, weight)
    rows, matrix = multiplier.operand(input.reshape(-1, inputs)), multiplier.operand(weight)
    (result,) = multiplier([Term(rows, matrix.T, bias)], input.dtype)

    def pullback(grad: Array, needed: Needed) -> Gradients:
        terms = multiplier.gradient_terms(grad.reshape(-1, outputs), rows, matrix)
        to_rows, *others = multiplier.wanted(terms, spread(needed, (input, weight, bias)))
        to_input = None if to_rows is None else to_rows.reshape(input.shape)
        return select((to_input, *others), (input, weight, bias))

    return result.reshape(*input.shape[:-1], outputs), pullback
