"""`python -m scripts.outside`: port other people's models, and compare them with PyTorch's.

This downloads packages from PyPI and runs their code.
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from scripts.outside import comparison, placing, porting
from scripts.outside.models import HELD_OUT, Model, Package, by_package, known_name


def process(library: str, folder: Path) -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, get_context("spawn"), comparison.use, (library, folder))


def count_matches(package: Package, models: list[Model]) -> int:
    """Print a line for each model, and count those that match in Float32."""
    count = 0
    with (
        process("torch", porting.fetched(package)) as theirs,
        process("typedtensor", porting.ported(package)) as ours,
    ):

        def verdict_on(model: Model, *, in_float64: bool) -> comparison.Verdict:
            theirs.submit(comparison.record, model, in_float64).result()
            return ours.submit(comparison.judge, model, in_float64).result()

        for model in models:
            verdict = verdict_on(model, in_float64=False)
            print(f"{'ok  ' if verdict.matches else 'FAIL'} {model.name}: {verdict.words}")
            if verdict.has_run and not verdict.matches:
                print(f"     in Float64: {verdict_on(model, in_float64=True).words}")
            count += verdict.matches
    print(f"{package.name} {package.version}: {count} of {len(models)} match\n", flush=True)
    return count


def count_false_alarms(package: Package, models: list[Model]) -> int:
    """Print the errors of devices and flags, and count those that the run does not raise."""
    folder, confirmed, unconfirmed = porting.ported(package), 0, 0
    with process("typedtensor", folder) as ours:
        for model in models:
            for error in ours.submit(placing.errors, model, folder).result():
                confirmed += error.is_raised
                unconfirmed += not error.is_raised
                if package is not HELD_OUT:
                    print(f"{'ok  ' if error.is_raised else 'FAIL'} {model.name}: {error.message}")
    counts = f"{confirmed} errors that a run confirms, and {unconfirmed} that it does not"
    print(f"{package.name} {package.version}: {len(models)} models draw {counts}\n", flush=True)
    return unconfirmed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", type=known_name, help="only these packages and models")
    parser.add_argument(
        "--devices",
        action="store_true",
        help="move each model to a GPU, and hold the checker's errors to a run on CuPy's stand-in",
    )
    options = parser.parse_args()
    chosen = by_package(options.names)
    if options.devices:
        raise SystemExit(sum(count_false_alarms(*each) for each in chosen.items()) > 0)
    count = sum(count_matches(package, models) for package, models in chosen.items())
    print(f"{count} of {sum(map(len, chosen.values()))} run and match")


if __name__ == "__main__":
    main()
