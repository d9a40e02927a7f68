"""Make one-edit mistakes in other people's models, and count those that are caught.

This downloads packages from PyPI and runs their code.
"""

import argparse
from functools import partial

from scripts.outside import models
from scripts.outside.mistakes import seeding
from scripts.outside.mistakes.judges import JUDGES, errors_in
from scripts.outside.mistakes.scoring import Score, score_of, title


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m scripts.outside.mistakes", description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", type=models.known_name, help="only these packages and models")
    add("--with", dest="judge", choices=JUDGES, default="dmypy", help="the judge (%(default)s)")
    add("--count", type=int, default=seeding.COUNT, help="mistakes for each model (%(default)s)")
    add("--seed", type=int, default=seeding.SEED, help="chooses the mistakes (%(default)s)")
    add("--whole", action="store_true", help="check every file of the correct packages too")
    add(
        "--reveal", action="store_true", help=f"show more than the totals of {models.HELD_OUT.name}"
    )
    options = parser.parse_args()
    if options.count < 0:
        parser.error("--count cannot be negative")
    return options


def show_failings(score: Score) -> None:
    for error in sorted(score.false_errors):
        print(f"\nOn the correct code: {error}")
    for mistake in score.misses:
        print(f"\nMissed in {title(mistake)}")
        print(f"  - {mistake.old.strip()}\n  + {mistake.new.strip()}")
        print(f"  PyTorch: {' '.join(mistake.error.split())[:300]}")


def score_package(
    package: models.Package, chosen: list[models.Model], options: argparse.Namespace
) -> Score:
    # The held-out package's figure means something only while nobody works from its misses.
    is_shown = options.reveal or package is not models.HELD_OUT
    say = partial(print, flush=True) if is_shown else lambda _: None
    seeding.prepare(chosen, options.count, options.seed)
    score = Score()
    with JUDGES[options.judge](package) as judge:
        for model in chosen:
            mistakes = seeding.mistakes_of(model, options.count, options.seed)
            score.add(score_of(judge, model, mistakes, say))
    if options.whole:
        score.false_errors.update(errors_in(package))
    if is_shown:
        show_failings(score)
        print(flush=True)
    return score


def main() -> None:
    options = parse_arguments()
    chosen = models.by_package(options.names)
    scores = {package: score_package(package, its, options) for package, its in chosen.items()}
    total = Score()
    for package, score in scores.items():
        print(f"{package.name} {package.version}: {score}")
        total.add(score)
    print(f"In all: {total}")


if __name__ == "__main__":
    main()
