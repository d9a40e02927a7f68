"""`python -m scripts.outside`: port other people's models, and compare them with PyTorch's.

This downloads packages from PyPI and runs their code.
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from scripts.outside import comparison, porting
from scripts.outside.models import Model, Package, by_package, known_name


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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", type=known_name, help="only these packages and models")
    chosen = by_package(parser.parse_args().names)
    count = sum(count_matches(package, models) for package, models in chosen.items())
    print(f"{count} of {sum(map(len, chosen.values()))} run and match")


if __name__ == "__main__":
    main()
