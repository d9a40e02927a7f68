"""Elementwise work on many tensors in a few launches. Observers see it tensor by tensor.

A row is some tensors of one shape, such as a parameter, its gradient and its state. A bundle is
rows that a GPU can take together.
"""

from collections.abc import Iterator, Sequence
from typing import Final, TypeAlias, TypeVar

from typedtensor._backend import bulk, devices
from typedtensor._backend.arrays import address
from typedtensor._tensor.base import Tensor, wrap
from typedtensor._tensor.observers import is_observed
from typedtensor._tensor.views import prepare_write

Row: TypeAlias = Sequence[Tensor]
_Row = TypeVar("_Row", bound=Row)

# How many elements are joined at a time, unless one tensor has more.
JOINED_ELEMENTS = 1 << 24
# From this many elements on, copying a tensor costs more than the launches that it saves.
_LARGE: Final = 1 << 20


def bundled(rows: Sequence[_Row]) -> tuple[list[list[_Row]], list[_Row]]:
    """Bundles, each of one device and the same dtypes, and the rows that fit none."""
    if is_observed():
        return [], list(rows)
    places = sorted(
        (row[0].device.index, address(row[0]._array), number)
        for number, row in enumerate(rows)
        if row[0].is_cuda and bulk.lie_alike(row[0]._array, [each._array for each in row[1:]])
    )
    apart, reached = set(), (-1, 0)
    for gpu, start, number in places:  # two writes to one memory must come in turn
        if (gpu or 0, start) >= reached:
            apart.add(number)
            reached = (gpu or 0, start + rows[number][0]._array.nbytes)
    bundles: dict[object, list[_Row]] = {}
    for number in sorted(apart):
        row = rows[number]
        bundles.setdefault((row[0].device, *(each._dtype for each in row)), []).append(row)
    return list(bundles.values()), [row for number, row in enumerate(rows) if number not in apart]


def joined(bundle: Sequence[Row], written: Sequence[int]) -> Iterator[Row]:
    """Rows of vectors that stand for a bundle. Changes to the `written` columns are copied back."""
    for piece in _pieces(bundle):
        columns = [[each._array for each in column] for column in zip(*piece, strict=True)]
        shape = (sum(each.size for each in columns[0]),)
        flats = [
            bulk.join_into(devices.allocate(shape, like._dtype, like.device), column)
            for like, column in zip(piece[0], columns, strict=True)
        ]
        yield [*map(wrap, flats)]
        for number in written:
            bulk.spread_over(flats[number], columns[number])


def _pieces(bundle: Sequence[Row]) -> Iterator[Sequence[Row]]:
    start = total = 0
    for number, row in enumerate(bundle):
        total += row[0]._array.size
        if total > JOINED_ELEMENTS and number > start:
            yield bundle[start:number]
            start, total = number, row[0]._array.size
    yield bundle[start:]


def merged(tensors: Sequence[Tensor], *, writes: bool = False) -> Iterator[Tensor]:
    """The tensors, with the small ones on a GPU joined. With `writes`, changes are copied back."""
    small: list[Row] = []
    for each in tensors:
        if each.is_cuda and not is_observed() and each._array.size < _LARGE:
            small.append([each])
        else:
            yield each
    bundles, rest = bundled(small)
    for bundle in bundles:
        for (each,) in bundle if writes else ():
            prepare_write(each)
        yield from (row[0] for row in joined(bundle, [0] * writes))
    yield from (row[0] for row in rest)
