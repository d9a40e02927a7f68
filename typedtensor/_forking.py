"""Keeping locks sound in a forked child, which has none of the threads that may hold them."""

import os
import threading
from collections.abc import Callable
from typing import Final

_CAN_FORK: Final = hasattr(os, "register_at_fork")


def fork_safe_lock() -> "threading.RLock":
    """A lock for brief work. A fork waits for it, so that no child sees that work half done.

    It lasts as long as the process, so make one for a module and not for each object.
    """
    lock = threading.RLock()
    if _CAN_FORK:
        os.register_at_fork(
            before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release
        )
    return lock


def in_each_child(mend: Callable[[], None]) -> Callable[[], None]:
    """Have a function run first thing in each forked child."""
    if _CAN_FORK:
        os.register_at_fork(after_in_child=mend)
    return mend
