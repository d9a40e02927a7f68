"""PyTorch's names for a GPU's random state. Here one generator serves the CPU and every GPU."""

from collections.abc import Iterable

from typedtensor._rules.dtypes import UInt8
from typedtensor._tensor.generator import default_generator
from typedtensor._tensor.tensor import Tensor
from typedtensor.cuda._devices import Gpu, device_count, index_of, is_available


def manual_seed(seed: int) -> None:
    """`tt.manual_seed`, which seeds the CPU too. With no GPU it does nothing."""
    if is_available():
        default_generator.manual_seed(seed)


def manual_seed_all(seed: int) -> None:
    """The same as `manual_seed`."""
    manual_seed(seed)


def get_rng_state(device: Gpu = "cuda") -> Tensor[UInt8]:
    """`tt.get_rng_state`, for a GPU that must be there."""
    index_of(device)
    return default_generator.get_state()


def set_rng_state(new_state: Tensor[UInt8], device: Gpu = "cuda") -> None:
    """`tt.set_rng_state`. It needs no GPU, so that a checkpoint loads anywhere."""
    default_generator.set_state(new_state)


def get_rng_state_all() -> list[Tensor[UInt8]]:
    """The state once for each GPU."""
    return [default_generator.get_state() for _ in range(device_count())]


def set_rng_state_all(new_states: Iterable[Tensor[UInt8]]) -> None:
    """Restore what `get_rng_state_all` gave, on a machine with any number of GPUs."""
    states = list(new_states)
    if any(state.tolist() != states[0].tolist() for state in states[1:]):
        raise ValueError("all GPUs share one generator, so they cannot be given different states")
    if states:
        default_generator.set_state(states[0])
