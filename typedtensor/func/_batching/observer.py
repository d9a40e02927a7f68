"""Choosing, for each op under `vmap`, how it is carried out.

An op with a batching rule is one call on the whole batch. Any other is followed into the ops that
it is made of. If it turns out to compute on arrays, it runs once for each sample.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from typing import Any

from typedtensor._graph.modes import mode
from typedtensor._ops.shape.joining import stack
from typedtensor._tensor import result_layouts
from typedtensor._tensor.generator import Generator, default_generator
from typedtensor._tensor.observers import Call, observing
from typedtensor._tensor.registry import PUBLIC, RANDOM, READS_VALUES, Op
from typedtensor._tensor.tensor import Tensor
from typedtensor._trees import leaves, mapped
from typedtensor.func._batching import creation
from typedtensor.func._batching.batched import BatchingError, Level, Randomness
from typedtensor.func._batching.rules import (
    BATCHING_RULES,
    BatchingRule,
    SampleCall,
    Shared,
    elementwise,
)


@contextmanager
def batching(size: int, randomness: Randomness) -> Iterator[Level]:
    """For a while, have this thread's ops take the tensors of a new level."""
    level, outer = Level(size, randomness), mode.batches
    mode.batches = (*outer, level)
    try:
        with observing(partial(_observe, level)):
            yield level
    finally:
        mode.batches = outer


def repeating_draws(generator: Generator, randomness: Randomness, count: int) -> Iterator[int]:
    """Count some turns. With randomness "same", each draws what the first did."""
    state = generator.get_state() if randomness == "same" else None
    for turn in range(count):
        if state is not None:
            generator.set_state(state)
        yield turn


def _observe(level: Level, call: Call, carry_out: Callable[[Call], Any]) -> Any:
    op, is_batched = call.op, _is_batched(level, call)
    if RANDOM in op.traits and level.randomness == "error":
        raise RuntimeError(
            f"{op.name} draws random numbers under vmap; pass vmap randomness='different' for "
            "each sample to draw its own, or 'same' for all to share them"
        )
    if RANDOM in op.traits and not level.draws_plainly:
        with level.drawing_plainly():
            if is_batched or level.randomness == "different":
                return _drawn(SampleCall(level, call, carry_out))
            return carry_out(call)
    if not is_batched:
        return carry_out(call)
    if READS_VALUES in op.traits:
        raise BatchingError(
            "under vmap a tensor has other values in each sample, so Python cannot read them, "
            f"as {(op.names or [op.name])[0]} would; use tensor ops, with tt.where in place of `if`"
        )
    if op.rule is None:  # a custom Function, whose history must be recorded on real tensors
        return _looped(level, op, call, lambda each: op.function(*each.args, **each.kwargs))
    return _computed(SampleCall(level, call, carry_out))


def _is_batched(level: Level, call: Call) -> bool:
    for value in (*call.args, *call.kwargs.values()):
        if level.holds(value) or (isinstance(value, tuple | list) and any(map(level.holds, value))):
            return True
    return False


def _drawn(call: SampleCall) -> Any:
    _writes(call)
    if call.level.randomness == "different" and (result := _by_rule(call)) is not NotImplemented:
        return result
    return _sample_by_sample(call)


def _computed(call: SampleCall) -> Any:
    writes = _writes(call)
    if writes and (result := _out_of_place(call)) is not NotImplemented:
        return result
    if (result := _by_rule(call)) is not NotImplemented:
        return result
    if not writes:  # which could not be taken back, if the body had to be given up halfway
        with suppress(BatchingError):
            return call.follow()
    return _sample_by_sample(call)


def _writes(call: SampleCall) -> bool:
    """Whether a call writes. It may do so only where each sample has memory of its own."""
    written = [each for _, each in leaves(call.op.written(call.arguments)) if each is not None]
    if not all(map(call.level.holds, written)):
        fix = (
            "call .eval(), build the layer with track_running_stats=False, or use GroupNorm"
            if "running_mean" in call.arguments
            else "use the op that is not in place, or make that tensor with a sample's new_zeros"
        )
        raise BatchingError(
            f"under vmap, {call.op.name} would write the values of every sample into one tensor "
            f"that they share; {fix}"
        )
    return bool(written)


