"""Padding with an array's own elements, in one copy."""

from collections.abc import Iterator, Sequence
from typing import TypeAlias

import numpy as np

from typedtensor._backend.arrays import Array
from typedtensor._backend.cpu.extension import Fused, Gradients
from typedtensor._backend.kernels import accelerates
from typedtensor._backend.layouts import assign, copied
from typedtensor._backend.pointwise import apply_in_place
from typedtensor._backend.primitives import total

_Margins: TypeAlias = Sequence[tuple[int, int]]


def _inside(padded: Array, margins: _Margins) -> Array:
    """The view without the margins of some first dims."""
    pairs = zip(margins, padded.shape, strict=False)
    return padded[tuple([slice(before, size - after) for (before, after), size in pairs])]


def _margins_and_sources(
    padded: Array, margins: _Margins, mode: str
) -> Iterator[tuple[Array, Array]]:
    """Views, with their dim first. Later dims come sooner, so that corners are filled too."""
    for dim in reversed(range(padded.ndim)):
        before, after = margins[dim]
        line = _inside(padded, margins[:dim]).swapaxes(0, dim)
        own = line[before : len(line) - after]
        if mode == "circular":
            head, tail = own[len(own) - before :], own[:after]
        elif mode == "reflect":
            head, tail = own[before:0:-1], own[-2::-1][:after]
        else:
            head, tail = own[:1], own[-1:]
        if before:
            yield line[:before], head
        if after:
            yield line[-after:], tail


@accelerates("with_copied_margins", "cpu")
def _with_copied_margins(input: Array, margins: _Margins, mode: str) -> Fused:
    shape = [size + sum(pair) for size, pair in zip(input.shape, margins, strict=True)]
    result = np.empty_like(input, order="C" if 0 in input.strides else "K", shape=shape)
    assign(_inside(result, margins), input)
    for margin, source in _margins_and_sources(result, margins, mode):
        margin[...] = source.copy("K")  # numpy would make a slower copy, as the two interleave

    def pullback(grad: Array, _: Sequence[bool]) -> Gradients:
        sums = copied(grad)
        for margin, source in reversed([*_margins_and_sources(sums, margins, mode)]):
            share = margin.copy("K") if len(margin) == len(source) else total(margin, (0,), True)
            apply_in_place(source, np.add, share)
        return (copied(_inside(sums, margins)),)

    return result, pullback
