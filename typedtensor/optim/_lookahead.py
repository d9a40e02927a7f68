"""Lookahead (Zhang et al., 2019)."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any, overload

from typedtensor._graph.modes import no_grad
from typedtensor._options import require_count, require_fraction
from typedtensor.optim import _slots
from typedtensor.optim._optimizer import Loss, Optimizer, require_keys
from typedtensor.optim._updates import average_in_


class Lookahead(Optimizer):
    """Lets another optimizer take `k` steps, then keeps only the share `alpha` of their sum.

    The groups, and so the learning rate, are the inner optimizer's own.
    """

    def __init__(self, inner: Optimizer, k: int = 5, alpha: float = 0.5) -> None:
        if not isinstance(inner, Optimizer):
            raise TypeError(f"Lookahead wraps an optimizer, got {type(inner).__name__}")
        require_count(1, k=k)
        require_fraction(alpha=alpha)
        self.inner, self.k, self.alpha = inner, k, alpha
        self.defaults, self.param_groups = inner.defaults, inner.param_groups
        self._leading = inner._leading
        self.state = defaultdict(dict)  # "slow": where each parameter began this round
        self._steps = 0

    @overload
    def step(self, closure: None = None) -> None: ...
    @overload
    def step(self, closure: Callable[[], Loss]) -> Loss: ...
    def step(self, closure: Callable[[], Loss] | None = None) -> Loss | None:
        """Take a step of the inner optimizer, and after every `k` of them pull back."""
        for parameter in self._parameters():
            may_move = parameter._grad is not None or parameter.requires_grad
            if may_move and not self.state[parameter]:
                self.state[parameter]["slow"] = parameter.detach().clone()
        loss = self.inner.step() if closure is None else self.inner.step(closure)
        self._steps += 1
        if self._steps >= self.k:
            with no_grad():
                self._pull_back()
        return loss

    def _pull_back(self) -> None:
        for parameter, state in self.state.items():
            if state:
                average_in_(parameter, _slots.following(state["slow"], parameter), self.alpha)
        self.state.clear()
        self._steps = 0

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Have the inner optimizer forget the gradients."""
        self.inner.zero_grad(set_to_none)

    def add_param_group(self, param_group: Mapping[str, Any]) -> None:
        """Add a group to the inner optimizer."""
        self.inner.add_param_group(param_group)

    def state_dict(self) -> dict[str, Any]:
        """The inner optimizer's state, the slow weights, and the place in the round."""
        slow = {number: state["slow"] for number, state in super().state_dict()["state"].items()}
        own = {"slow": slow, "steps": self._steps, "k": self.k, "alpha": self.alpha}
        return {"inner": self.inner.state_dict(), **own}

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Copy in a `state_dict`. If it does not fit, nothing changes."""
        require_keys(state_dict, "inner", "slow", "steps", "k", "alpha", owner=self)
        require_count(1, k=state_dict["k"])
        require_fraction(alpha=state_dict["alpha"])
        saved = state_dict["slow"]
        state = {
            each: {"slow": _slots.restored(saved[i], each, each.dtype, f"slow weight {i}")}
            for i, each in enumerate(self._parameters())
            if i in saved
        }
        self.inner.load_state_dict(state_dict["inner"])
        self.state = defaultdict(dict, state)
        self._steps, self.k, self.alpha = (state_dict[key] for key in ("steps", "k", "alpha"))

    def __repr__(self) -> str:
        return f"Lookahead({self.inner!r}, k={self.k}, alpha={self.alpha})"
