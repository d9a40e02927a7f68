"""Following the sizes that a dry run has guessed, so as to own up when one causes an error."""

from collections.abc import Sequence

from typedtensor._backend import dry
from typedtensor._dry_run.tensor_map import TensorMap
from typedtensor._tensor.base import Tensor


class Guesses:
    """Knows the tensors that have a size which only data could have told."""

    def __init__(self, run: dry.Run) -> None:
        self._run, self._guess_in = run, TensorMap[dry.Guess]()

    def follow(self, inputs: Sequence[Tensor], results: Sequence[Tensor], first: int) -> None:
        """Mark an op's results. The guesses that it made itself are the run's from `first` on."""
        for guess in self._behind(inputs, first):
            for result in results:
                if guess.size in result._array.shape:
                    self._guess_in[result] = guess

    def own_up(self, error: Exception, inputs: Sequence[Tensor], first: int) -> None:
        """Say in an op's error that it had to do with a guess, if it had."""
        if (guesses := self._behind(inputs, first)) and error is not self._run.doubted:
            size, site = guesses[-1]
            error.add_note(f"The size {size} is a guess: the data decides it at {site}.")
            self._run.doubted = error

    def _behind(self, inputs: Sequence[Tensor], first: int) -> list[dry.Guess]:
        return [*filter(None, map(self._guess_in.get, inputs)), *self._run.guesses[first:]]
