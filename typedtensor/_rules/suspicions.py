"""Calls that are legal and almost surely mistakes. The run itself does not ask about these."""

from typing import Final

from typedtensor._rules.sizes.dims import Dims, Symbolic, Unknown, differ, product, show_shape

PROBABILITIES: Final = frozenset({"softmax", "softmin", "gumbel_softmax", "sigmoid", "sigmoid_"})
WANTED: Final = {  # as the input of each loss
    "cross_entropy": "logits",
    "binary_cross_entropy_with_logits": "logits",
    "multilabel_soft_margin_loss": "logits",
    "nll_loss": "log-probabilities",
    "kl_div": "log-probabilities",
    "ctc_loss": "log-probabilities",
    "binary_cross_entropy": "probabilities",
}


def wrong_input(loss: str, source: str, where: str = "") -> str | None:
    """A loss that is given the result of `source`: probabilities, or else a layer's raw scores."""
    wanted, given = WANTED[loss], "probabilities" if source in PROBABILITIES else "raw scores"
    if (wanted, given) in (("logits", "raw scores"), ("probabilities", "probabilities")):
        return None
    fix = {
        "logits": f"leave out the {source}",
        "log-probabilities": "take the log_softmax of the scores",
        "probabilities": "use binary_cross_entropy_with_logits",
    }[wanted]
    return f"{loss} wants {wanted}, and gets {given} from the {source}{where}; {fix}"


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
