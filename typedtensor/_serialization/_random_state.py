"""The state of every global stream of random numbers, as values that `save` takes."""

import random
from typing import Any

import numpy as np

from typedtensor._tensor.generator import get_rng_state, set_rng_state


def get() -> dict[str, Any]:
    """Our own state, which serves every device, and numpy's and Python's."""
    return {
        "typedtensor": get_rng_state(),
        "numpy": _plain(np.random.get_state(legacy=False)),
        "python": random.getstate(),
    }


def put(state: dict[str, Any]) -> None:
    """Restore what `get` returned."""
    set_rng_state(state["typedtensor"])
    np.random.set_state(state["numpy"])
    random.setstate(state["python"])


def _plain(state: Any) -> Any:
    if isinstance(state, dict):
        return {key: _plain(value) for key, value in state.items()}
    return state.tolist() if isinstance(state, np.ndarray) else state
