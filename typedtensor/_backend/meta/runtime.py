"""The GPUs that a dry run pretends to have."""

from contextlib import AbstractContextManager, nullcontext

from typedtensor._backend import devices, dry


class PretendedGpus:
    """What `typedtensor.cuda` asks of `gpus.Runtime`. Arrays are made and moved without it."""

    def working_on(self, index: int) -> AbstractContextManager[object]:
        """Nothing is computed."""
        return nullcontext()

    def switch_to(self, index: int) -> None:
        """Nothing is computed."""

    def synchronize(self, index: int) -> None:
        """Nothing is to be awaited."""

    def empty_cache(self) -> None:
        """Nothing is kept."""

    def name(self, index: int) -> str:
        """What it is."""
        return "a dry run's GPU"

    def memory_allocated(self, index: int) -> int:
        """The bytes that tensors would hold."""
        run = dry.thread.run
        return 0 if run is None else run.held[devices.resolved(index)]

    memory_reserved = memory_allocated
