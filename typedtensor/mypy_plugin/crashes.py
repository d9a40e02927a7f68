"""Telling the user of a fault in the plugin, without taking mypy down."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

from typedtensor.mypy_plugin.adapter import CompileError, Errors, show_note


@contextmanager
def reported(
    errors: Errors, line: int, loss: str = "tensors on this line are not checked"
) -> Iterator[None]:
    """Turn an exception inside the block into a note, unless mypy was asked for tracebacks."""
    try:
        yield
    except Exception as crash:
        if errors.options.show_traceback:
            raise
        message = (
            f"typedtensor's plugin failed here, so {loss} "
            f"({type(crash).__name__}: {crash}); please report it with --show-traceback's output"
        )
        show_note(errors, line, message)


def stop_for(error: Exception) -> NoReturn:
    """End a run that the plugin cannot take part in. mypy shows any other exception as its own."""
    advice = "install a mypy that it is tested with"
    raise CompileError([f"error: typedtensor's plugin cannot run in this mypy ({error}): {advice}"])
