"""Serve an editor over standard input and output, by the Language Server Protocol.

It gives each tensor's dtype and shape as an inlay hint and on hover, and the tensor errors of
`typedtensor check`, all for unsaved text. Run it beside your usual Python server, from the
environment that the project uses.
"""

import argparse

from typedtensor._cli import Status, need


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Describe the command's arguments."""
    parser.add_argument("--stdio", action="store_true", help="the default, which some editors name")


def run(arguments: argparse.Namespace) -> Status:
    """Serve until the editor leaves."""
    need("pygls", "lsp")
    need("mypy", "lsp")
    from typedtensor._cli.lsp.server import serve

    serve()
    return Status.CLEAN
