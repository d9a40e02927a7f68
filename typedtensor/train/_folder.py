"""The files of a run.

The checkpoint is written first and removed last. So any of the others that is found without one
is not ours to touch.
"""

import glob
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Final

from typedtensor.train._logs import EVENT_FILES

CHECKPOINT: Final = "checkpoint.safetensors"
BEST: Final = "best.safetensors"
LOG: Final = "log.csv"
PLOT: Final = "curves.png"
EVENTS: Final = "tensorboard"

_SECONDS_TO_DIE: Final = 1  # for a process that was killed just now, and still holds the lock


class RunFiles:
    """A checkpoint, and the folder of the other files if there is one."""

    def __init__(self, checkpoint: Path, folder: Path | None) -> None:
        self.checkpoint, self.folder = checkpoint, folder

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other processes out. The system lets go of the lock if this one is killed."""
        import filelock

        if self.checkpoint.is_dir():
            raise IsADirectoryError(f"{self.checkpoint} is a folder, and cannot be a checkpoint")
        real = Path(os.path.realpath(self.checkpoint))
        real.parent.mkdir(parents=True, exist_ok=True)
        try:
            held = filelock.FileLock(real.with_name(f".{real.name}.lock")).acquire(_SECONDS_TO_DIE)
        except filelock.Timeout:
            where = self.folder or self.checkpoint
            raise FileExistsError(f"{where} is in use by a run that is still going") from None
        with held:
            yield

    def others(self) -> list[Path]:
        """The files that exist under the names that a run writes, but for the checkpoint."""
        patterns = (BEST, LOG, PLOT, f"{EVENTS}/{EVENT_FILES}")
        return [path for each in patterns for path in self.folder.glob(each)] if self.folder else []

    def stamp(self) -> tuple[int, ...] | None:
        """What changes whenever the checkpoint does, if there is one."""
        if not self.checkpoint.exists():
            return None
        status = self.checkpoint.stat()
        return status.st_ino, status.st_size, status.st_mtime_ns

    def remove_drafts(self) -> None:
        """Remove what a process left that was killed as it saved."""
        for name in (self.checkpoint.name, *((BEST, LOG, PLOT) if self.folder else ())):
            for draft in self.checkpoint.parent.glob(f".{glob.escape(name)}.????????.tmp"):
                draft.unlink()

    def remove(self) -> None:
        """Remove the run, and nothing else that the folder holds."""
        for path in (*self.others(), self.checkpoint):
            path.unlink(missing_ok=True)
