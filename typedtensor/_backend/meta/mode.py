"""Whether a thread is in a dry run."""

import threading
from typing import Final

__all__ = ["is_dry_run"]


class _Thread(threading.local):
    is_dry = False


thread: Final = _Thread()


def is_dry_run() -> bool:
    """Whether this thread is in a dry run, where tensors have no data and nothing is saved."""
    return thread.is_dry
