"""A swap is the first thing that this file does with tensors, and it writes no tensor type."""

from swaps import Pair


def swapped(pair: Pair) -> None:
    a, b = pair.two, pair.three
    a, b = b, a
    pair.two, pair.three = b, a
