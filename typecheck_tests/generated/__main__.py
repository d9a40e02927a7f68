"""Compare mypy with the run on random programs: python -m typecheck_tests.generated"""

import argparse
import multiprocessing
import os
import sys
import tempfile
from functools import partial
from pathlib import Path

from typecheck_tests.generated import batches
from typecheck_tests.generated.comparison import Outcome


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="the first program's seed")
    parser.add_argument("--count", type=int, default=300, help="how many programs")
    parser.add_argument("--kind", choices=batches.KINDS, default="both", help="of programs")
    parser.add_argument(
        "--quick",
        action="store_true",
        help="ask the analysis alone, about ordinary or placed programs",
    )
    parser.add_argument("--jobs", type=int, default=1, help="how many processes")
    parser.add_argument("--batch", type=int, default=500, help="programs for one run of mypy")
    parser.add_argument("--show", action="store_true", help="print the first program, and stop")
    parser.add_argument("--gaps", action="store_true", help="also print what mypy does not know")
    parser.add_argument("--folder", type=Path, help="keep the programs and mypy's cache here")
    options = parser.parse_args()
    if options.quick and options.kind == "annotated":
        parser.error("--quick needs ordinary programs: annotated ones are checked by the plugin")
    options.kind = "ordinary" if options.quick and options.kind == "both" else options.kind
    return options


def sweep(options, folder, outcome):
    """Batches are reported in order, so a run that is cut short can go on with `--seed`."""
    seeds = range(options.seed, options.seed + options.count)
    parts = [seeds[start : start + options.batch] for start in range(0, len(seeds), options.batch)]
    work = partial(batches.judge, kind=options.kind, folder=folder, is_quick=options.quick)
    # The models are tiny, so more threads would only spin.
    os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
    with multiprocessing.get_context("spawn").Pool(options.jobs) as pool:
        for part, batch in zip(parts, pool.imap(work, parts), strict=True):
            outcome.add(batch)
            print(*batch.disagreements, f"# done up to --seed {part.stop}", sep="\n", flush=True)


def main():
    options, outcome = parse_options(), Outcome()
    if options.show:
        print(batches.generate(options.seed, options.kind).source, end="")
        return 0
    with tempfile.TemporaryDirectory() as temporary:
        try:
            sweep(options, (options.folder or Path(temporary)).resolve(), outcome)
        finally:
            if options.gaps:
                print("# Gaps\n", *outcome.gaps, sep="\n")
            print(outcome.summary())
    return int(bool(outcome.disagreements))


if __name__ == "__main__":
    sys.exit(main())
