"""Running a model in evaluation mode, and leaving it as it was."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from typedtensor._graph.modes import no_grad
from typedtensor.nn import Module
from typedtensor.train._metrics import Means
from typedtensor.train._samples import count_samples
from typedtensor.train._steps import (
    Batch,
    Count,
    Model,
    Objective,
    Step,
    Weighted,
    weight_of,
)


@contextmanager
def evaluating(model: Module) -> Iterator[None]:
    """Evaluation mode with no gradients. Afterwards each submodule has the mode that it had."""
    was_training, modes = model.training, [(each, each.training) for each in model.modules()]
    try:
        model.eval()
        with no_grad():
            yield
    finally:
        model.train(was_training)  # which a model may override
        for module, mode in modes:
            module.training = mode


def evaluate(
    model: Model,
    step: Step[Model, Batch],
    loader: Iterable[Batch],
    *,
    count: Count[Batch] = count_samples,
) -> dict[str, float]:
    """The means of a step function's "loss" and metrics, with each batch weighted by `count`.

    Batches are moved to the model's device, and the model is `evaluating`.
    """
    batches = (Weighted(batch, weight_of(batch, count)) for batch in loader)
    with evaluating(model):
        return result_of(measure(Objective(model, step), batches))


def measure(objective: Objective[Model, Batch], batches: Iterable[Weighted]) -> Means:
    """The metrics of some batches."""
    means = Means()
    for batch, weight in batches:
        means.add(objective(batch)[1], weight)
    return means


def result_of(means: Means) -> dict[str, float]:
    """The outcome of an evaluation, which must have had some samples."""
    if not means:
        raise ValueError("the loader to evaluate on gave no samples; a generator serves only once")
    return means.result()
