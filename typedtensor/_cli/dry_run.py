"""Run a training script on tensors that have no data, and report what it would do.

THE SCRIPT'S OWN CODE DOES RUN. Whatever it does without typedtensor, such as writing a log,
deleting a folder or sending a request, it does for real. Nothing of typedtensor's writes or
replaces a file: no checkpoint, export, image or download.

A GPU seems to be there. A loader gives its first batch and its last, a budget of steps ends long
loops, and a value that is read is a placeholder. The report has the first error, the mistakes that
would train without one, and the parameters, FLOPs and peak memory of a step.
"""

import argparse
from pathlib import Path

from typedtensor._cli import CommandError, Status


def _at_least_one(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"needs a whole number of at least 1, got {text!r}")
    return int(text)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Describe the command's arguments."""
    add = parser.add_argument
    add(
        "--steps",
        type=_at_least_one,
        default=10,
        metavar="N",
        help="cut training loops short after this many steps (default: %(default)s)",
    )
    add("--all-batches", action="store_true", help="have loaders skip no batch")
    add(
        "--depth",
        type=_at_least_one,
        metavar="N",
        help="show layers this many levels deep (default: as many as fit a screen)",
    )
    add("script", metavar="SCRIPT", help="the Python file to run")
    passed_on = add("arguments", metavar="ARGS", nargs=argparse.REMAINDER, help="the script's own")
    passed_on.required = False


def run(arguments: argparse.Namespace) -> Status:
    """Run the script, and print the report."""
    from typedtensor._dry_run.endings import Blame  # only now, so that --help needs no numpy
    from typedtensor._dry_run.report import report
    from typedtensor._dry_run.script import run_script

    path = arguments.script
    try:
        source = Path(path).read_bytes()
    except OSError as error:
        raise CommandError(f"cannot read {path}: {error.strerror}") from None
    try:
        outcome = run_script(
            path, source, arguments.arguments, arguments.steps, arguments.all_batches
        )
    except SyntaxError as error:
        raise CommandError(f"{path}:{error.lineno or 1}: {error.msg}") from None
    print(f"\nDry run of {path}. Numbers that it printed may be placeholders.\n")
    print(report(outcome, arguments.depth))
    blame = Blame.NONE if outcome.ending is None else outcome.ending.blame
    if outcome.findings or blame is Blame.SCRIPT:
        return Status.FOUND
    return Status.CLEAN if blame is Blame.NONE else Status.COULD_NOT_RUN
