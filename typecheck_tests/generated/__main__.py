"""Compare mypy with the run on random programs: python -m typecheck_tests.generated"""

import argparse
import sys
import tempfile
from pathlib import Path

from typecheck_tests.generated.comparison import Outcome, check, compare
from typecheck_tests.generated.programs import generate

BATCH = 500


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="the first program's seed")
    parser.add_argument("--count", type=int, default=300, help="how many programs")
    parser.add_argument("--show", action="store_true", help="print the first program, and stop")
    parser.add_argument("--gaps", action="store_true", help="also print what mypy does not know")
    parser.add_argument("--folder", type=Path, help="keep the programs and mypy's cache here")
    options = parser.parse_args()
    if options.show:
        print(generate(options.seed).source, end="")
        return 0
    outcome = Outcome()
    seeds = range(options.seed, options.seed + options.count)
    with tempfile.TemporaryDirectory() as temporary:
        folder = (options.folder or Path(temporary)).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        for start in range(0, len(seeds), BATCH):
            programs = [generate(seed) for seed in seeds[start : start + BATCH]]
            batch = compare(programs, check(programs, folder))
            for finding in batch.disagreements:
                print(finding, flush=True)
            outcome.add(batch)
    if options.gaps:
        print("# Gaps\n", *outcome.gaps, sep="\n")
    print(outcome.summary())
    return int(bool(outcome.disagreements))


if __name__ == "__main__":
    sys.exit(main())
