"""Running a program on tensors that have no data, and finding out what it would do."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module

__all__ = ["dry_run"]


@contextmanager
def dry_run() -> Iterator[None]:
    """For a while, and in this thread alone, tensors have a dtype, a shape, a device and no data.

    Ops, backward passes and optimizers raise what they would with data, and take next to no time
    or memory. A GPU seems to be there, a value that is read is a placeholder, and no file is saved.
    Tensors and optimizers that are older than the block are as they were when it ends.
    """
    # By name, so that neither `import typedtensor` nor a user's type checker reads the rest.
    with import_module(f"{__name__}.context").running():
        yield
