"""The state of every global stream of random numbers, as values that `save` takes."""

import random
from typing import Any

import numpy as np

from typedtensor import cuda
from typedtensor._backend import gpus
from typedtensor._tensor.generator import get_rng_state, set_rng_state


def get() -> dict[str, Any]:
    """Our own state on the CPU and on any GPUs in use, numpy's, and Python's."""
    return {
        "cpu": get_rng_state(),
        "cuda": cuda.get_rng_state_all() if gpus.is_started() else [],
        "numpy": _plain(np.random.get_state(legacy=False)),
        "python": random.getstate(),
    }


def put(state: dict[str, Any]) -> None:
    """Restore what `get` returned, leaving out the GPUs that this machine lacks."""
    set_rng_state(state["cpu"])
    if state["cuda"] and cuda.is_available():
        count = len(state["cuda"])
        cuda.set_rng_state_all(
            state["cuda"][: cuda.device_count()] + cuda.get_rng_state_all()[count:]
        )
    np.random.set_state(state["numpy"])
    random.setstate(state["python"])


def _plain(state: Any) -> Any:
    if isinstance(state, dict):
        return {key: _plain(value) for key, value in state.items()}
    return state.tolist() if isinstance(state, np.ndarray) else state
