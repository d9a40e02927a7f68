"""Turning something that would raise into a finding: which call supplied the sizes?"""

from __future__ import annotations

from dataclasses import replace
from itertools import takewhile
from typing import TYPE_CHECKING, Final, NoReturn

from typedtensor._analysis.findings import Finding, Kind
from typedtensor._analysis.inference import values
from typedtensor._analysis.inference.values import Value
from typedtensor._analysis.python.frames import Dead, Exhausted, Frame
from typedtensor._analysis.sources import Place
from typedtensor._analysis.state import joins
from typedtensor._analysis.state.objects import Arguments, Instance, List, Tensor
from typedtensor._analysis.trials import ON_A_GPU, Trial, coincidence
from typedtensor._rules.errors import OpError
from typedtensor._rules.layers import LAYERS
from typedtensor._rules.sizes.dims import Dim, Symbolic
from typedtensor._rules.spec import Spec

if TYPE_CHECKING:
    from typedtensor._analysis.python.interpreter import Interpreter

_RETRY_BUDGET: Final = 30_000


def fail(vm: Interpreter, kind: Kind, words: str, subject: str | None, given: Value) -> NoReturn:
    """Note that the code raises here, and end the path."""
    vm.surprises += 1
    vm.failures += 1
    found = finding(vm, kind, words, subject)
    if found is not None:
        found = replace(found, sizes=_sizes(given), is_at_the_input=_holds_the_input(vm, given))
        report(vm, found)
    raise Dead(found)


def _sizes(held: Value) -> frozenset[Dim]:
    specs = (each for each in values.parts(held) if type(each) is Spec)
    return frozenset(size for each in specs for size in each.shape if type(size) is int)


def _holds_the_input(vm: Interpreter, given: Value) -> bool:
    """Whether an op's operands may include a tensor of the call that supplied the sizes."""
    inner = vm.frames[_entry(vm.frames) + 1 :]
    inputs = _tensors(inner[0].arguments or Arguments()) if inner else []
    shapes = [each.shape for each in values.parts(given) if type(each) is Spec]
    return not (inputs and shapes) or any(each.spec.shape in shapes for each in inputs)


def warn(
    vm: Interpreter,
    kind: Kind,
    words: str,
    subject: str | None,
    stray: Tensor | None,
    made_at: Place | None,
) -> None:
    """Note a mistake after which the path can go on. `stray` is on the wrong device."""
    vm.failures += 1
    if vm.is_retrying or not _is_sure_of_facts(vm, kind):
        return
    calls = _calls_with_tensors(vm.frames) if stray else []
    if (found := finding(vm, kind, words, subject, [*calls, _own(vm.frames)[-1]][0])) is None:
        return
    cause = made_at
    if stray is not None:
        made_at = None if stray.is_owned else joins.facts_of(stray).placed_at
        cause = (found.model if stray.is_owned else made_at) or _handed_over(vm.frames)
    vm.findings.append(replace(found, stray=made_at, cause=cause))


def _is_sure_of_facts(vm: Interpreter, kind: Kind) -> bool:
    """Whether some run gets here, with its tensors as they are known."""
    if vm.trial is None or any(each.doubted_exit is not None for each in vm.frames):
        return False
    if vm.doubts > (0 if vm.trial.lacks_a_gpu else vm.loops_over_data):
        return False
    return kind != "device" or not _may_be_at_odds(vm, vm.trial)


def _may_be_at_odds(vm: Interpreter, trial: Trial) -> bool:
    """Whether the test that chose the device may have been made again, and gone the other way."""
    imported = vm.importer.trials_behind(vm.frames[0].scope.source)
    if trial.lacks_a_gpu and any(ON_A_GPU in each.asked for each in imported):
        return True
    is_unanswered = any(each.has_chosen_a_device for each in (trial, *imported))
    return is_unanswered and any(map(_has_forked, vm.frames))


def _has_forked(frame: Frame) -> bool:
    return bool(frame.open_forks) or any(each.way == "return" for each in frame.exits)


def _handed_over(frames: list[Frame]) -> Place | None:
    """The user's line that has called a module, or else the op."""
    outside = takewhile(lambda each: not getattr(each.receiver, "is_module", False), frames[1:])
    users = [each for each in (frames[0], *outside) if not each.scope.source.is_library]
    return users[-1].place if users else None


def finding(
    vm: Interpreter, kind: Kind, words: str, subject: str | None, entry: int | None = None
) -> Finding | None:
    """What to say of the step that the run is at. It is reported in the frame at `entry`."""
    entry = _entry(vm.frames) if entry is None else entry
    users = [each for each in vm.frames[entry:] if not each.scope.source.is_library]
    chain = tuple(filter(None, (each.place for each in users)))
    if not chain:
        return None
    layer = _refusing_layer(vm.frames)
    if subject is not None:
        words = OpError(words).said_by((layer and layer.cls.our_name) or subject)
    called = next((each.receiver for each in vm.frames[entry + 1 :] if each.function), None)
    model = called.place if isinstance(called, Instance) else None
    return Finding(kind, words, chain, layer.place if layer else None, model)


