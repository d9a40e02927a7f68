"""Tracing a NaN to the op and the line that made it."""

import linecache
import sys
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from types import FrameType
from typing import Any, NamedTuple

import numpy as np

from typedtensor._backend.devices import working_beside
from typedtensor._graph.engine import auditing
from typedtensor._graph.nodes import Node, next_order
from typedtensor._rules.dtypes import Inexact
from typedtensor._tensor.base import storage_of
from typedtensor._tensor.context import current_op, numpy_context
from typedtensor._tensor.dispatch import op_of
from typedtensor._tensor.gradients import first_gradient
from typedtensor._tensor.observers import Call, observing
from typedtensor._tensor.storage import Storage
from typedtensor._tensor.tensor import SHAPE, Tensor


@contextmanager
def detect_anomaly() -> Iterator[None]:
    """Make `backward` raise at the first NaN, in the loss or in a gradient.

    The error names the op that made the NaN and the line that called it, so run the forward pass
    inside too. It watches this thread alone, and is slow: use it to debug. Also a decorator.
    """
    detector = _Detector()
    with auditing(detector.audit), observing(detector.observe):
        yield


class _Site(NamedTuple):
    """An op, and where the user's code called it."""

    op: str
    file: str
    line: int

    def __str__(self) -> str:
        source = linecache.getline(self.file, self.line).strip()
        return f"{self.op}, called at {self.file}:{self.line}" + (f"\n    {source}" * bool(source))


class _Origin(NamedTuple):
    site: _Site
    cause: str | None  # where the NaN came from, if the op's result held one


class _Detector:
    def __init__(self) -> None:
        self._origins: weakref.WeakKeyDictionary[Node, _Origin] = weakref.WeakKeyDictionary()
        self._causes: weakref.WeakKeyDictionary[Storage, str] = weakref.WeakKeyDictionary()

    def observe(self, call: Call, carry_out: Callable[[Call], Any]) -> Any:
        """Note where each op that the user wrote was called, and who is to blame for its NaNs."""
        if call.op is SHAPE or current_op.get(None) is not None:
            return carry_out(call)
        site = _Site(call.op.name, *_users_line())
        inputs = list(_tensors_in([call.args, list(call.kwargs.values())]))
        cause = self._cause_among(inputs, site)  # before the op can overwrite them
        if call.op is op_of(first_gradient) and cause is not None:
            raise RuntimeError(f"backward was started from a NaN. {cause}")
        now = next_order()
        returned = carry_out(call)
        results = list(_tensors_in(returned)) or inputs[:1]  # `x[key] = y` returns nothing
        spoilt = [each for each in results if _has_nan(each)]
        cause = (cause or f"The first NaN was made by {site}") if spoilt else None
        if cause is not None:
            self._causes.update((storage_of(each), cause) for each in spoilt)
        for node in _made_since(now, results):
            self._origins[node] = _Origin(site, cause)
        return returned

    def _cause_among(self, inputs: Sequence[Tensor], site: _Site) -> str | None:
        spoilt = [storage_of(each) for each in inputs if _has_nan(each)]
        known = [self._causes[each] for each in spoilt if each in self._causes]
        if not spoilt:
            return None
        return known[0] if known else f"The first NaN was already in an input of {site}"

    def audit(self, node: Node, gradients: Sequence[object]) -> None:
        """Raise if a node has given a NaN to one of its parents."""
        if not any(map(_has_nan, _tensors_in(list(gradients)))):
            return
        if (origin := self._origins.get(node)) is None:
            raise RuntimeError(
                f"there is a NaN in the gradient of {node.op}; "
                "run the forward pass inside detect_anomaly too, to learn where that was called"
            )
        message = f"there is a NaN in the gradient of {origin.site}"
        raise RuntimeError(message if origin.cause is None else f"{message}\n{origin.cause}")


def _users_line() -> tuple[str, int]:
    frame: FrameType = sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("typedtensor."):
        frame = frame.f_back
    return frame.f_code.co_filename, frame.f_lineno


def _tensors_in(value: object) -> Iterator[Tensor]:
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, tuple | list):
        for each in value:
            yield from _tensors_in(each)


def _has_nan(tensor: Tensor) -> bool:
    inexact = isinstance(tensor._dtype, Inexact)
    with working_beside(tensor._array):
        return inexact and bool(numpy_context.copy().run(np.isnan, tensor._array).any())


def _made_since(order: int, tensors: Sequence[Tensor]) -> set[Node]:
    """The nodes behind tensors, and behind their bases, that are younger than `order`."""
    unvisited = [each._node for each in tensors]
    unvisited += [each._view.base._node for each in tensors if each._view is not None]
    found: set[Node] = set()
    while unvisited:
        node = unvisited.pop()
        if node is not None and node.order < order and node not in found:
            found.add(node)
            unvisited += node.parents
    return found
