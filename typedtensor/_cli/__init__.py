"""The `typedtensor` command.

Each subcommand is a module here, imported only when it is used, so that none waits for numpy or
mypy on another's account. Its docstring is its help, and it has two functions:

    def add_arguments(parser: argparse.ArgumentParser) -> None
    def run(arguments: argparse.Namespace) -> Status
"""

import argparse
import enum
import sys
import traceback
from collections.abc import Sequence
from importlib import import_module
from typing import Final

from typedtensor import __version__
from typedtensor._extras import require

# Each subcommand, and its line in the help. The module's name has `_` for `-`.
COMMANDS: Final[dict[str, str]] = {
    "check": "report dtype and shape mistakes, and whatever else mypy finds",
    "shapes": "print source with each tensor's dtype and shape beside its line",
    "lsp": "serve shapes and errors to an editor",
    "dry-run": "run a training script without data, and report its mistakes and its cost",
}


class Status(enum.IntEnum):
    """What the command exits with."""

    CLEAN = 0
    FOUND = 1
    COULD_NOT_RUN = 2


class CommandError(Exception):
    """Why a subcommand cannot run. It is shown as one line, with no traceback."""


def need(module: str, extra: str) -> None:
    """Stop unless a module that comes with an extra is installed."""
    try:
        require(module, extra)
    except ModuleNotFoundError as error:
        raise CommandError(error) from None


def main(argv: Sequence[str] | None = None) -> int:
    """Run the subcommand that the arguments name, and return the exit status."""
    argv = sys.argv[1:] if argv is None else argv
    arguments = _parser(chosen=argv[0] if argv else None).parse_args(argv)
    try:
        return int(arguments.run(arguments))
    except CommandError as error:
        print(f"typedtensor {arguments.command}: {error}", file=sys.stderr)
    except Exception:  # Python would exit with 1, which means a finding
        traceback.print_exc()
    return Status.COULD_NOT_RUN


def _parser(chosen: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="typedtensor",
        description="Find the mistakes in a model before it trains.",
        epilog="It exits with 1 when it finds something, and with 2 when it could not run.",
    )
    parser.add_argument("--version", action="version", version=f"typedtensor {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(
            name, help=summary, formatter_class=argparse.RawDescriptionHelpFormatter
        )
        if name == chosen:
            module = import_module(f"{__name__}.{name.replace('-', '_')}")
            command.description = module.__doc__
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    return parser
