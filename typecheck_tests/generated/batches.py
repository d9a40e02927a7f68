"""Judging a range of seeds, whichever kind of program each stands for."""

import multiprocessing

from typecheck_tests.generated import comparison, programs
from typecheck_tests.generated.ordinary import checkers, placements, scripts
from typecheck_tests.generated.ordinary import comparison as ordinary

KINDS = ("both", "ordinary", "annotated", "placed")


def generate(seed, kind):
    """Of both kinds, the odd seeds are the ordinary programs."""
    if kind == "placed":
        return placements.generate(seed)
    is_ordinary = kind == "ordinary" or (kind == "both" and seed % 2)
    return (scripts if is_ordinary else programs).generate(seed)


def judge(seeds, kind, folder, is_quick):
    """Write the programs, ask the checker about them, and run them."""
    written = [generate(seed, kind) for seed in seeds]
    # Each process has a cache of its own, so the library is checked once for all its batches.
    folder /= multiprocessing.current_process().name
    folder.mkdir(parents=True, exist_ok=True)
    if kind == "placed":
        ask = checkers.from_analysis if is_quick else checkers.from_mypy
        return placements.compare(written, ask(written, folder))
    if is_quick:
        return ordinary.compare(written, checkers.from_analysis(written, folder))
    outcome = comparison.Outcome()
    for program, messages in zip(written, comparison.check(written, folder), strict=True):
        if isinstance(program, scripts.Script):
            outcome.add(ordinary.compare([program], [checkers.from_messages(messages)]))
        else:
            outcome.add(comparison.compare([program], [messages]))
    return outcome
