"""Calls that are legal and almost surely mistakes. Only the checker asks about these."""

from typedtensor._rules.dims import Dims, Symbolic, differ, product, show_shape


def accidental_outer(left: Dims, right: Dims) -> str | None:
    """A column against a vector of its length, which gives a square."""
    column, vector = sorted((left, right), key=len, reverse=True)
    if (
        not vector
        or column != (*vector, 1)
        or vector[-1] == 1
        or any(map(differ, column[1:-1], vector[:-1]))
    ):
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
