"""Taking turns between the libraries, so that the machine's moods fall on both alike."""

import json
import math
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).parent.parent
SECONDS_A_TURN = 0.3
# Lets the idle threads of the last turn stop spinning.
PAUSE = 0.05


class Side:
    """A worker process for one library."""

    def __init__(self, library, options, **environment):
        self.library, self.device = library, options.device
        self.environment = os.environ | environment
        self.environment.update(BENCHMARK_LIBRARY=library, OMP_NUM_THREADS=str(options.threads))

    def __enter__(self):
        self.process = subprocess.Popen(
            [sys.executable, "-m", "benchmarks.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            cwd=ROOT,
            env=self.environment,
        )
        return self

    def __exit__(self, *_):
        self.process.communicate()

    def ask(self, *request):
        print(json.dumps(request), file=self.process.stdin, flush=True)
        answer = self.process.stdout.readline()
        if not answer:
            sys.exit(f"the {self.library} worker failed on {request}")
        return json.loads(answer)

    def layouts(self, case):
        """Whether to ask for channels-last. typedtensor chooses for itself."""
        return [False, True] if self.library == "torch" and case.has_images else [False]

    def prepare(self, case, channels_last=False, mixed=False):
        """Build a step, and return its name."""
        name = repr((case, channels_last, mixed))
        recipe = case.workload, case.batch, case.options, self.device, channels_last, mixed
        self.ask("prepare", name, *recipe)
        return name

    def contender(self, case, mixed=False):
        """A step for each layout that is worth trying."""
        return [(self, self.prepare(case, layout, mixed)) for layout in self.layouts(case)]


def race(contenders, turns):
    """Each contender's median seconds a step, in its best layout."""
    steps = [step for contender in contenders for step in contender]
    repeats = {step: _repeats_in_a_turn(*step) for step in steps}
    times = {step: [] for step in steps}
    for _ in range(turns):
        for side, name in steps:
            time.sleep(PAUSE)
            times[side, name].append(side.ask("time", name, repeats[side, name]))
    for side, _ in steps:
        side.ask("clear")
    return [min(statistics.median(times[step]) for step in contender) for contender in contenders]


def _repeats_in_a_turn(side, name):
    repeats = 1
    while (seconds := side.ask("time", name, repeats)) * repeats < SECONDS_A_TURN / 10:
        repeats *= 10
    return math.ceil(SECONDS_A_TURN / seconds)


def peak_memory(library, case, options):
    """The peak bytes of a fresh process that takes three steps, and those beyond its import."""
    peaks = []
    for channels_last in Side(library, options).layouts(case):
        with Side(library, options) as side:
            side.ask("time", side.prepare(case, channels_last), 1)
            peaks.append(side.ask("memory"))
    return min(peaks)


def start_up(libraries, options):
    """The median seconds of a process that imports each library and adds two tensors."""
    times = {library: [] for library in libraries}
    for _ in range(options.turns):
        for library in libraries:
            code = f"import {library} as tt; (tt.ones(4, device={options.device!r}) + 1).tolist()"
            environment = Side(library, options).environment
            start = time.perf_counter()
            subprocess.run([sys.executable, "-c", code], check=True, cwd=ROOT, env=environment)
            times[library].append(time.perf_counter() - start)
    return [statistics.median(each) for each in times.values()]
