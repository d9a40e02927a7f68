"""`python -m scripts.outside`: port other people's models, and compare them with PyTorch's.

This downloads packages from PyPI and runs their code.
"""

import argparse
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from scripts.outside import comparison, porting
from scripts.outside.models import MODELS, Model, Package


def process(library: str, folder: Path) -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, get_context("spawn"), comparison.use, (library, folder))


def count_matches(package: Package, models: list[Model]) -> int:
    with process("torch", porting.fetched(package)) as theirs:
        unrecorded = [each for each in models if not comparison.reference_file(each).exists()]
        list(theirs.map(comparison.record, unrecorded))
    count = 0
    with process("typedtensor", porting.ported(package)) as ours:
        for model, verdict in zip(models, ours.map(comparison.judge, models), strict=True):
            print(
                f"{'ok  ' if verdict.matches else 'FAIL'} {model.name}: {verdict.words}", flush=True
            )
            count += verdict.matches
    print(f"{package.name} {package.version}: {count} of {len(models)} match\n")
    return count


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="only these packages and models")
    names = set(parser.parse_args().names)
    if unknown := names - {name for each in MODELS for name in (each.name, each.package.name)}:
        parser.error(f"no package or model is called {min(unknown)}")
    chosen = [each for each in MODELS if not names or names & {each.name, each.package.name}]
    count = sum(
        count_matches(package, [each for each in chosen if each.package is package])
        for package in dict.fromkeys(each.package for each in chosen)
    )
    print(f"{count} of {len(chosen)} run and match")
    sys.exit(count < 0.95 * len(chosen))


if __name__ == "__main__":
    main()
