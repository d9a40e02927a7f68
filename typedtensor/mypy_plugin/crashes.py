"""Telling the user of a fault in the plugin, without taking mypy down."""

from collections.abc import Iterator
from contextlib import contextmanager

from typedtensor.mypy_plugin.adapter import Errors, show_note


@contextmanager
def reported(errors: Errors, line: int) -> Iterator[None]:
    """Turn an exception inside the block into a note, unless mypy was asked for tracebacks."""
    try:
        yield
    except Exception as crash:
        if errors.options.show_traceback:
            raise
        message = (
            f"typedtensor's plugin failed here, so tensors on this line are not checked "
            f"({type(crash).__name__}: {crash}); please report it with --show-traceback's output"
        )
        show_note(errors, line, message)