def _out_of_place(call: SampleCall) -> Any:
    """Work in place by what the plain op gives for a copy, whose values its gradient may need."""
    plain, target = call.op.plain, call["input"]
    function = getattr(sys.modules[plain.function.__module__], plain.name)
    if call.arguments.get("inplace"):
        _, args, kwargs = call.changed(input=target.clone(), inplace=False)
        return target.copy_(function(*args, **kwargs))
    is_alike = list(plain.signature.parameters) == list(call.arguments)
    if plain is call.op or call.op in BATCHING_RULES or not is_alike:
        return NotImplemented
    call.check()
    # Only by a rule, since the plain op's body may be this op on a copy.
    _, args, kwargs = call.changed(input=target.clone())
    result = _by_rule(
        SampleCall(call.level, Call(plain, args, kwargs), lambda c: function(*c.args, **c.kwargs))
    )
    return result if result is NotImplemented else target.copy_(result)


def _by_rule(call: SampleCall) -> Any:
    rule, level = _rule_of(call.op), call.level
    results = NotImplemented if rule is None else rule(call)
    if isinstance(results, Shared):
        return results.tensor

    def as_sample(each: Any) -> Any:
        return level.as_sample(each) if isinstance(each, Tensor) and not level.holds(each) else each

    return mapped(as_sample, results)


@cache
def _rule_of(op: Op) -> BatchingRule | None:
    """An op's own batching rule, or else one that its family and traits allow."""
    if op in BATCHING_RULES:
        return BATCHING_RULES[op]
    if RANDOM in op.traits:
        follows_input = op.layout in (result_layouts.like_input, result_layouts.like_operands)
        return creation.like_each_sample if follows_input else None
    family = op.function.__module__.removeprefix("typedtensor.")
    # An inner step may need operands of one shape, where a public op broadcasts.
    is_elementwise = (
        (
            (family.startswith("_ops.pointwise.") and op.traits & PUBLIC)
            or family.startswith("special.")
        )
        and op.layout is not result_layouts.row_major
        and op.signature.parameters.keys().isdisjoint(("dim", "axis"))
    )
    return elementwise if is_elementwise else None


def _sample_by_sample(call: SampleCall) -> Any:
    if call.has_sizes_from_data():
        raise _uneven(call.op)
    return _looped(call.level, call.op, call.changed(), call.carry_out)


def _uneven(op: Op) -> BatchingError:
    return BatchingError(
        f"the shape that {op.name} gives depends on the data, so under vmap the samples' results "
        "could not be stacked; keep the shape, as tt.where and masked_fill do"
    )


def _looped(level: Level, op: Op, call: Call, carry_out: Callable[[Call], Any]) -> Any:
    if not level.size:
        raise BatchingError(f"vmap runs {op.name} on each sample in turn, and there are none")
    arguments = (call.args, call.kwargs)
    batched = {id(each): each for _, each in leaves(arguments) if level.holds(each)}
    samples = {key: each.samples.unbind() for key, each in batched.items()}

    def sample(turn: int, value: Any) -> Any:
        return samples[id(value)][turn] if id(value) in samples else value

    generator = call.kwargs.get("generator") or default_generator
    with level.drawing_plainly():
        results = [
            carry_out(Call(op, *mapped(partial(sample, turn), arguments)))
            for turn in repeating_draws(generator, level.randomness, level.size)
        ]
    rows = [[each for _, each in leaves(result)] for result in results]
    if len(set(map(len, rows))) > 1:
        raise _uneven(op)
    columns = zip(*rows, strict=True)
    originals = {id(each[0]): batched[key] for key, each in samples.items()}

    def joined(first: Any) -> Any:
        column = next(columns)
        if not isinstance(first, Tensor):
            if any(each != first for each in column):
                raise _uneven(op)
            return first
        if id(first) in originals:  # as from an op that works in place
            return originals[id(first)]
        if any(each.shape != first.shape for each in column):
            raise _uneven(op)
        return level.as_sample(stack(column))

    return mapped(joined, results[0])
