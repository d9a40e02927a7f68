"""The outcome of a dry run, in words."""

import linecache
import os
from collections.abc import Iterator, Sequence
from typing import Final

from typedtensor._backend.dry import Site, shortened
from typedtensor._dry_run.endings import Blame, Ending
from typedtensor._dry_run.profile import Layer, Step
from typedtensor._dry_run.script import Outcome
from typedtensor._rules.dtypes import show_dtype
from typedtensor._rules.sizes.dims import show_shape

_MOST_ROWS: Final = 40
_MOST_RANGES: Final = 12


def report(outcome: Outcome, depth: int | None) -> str:
    """What a step takes, what was reached, and what was found. `depth` is that of the table."""
    table = [] if outcome.step is None else list(_costs(outcome.step, depth))
    parts = table, list(_reach(outcome)), list(_problems(outcome))
    return "\n\n".join("\n".join(lines) for lines in parts if lines)


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _bytes(count: int) -> str:
    power = min((len(str(count)) - 1) // 3, 4)
    return f"{count / 1000**power:,.{min(power, 1)}f} {('B', 'kB', 'MB', 'GB', 'TB')[power]}"


def _costs(step: Step, depth: int | None) -> Iterator[str]:
    if step.layers:
        rows = map(_cells, _shown(step.layers, depth))
        yield from _aligned([("Layer", "Output", "Parameters", "FLOPs", "Peak memory"), *rows])
        yield ""
    yield (
        f"{'One training step' if step.is_training else 'One forward pass'}: "
        f"{_counted(step.parameters, 'parameter')}, {step.flops:,} FLOPs, "
        f"a peak of {_bytes(step.peak)} on {step.device}"
    )


def _shown(layers: Sequence[Layer], depth: int | None) -> list[Layer]:
    """The layers down to a depth, which by default is the greatest that fits a screen."""
    if depth is None:
        depths = sorted(len(each.path) for each in layers)
        depth = max(depths[_MOST_ROWS] - 1, 1) if len(depths) > _MOST_ROWS else depths[-1]
    return [each for each in layers if len(each.path) <= depth]


def _cells(layer: Layer) -> tuple[str, ...]:
    name = f"{layer.path[-1]}: {layer.kind}" if layer.path else layer.kind
    output = layer.output
    return (
        "  " * len(layer.path) + name,
        f"{show_dtype(output.dtype)} {show_shape(output.shape)}" if output else "",
        f"{layer.parameters:,}",
        f"{layer.flops:,}",
        _bytes(layer.peak) if layer.peak else "",
    )


def _aligned(rows: Sequence[tuple[str, ...]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = zip(row, "<<>>>", widths, strict=True)
        yield "  ".join(f"{cell:{side}{width}}" for cell, side, width in cells)


def _reach(outcome: Outcome) -> Iterator[str]:
    ending, run = outcome.ending, outcome.run
    place = "its end" if ending is None else ending.stack[-1] if ending.stack else "an early end"
    why = f": {ending.message}" if ending is not None and ending.blame is Blame.NONE else "."
    yield f"The script reached {place} after {_counted(outcome.budget.steps, 'step')}{why}"
    for cut in outcome.budget.cuts.values():
        total = "its" if cut.total is None else f"{cut.total:,}"
        if cut.unit != "samples":
            doing = "the loop took" if cut.unit == "turns" else "the loader gave"
            yield f"{cut.site}: note: {doing} {cut.given} of {total} {cut.unit}"
    for site in run.branches:
        yield f"{site}: note: this branch depends on a value, and was decided by a placeholder"
    for site, size in {site: size for size, site in reversed(run.guesses)}.items():
        yield f"{site}: note: a size depends on the values, and was taken to be {size:,}"
    if files := [shortened(each) for each in run.unwritten if os.path.isabs(each)]:
        yield f"Not written: {_listed(files)}"
    if ending is None and (ranges := list(_merged(outcome.unreached))):
        yield f"Lines not reached: {_listed(ranges)}"


def _listed(items: Sequence[str]) -> str:
    more = f" and {len(items) - _MOST_RANGES} more" if len(items) > _MOST_RANGES else ""
    return ", ".join(items[:_MOST_RANGES]) + more


def _merged(blocks: Sequence[range]) -> Iterator[str]:
    end = 0
    for block in blocks:
        if block.start >= end:  # or else it is within the last
            end = block.stop
            yield f"{block[0]}-{block[-1]}" if len(block) > 1 else str(block[0])


def _problems(outcome: Outcome) -> Iterator[str]:
    for site, code, message in outcome.findings:
        yield f"{site}: error: {message}  [{code}]"
        yield from _source(site)
    ending, count = outcome.ending, len(outcome.findings)
    if ending is not None and ending.blame is not Blame.NONE:
        yield from _failure(ending)
        count += ending.blame is Blame.SCRIPT
    if count:
        yield f"Found {_counted(count, 'mistake')}."
    elif ending is not None and ending.blame is Blame.UNCLEAR:
        yield "The dry run could not finish."
    else:
        yield "Found no mistakes."


def _failure(ending: Ending) -> Iterator[str]:
    callers, last = ending.stack[:-1], ending.stack[-1] if ending.stack else None
    word = "error" if ending.blame is Blame.SCRIPT else "stopped"
    yield f"{last or 'the script'}: {word}: {ending.message}"
    yield from _source(last) if last else ()
    for site in reversed(callers):
        yield f"    called from {site}"
    if ending.cause:
        yield f"    The dry run may be the cause: {ending.cause}."


def _source(site: Site) -> Iterator[str]:
    if text := linecache.getline(site.file, site.line).strip():
        yield f"    {text}"
