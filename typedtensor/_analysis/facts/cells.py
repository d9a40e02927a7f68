"""Reading and changing the facts of a tensor."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING

from typedtensor._analysis.inference.values import OneOf, Run, Value
from typedtensor._analysis.state import joins
from typedtensor._analysis.state.objects import FACTS, Cell, Facts, Role, Tensor
from typedtensor._rules.spec import Spec

if TYPE_CHECKING:
    from typedtensor._analysis.python.interpreter import Interpreter
    from typedtensor._analysis.sources import Place


def facts_of(vm: Interpreter, tensor: Tensor) -> Facts:
    """What is true of a tensor now."""
    facts = joins.facts_of(tensor)
    born = min(vm.heap.birth(each.slots) if each else 0 for each in tensor.cells)
    if born < vm.known_since.devices:
        facts = facts._replace(device=None)
    return facts.without_gradient() if born < vm.known_since.gradients else facts


def new(
    vm: Interpreter, spec: Spec, facts: Facts, role: Role = "Tensor", kin: Iterable[Tensor] = ()
) -> Tensor:
    """A tensor that has just been made, perhaps on the memory of its `kin`."""
    is_owned = role in ("Parameter", "Buffer")
    facts = facts._replace(placed_at=None) if is_owned else facts  # so that like layers are alike
    cell = Cell(vm.heap.slots({FACTS: facts}), is_owned)
    for other in (each for tensor in kin for each in tensor.cells if each):
        cell.kin.append(other)
        other.kin.append(cell)
    return Tensor(spec, role, frozenset([cell]))


def renewed(vm: Interpreter, tensor: Tensor, kin: Iterable[Tensor] = ()) -> Tensor:
    """Another tensor, of which all the same is true."""
    return new(vm, tensor.spec, facts_of(vm, tensor), tensor.role, kin)


def change(
    vm: Interpreter, tensor: Tensor, changed: Callable[[Facts], Facts], *, is_certain: bool = True
) -> None:
    """Change a tensor's facts. Those of its kin keep what is true with or without the change."""
    own = [each for each in tensor.cells if each]
    if all(changed(each.facts) == each.facts for each in own):
        return
    is_certain &= len(tensor.cells) == 1
    for cell in with_kin(own):
        after = changed(cell.facts)
        is_its_own = is_certain and cell is own[0]
        write(vm, cell, after if is_its_own else cell.facts.joined(after))


def write(vm: Interpreter, cell: Cell, facts: Facts) -> None:
    """Give one cell other facts."""
    if facts != cell.facts:
        vm.heap.write(cell.slots, FACTS, facts)


def disown(vm: Interpreter, tensor: Tensor, since: int) -> None:
    """Have no line answer for the device of a new batch, which is for whoever takes it to move."""
    for cell in (each for each in tensor.cells if each and vm.heap.birth(each.slots) >= since):
        write(vm, cell, cell.facts._replace(placed_at=None))


def with_kin(cells: list[Cell]) -> Iterator[Cell]:
    """Some cells, and all that may be on the same memory."""
    pending, seen = list(cells), set(cells)
    while pending:
        yield (cell := pending.pop())
        pending += (each for each in cell.kin if each not in seen)
        seen.update(cell.kin)


def mapped(value: Value, convert: Callable[[Tensor], Value]) -> Value:
    """A result, with each of its tensors converted."""
    match value:
        case Tensor():
            return convert(value)
        case Run(item, count):
            return Run(mapped(item, convert), count)
        case OneOf(options):
            return OneOf(mapped(options, convert))
    return tuple(mapped(each, convert) for each in value) if type(value) is tuple else value


def users_place(vm: Interpreter) -> Place | None:
    """Where the user's code is."""
    return next((e.place for e in reversed(vm.frames) if not e.scope.source.is_library), None)
