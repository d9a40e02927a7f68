"""Time every op that PyTorch shares, and print Markdown tables with the worst first."""

import argparse
import statistics
import time
from typing import NamedTuple

from benchmarks.__main__ import duration, header, row
from benchmarks.measuring import PAUSE, Side
from benchmarks.sweep.expressions import FAMILIES

EXPRESSIONS_A_TURN = 8
PASSES = ("forward", "with backward")


class Timing(NamedTuple):
    family: str
    expression: str
    passes: str
    ours: float
    theirs: float

    @property
    def ratio(self):
        return self.ours / self.theirs


def take_turn(side, expressions, size, options):
    time.sleep(PAUSE * (options.threads > 1))
    return [side.ask("sweep", each, size, options.clock) for each in expressions]


def timings(sides, size, options):
    for family in options.families:
        chosen = [each for each in FAMILIES[family] if any(word in each for word in options.only)]
        for start in range(0, len(chosen), EXPRESSIONS_A_TURN):
            some = chosen[start : start + EXPRESSIONS_A_TURN]
            turns = [take_turn(side, some, size, options) for side in sides]
            for expression, ours, theirs in zip(some, *turns, strict=True):
                for passes, *both in zip(PASSES, ours, theirs, strict=True):
                    if None not in both:
                        yield Timing(family, expression, passes, *both)


def summarize(title, found):
    ratios = [each.ratio for each in found]
    mean, slow = statistics.geometric_mean(ratios), sum(ratio > 1.5 for ratio in ratios)
    row(title, len(ratios), f"{mean:.2f}", f"{max(ratios):.2f}", slow)


def report(size, found, count):
    header(f"Worst, {size}", "Passes", "typedtensor", "PyTorch", "Ratio")
    for each in sorted(found, key=lambda each: -each.ratio)[:count]:
        code = "`" + each.expression.replace("|", r"\|") + "`"
        row(code, each.passes, duration(each.ours), duration(each.theirs), f"{each.ratio:.2f}")
    header(f"Family, {size}", "Timings", "Geometric mean", "Worst", "Above 1.5")
    for family in dict.fromkeys(each.family for each in found):
        summarize(family, [each for each in found if each.family == family])
    summarize("All", found)


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.sweep", description=__doc__)
    sizes, clocks = ["large", "tiny"], ["perf_counter", "process_time"]
    parser.add_argument("--sizes", nargs="+", choices=sizes, default=sizes)
    parser.add_argument("--families", nargs="+", choices=FAMILIES, default=list(FAMILIES))
    parser.add_argument("--only", nargs="+", metavar="TEXT", default=[""], help="in an expression")
    parser.add_argument("--worst", type=int, default=20, help="how many rows to print")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument(
        "--clock",
        choices=clocks,
        default=clocks[0],
        help="on a busy machine, use process_time and one thread",
    )
    options = parser.parse_args(namespace=argparse.Namespace(device="cpu"))
    if options.threads < 1:
        parser.error("--threads must be at least 1")
    with Side("typedtensor", options) as ours, Side("torch", options) as theirs:
        versions = [side.ask("describe", "cpu") for side in (ours, theirs)]
        print(f"{' against '.join(versions)}, {options.threads} threads")
        for size in options.sizes:
            if not (found := list(timings((ours, theirs), size, options))):
                parser.error("no expression has any of those texts")
            report(size, found, options.worst)


if __name__ == "__main__":
    main()