def is_doubted(vm: Interpreter) -> bool:
    """Whether it may be that no run gets here."""
    return vm.doubts > 0 or any(each.doubted_exit is not None for each in vm.frames)


def report(vm: Interpreter, found: Finding) -> None:
    """Keep a finding, unless it may be that no run gets here."""
    if vm.trial is None or is_doubted(vm):
        return
    others = [] if vm.is_retrying else _with_any_input(vm)
    blames_input = not any(each.op == found.op for each in others)
    vm.findings.append(replace(found, blames_input=blames_input))
    if others and blames_input and _refuses_the_input_itself(vm):
        # There are two mistakes, unless what fails next would have suited that input.
        tensors = _tensors(vm.frames[-1].arguments or Arguments())
        if _sizes(tuple(each.spec for each in tensors)).isdisjoint(others[0].sizes):
            vm.findings.append(replace(others[0], blames_input=False))


def note_gap(vm: Interpreter, gap: Symbolic, subject: str) -> None:
    """Note an op that works only if two separate arguments happen to be equal."""
    if vm.trial is None or gap in vm.gaps or (names := coincidence(gap)) is None:
        return
    words = f"works only if {' and '.join(names)} are equal, and nothing says that they are"
    is_certain = not (is_doubted(vm) or any(each.open_forks for each in vm.frames))
    if is_certain and (found := finding(vm, "coincidence", words, subject)) is not None:
        vm.gaps[gap] = replace(found, blames_input=False)


def concerns_tensors(vm: Interpreter) -> bool:
    """Whether the code that is running has a tensor or a module at hand."""
    held = [each for frame in vm.frames[-3:] for each in frame.scope.slots.values()]
    return any(type(each) is Tensor or (type(each) is Instance and each.is_module) for each in held)


def _entry(frames: list[Frame]) -> int:
    """The frame, in the file that is being checked, whose call supplied the sizes."""
    with_any = [i for i, given in _calls(frames) if given.named or _has_values(given)]
    return next(iter(_calls_with_tensors(frames) + with_any), _own(frames)[-1])


def _own(frames: list[Frame]) -> list[int]:
    """The frames that are in the file that is being checked."""
    source = frames[0].scope.source
    return [i for i, each in enumerate(frames) if each.scope.source is source and each.node] or [0]


def _calls(frames: list[Frame]) -> list[tuple[int, Arguments]]:
    callers = (i for i in _own(frames) if i + 1 < len(frames) and frames[i].node)
    return [(i, given) for i in callers if (given := frames[i + 1].arguments)]


def _calls_with_tensors(frames: list[Frame]) -> list[int]:
    return [i for i, given in _calls(frames) if _tensors(given)]


def _has_values(arguments: Arguments) -> bool:
    first, *others = arguments.positional or (None,)
    return bool(others) or not isinstance(first, Instance | None)


def _tensors(arguments: Arguments) -> list[Tensor]:
    held = tuple(each.items if type(each) is List else each for each in arguments.values)
    return [each for each in values.parts(held) if type(each) is Tensor]


def _refusing_layer(frames: list[Frame]) -> Instance | None:
    """The outermost of our layers among the calls since the user's last."""
    found = None
    for frame in reversed(frames):
        if not frame.scope.source.is_library:
            break
        if isinstance(frame.receiver, Instance) and frame.receiver.cls.our_name in LAYERS:
            found = frame.receiver
    return found


def _refuses_the_input_itself(vm: Interpreter) -> bool:
    """Whether the first call's own tensor went straight to the layer that refuses."""
    called = [each.arguments for each in vm.frames[_entry(vm.frames) + 1 :] if each.arguments]
    return len(called) > 1 and any(each in _tensors(called[0]) for each in _tensors(called[-1]))


def _with_any_input(vm: Interpreter) -> list[Finding]:
    """What the call that supplied the sizes draws when nothing is known of its tensors."""
    entry = _entry(vm.frames)
    inner = vm.frames[entry + 1 :]
    if not (inner and inner[0].function and inner[0].arguments and _tensors(inner[0].arguments)):
        return []
    function, (positional, named, others) = inner[0].function, inner[0].arguments
    blurred = Arguments(_blurred(positional), {k: _blurred(v) for k, v in named.items()}, others)
    saved = vm.findings, vm.gaps, vm.budget, vm.on_value, vm.heap.horizon
    vm.findings, vm.gaps, vm.budget, vm.on_value = [], {}, vm.steps + _RETRY_BUDGET, None
    vm.ceiling = max(vm.ceiling, vm.budget)
    mark, vm.is_retrying, vm.frames[entry + 1 :] = vm.heap.mark(), True, []
    try:
        vm.apply(function, blurred)
    except (Dead, Exhausted):
        pass
    finally:
        vm.heap.undo(mark)
        vm.frames += inner
        found, vm.is_retrying = vm.findings, False
        vm.findings, vm.gaps, vm.budget, vm.on_value, vm.heap.horizon = saved
    return found


def _blurred(value: Value) -> Value:
    if type(value) is tuple:
        return tuple(map(_blurred, value))
    return Tensor(values.any_tensor()) if type(value) is Tensor else value
