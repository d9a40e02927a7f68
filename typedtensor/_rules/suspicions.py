"""Calls that are legal and almost surely mistakes. Only the checker asks about these."""

from typedtensor._rules.sizes.dims import Dims, Symbolic, Unknown, differ, product, show_shape


def accidental_outer(left: Dims, right: Dims, *, in_a_loss: bool) -> str | None:
    """A column against a vector of its length, which gives a square.

    In what looks like a loss, two sizes that are not tracked are taken for one batch's.
    """
    column, vector = sorted((left, right), key=len, reverse=True)
    untracked = all(isinstance(size, Unknown) for size in column[:-1] + vector)
    is_batch = in_a_loss and untracked and (len(column), len(vector)) == (2, 1)
    is_column = column[-1:] == (1,) and (column[:-1] == vector or is_batch)
    if not vector or not is_column or vector[-1] == 1:
        return None
    if any(map(differ, column[1:-1], vector[:-1])):
        return None
    return (
        f"broadcasts {show_shape(left)} with {show_shape(right)} into "
        f"{show_shape((*vector, vector[-1]))}; squeeze the last dim of {show_shape(column)}"
    )


def scrambled(old: Dims, new: Dims) -> str | None:
    """A symbolic dim that keeps its size and changes its place among the elements."""
    for size in old:
        once_each = isinstance(size, Symbolic) and old.count(size) == new.count(size) == 1
        if once_each and differ(product(old[: old.index(size)]), product(new[: new.index(size)])):
            return (
                f"turns {show_shape(old)} into {show_shape(new)}, which scrambles {size}; "
                "move dims with transpose or permute"
            )
    return None


def fragile_squeeze(shape: Dims) -> str | None:
    """A `squeeze()` whose result's rank hangs on a size that the caller chooses."""
    for size in shape:
        if isinstance(size, Symbolic):
            return f"would also drop {size} from {show_shape(shape)} when {size} is 1; name the dim"
    return None
