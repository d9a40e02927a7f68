"""The mistakes that the analysis finds, and telling when several are one."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Final, Literal, TypeAlias

from typedtensor._analysis.sources import Place
from typedtensor._rules.sizes.dims import Dim

Kind: TypeAlias = Literal[
    "shape",
    "dtype",
    "option",
    "attribute",
    "device",
    "grad",
    "immutable",
    "suspicious",
    "coincidence",
]

_OTHER_CODES: Final = {
    "option": "arg-type",
    "attribute": "tensor-shape",
    "coincidence": "tensor-suspicious",
}
_SHAPE: Final = re.compile(r"\(.*?\)")  # which differs from call to call, if only by the batch
_ROLES: Final = ("layer built at", "model built at", "tensor made at")


@dataclass(frozen=True)
class Finding:
    """Something that would raise, or is almost surely not what is meant."""

    kind: Kind
    words: str  # as the run would say it
    chain: tuple[Place, ...]  # from the call that supplied the sizes down to the op
    layer: Place | None = None  # where the layer that refuses was built
    model: Place | None = None  # where the object that the first call is on was built
    sizes: frozenset[Dim] = frozenset()  # of the tensors that the op was given
    blames_input: bool = True  # with other tensors, the first call might pass
    is_at_the_input: bool = True  # the op was given a tensor like one of the first call's
    stray: Place | None = None  # where the tensor that is at fault was made, or put on its device
    cause: Place | None = None  # findings of one kind that share it are one mistake

    @property
    def place(self) -> Place:
        """Where to report it."""
        return self.chain[0]

    @property
    def op(self) -> tuple[Place, Place | None]:
        """What refuses."""
        return self.chain[-1], self.layer

    @property
    def code(self) -> str:
        """Its error code."""
        return _OTHER_CODES.get(self.kind, f"tensor-{self.kind}")

    def message(self, show: Callable[[Path], str] = str) -> str:
        """The words, and the lines that the reader cannot tell from where it is reported."""
        lines = {(each.path, each.line) for each in self.chain}
        named = [("raised at", self.chain[-1]), ("called at", self.place)] * (len(lines) > 1)
        shown = {(each.path, each.line) for each in (self.place, self.chain[-1])}
        for role, place in zip(_ROLES, (self.layer, self.model, self.stray), strict=True):
            if place and (place.path, place.line) not in shown:
                shown.add((place.path, place.line))
                named.append((role, place))
        trace = ", ".join(f"{role} {show(place.path)}:{place.line}" for role, place in named)
        return f"{self.words} ({trace})" if trace else self.words

    def explains(self, other: "Finding") -> bool:
        """Whether the other is this mistake, met again or by way of more calls."""
        if self.cause and other.cause:
            return (self.kind, self.cause) == (other.kind, other.cause)
        # A Sequential calls its layers from no line of the user's, so each call of it is an op.
        is_in_a_chain = len(self.chain) == len(other.chain) == 1 and self.layer is not None
        if self.op != other.op and not (is_in_a_chain and self.layer == other.layer):
            return False
        if self.chain == other.chain[-len(self.chain) :]:
            return True
        is_any_input = not (self.blames_input or other.blames_input)
        is_said_alike = _SHAPE.sub("", self.words) == _SHAPE.sub("", other.words)
        is_inside = not (self.is_at_the_input or other.is_at_the_input)
        if self.model == other.model:
            return is_any_input or is_said_alike or is_inside
        return is_any_input or (is_said_alike and is_inside)


def distinct(findings: Iterable[Finding]) -> list[Finding]:
    """One finding for each mistake, in source order."""
    kept: list[Finding] = []
    for finding in sorted(findings, key=lambda each: (len(each.chain), each.kind == "coincidence")):
        position = next((i for i, each in enumerate(kept) if each.explains(finding)), None)
        if position is None:
            kept.append(finding)
        elif kept[position].kind == "coincidence" != finding.kind:
            # A call has shown that the sizes do differ.
            kept[position] = replace(finding, blames_input=kept[position].blames_input)
    return sorted(kept, key=lambda each: each.place)
