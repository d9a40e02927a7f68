"""Running a whole script dry."""

import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from types import CodeType, ModuleType

from typedtensor._backend import dry
from typedtensor._dry_run import dry_run, mistakes
from typedtensor._dry_run.budget import Budget, Epoch
from typedtensor._dry_run.context import running
from typedtensor._dry_run.endings import Ending, ending_of
from typedtensor._dry_run.events import Events, replaced
from typedtensor._dry_run.instrumenting import Probes, compiled, instrumenting
from typedtensor._dry_run.profile import Profile, Step
from typedtensor.data import DataLoader


@dataclass
class Outcome:
    """All that a dry run of a script has shown."""

    ending: Ending | None  # None if the script ran to its end
    findings: list[mistakes.Finding]
    step: Step | None
    run: dry.Run
    budget: Budget
    unreached: list[range]


def run_script(
    path: str, source: bytes, arguments: Sequence[str], steps: int, all_batches: bool = False
) -> Outcome:
    """Run a script as `__main__`, in this process, until it ends or has spent its `steps`."""
    with running() as run, ExitStack() as stack:
        events = Events(run)
        budget, profile, detectors = (
            Budget(events, steps),
            Profile(events),
            mistakes.detectors(events),
        )
        events.watchers += [*detectors, profile, budget]
        probes = Probes(budget)
        run.begin_loop = lambda: probes.loop().goes_on
        code = compiled(source, os.path.abspath(path), probes)
        enter = stack.enter_context
        enter(events.listening())
        enter(instrumenting(probes))
        enter(replaced(DataLoader, "__iter__", partial(Epoch, events, budget, not all_batches)))
        enter(replaced(threading.Thread, "start", _start_dry))
        with _as_main(code, [path, *arguments]) as namespace:
            try:
                exec(code, namespace)
            except KeyboardInterrupt:
                raise
            except BaseException as error:
                ending = ending_of(error, run, budget)
            else:
                ending = None
            findings = sorted(each for detector in detectors for each in detector.findings())
        unreached = [probes.unreached[line] for line in sorted(probes.unreached)]
        return Outcome(ending, findings, profile.largest_step(), run, budget, unreached)


def _start_dry(start: Callable[[threading.Thread], None], thread: threading.Thread) -> None:
    """A thread that loads batches or saves checkpoints must be dry too."""
    vars(thread)["run"] = dry_run()(thread.run)
    start(thread)


@contextmanager
def _as_main(code: CodeType, argv: list[str]) -> Iterator[dict[str, object]]:
    """Set the interpreter up as `python SCRIPT` would."""
    module = ModuleType("__main__")
    module.__file__ = code.co_filename
    outer = sys.modules["__main__"], sys.argv, sys.path[:], os.getcwd()
    sys.modules["__main__"], sys.argv = module, argv
    sys.path.insert(0, os.path.dirname(os.path.realpath(code.co_filename)))
    try:
        yield vars(module)
    finally:
        sys.modules["__main__"], sys.argv, sys.path[:], folder = outer
        os.chdir(folder)
