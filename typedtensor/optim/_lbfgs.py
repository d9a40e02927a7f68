"""Limited-memory BFGS (Nocedal, 1980)."""

from collections.abc import Callable, Sequence
from typing import Any, Final, Literal

from typedtensor._graph.modes import enable_grad, no_grad
from typedtensor._ops.creation.constructors import zeros_like
from typedtensor._ops.shape.complex_pairs import view_as_real
from typedtensor._ops.shape.joining import cat
from typedtensor._options import require_at_least_zero, require_count, require_one_of
from typedtensor._rules.promotion import accumulator
from typedtensor._tensor.tensor import Tensor
from typedtensor._tensor.views import prepare_write
from typedtensor.optim import _slots
from typedtensor.optim._line_search import LineSearch, Point
from typedtensor.optim._optimizer import (
    Group,
    Loss,
    Optimizer,
    Params,
    State,
    in_numbers,
    require_keys,
)
from typedtensor.optim._updates import fresh_context

# The state has PyTorch's names, and belongs to the first parameter:
#   d, t                  the latest direction, and the distance gone along it
#   prev_flat_grad        the gradient where that move began
#   old_stps, old_dirs    recent moves, and the change of the gradient over each
#   ro                    the inverse of the product of each such pair
#   H_diag                the scale of the inverse Hessian, before those correct it
_VECTORS: Final = ("d", "prev_flat_grad")
_HISTORIES: Final = ("old_stps", "old_dirs")
_LEAST_CURVATURE: Final = 1e-10


class LBFGS(Optimizer):
    """A quasi-Newton method, which estimates the curvature from its last `history_size` moves.

    Each `step(closure)` makes up to `max_iter` moves and about `max_eval` calls of the closure,
    which clears the gradients, calls `backward` and returns the loss. It stops early once the
    gradient is within `tolerance_grad`, or the progress within `tolerance_change`. A move's length
    is `lr`, or with `line_search_fn="strong_wolfe"` is searched for from there.
    """

    def __init__(
        self,
        params: Params,
        lr: float | Tensor = 1,
        max_iter: int = 20,
        max_eval: int | None = None,
        tolerance_grad: float = 1e-7,
        tolerance_change: float = 1e-9,
        history_size: int = 100,
        line_search_fn: Literal["strong_wolfe"] | None = None,
    ) -> None:
        options = {
            "lr": lr,
            "max_iter": max_iter,
            "max_eval": max_iter * 5 // 4 if max_eval is None else max_eval,
            "tolerance_grad": tolerance_grad,
            "tolerance_change": tolerance_change,
            "history_size": history_size,
            "line_search_fn": line_search_fn,
        }
        super().__init__(params, options)

    def _check_options(self, options: Group) -> None:
        require_at_least_zero(
            **{name: in_numbers(options)[name] for name in ("lr", "max_iter", "max_eval")}
        )
        require_count(1, history_size=options["history_size"])
        require_one_of(None, "strong_wolfe", line_search_fn=options["line_search_fn"])
        if self.param_groups and options["params"] is not self.param_groups[0]["params"]:
            raise ValueError("LBFGS moves all its parameters as one, so it takes only one group")

    def step(self, closure: Callable[[], Loss]) -> Loss:  # type: ignore[override]
        """Move towards a minimum of what `closure` computes, and return its first result."""
        if not callable(closure):
            raise TypeError("LBFGS.step needs a closure that computes the loss and its gradients")
        objective = _Objective(self._parameters(), closure)
        state = self.state[objective.parameters[0]]
        with no_grad():
            first: Loss = objective.call()
            try:
                _descend(objective, _number(first), state, in_numbers(self.param_groups[0]))
            finally:
                state["func_evals"] = state.get("func_evals", 0) + objective.calls
        return first

    def _restored(self, saved: State, parameter: Tensor, number: int) -> State:
        state = super()._restored(saved, parameter, number)
        if state:
            require_keys(state, "func_evals", owner=self)
        if state.get("n_iter"):
            require_keys(state, *_VECTORS, *_HISTORIES, "t", "ro", "H_diag", owner=self)
            like = _flat(self._parameters())
            if state["d"].shape != like.shape:
                raise ValueError(
                    f"the saved state is for {len(state['d'])} numbers, and the parameters have "
                    f"{len(like)}"
                )
            state |= {name: state[name].to(like.dtype) for name in _VECTORS}
            state |= {name: [each.to(like.dtype) for each in state[name]] for name in _HISTORIES}
            # PyTorch keeps these numbers in tensors.
            state |= {name: float(state[name]) for name in ("t", "H_diag")}
            state["ro"] = list(map(float, state["ro"]))
        return state


class _Objective:
    """The loss as a function of one vector of real numbers."""

    def __init__(self, parameters: Sequence[Tensor], closure: Callable[[], Any]) -> None:
        self.parameters, self._closure = parameters, closure
        self.calls = 0

    def call(self) -> Any:
        self.calls += 1
        with enable_grad():
            return self._closure()

    def grad(self) -> Tensor:
        return _flat([zeros_like(p) if p.grad is None else p.grad for p in self.parameters])

    def move(self, direction: Tensor, distance: float) -> None:
        for parameter in self.parameters:  # all first, so that a refusal changes none
            fresh_context().run(prepare_write, parameter)
        targets = list(map(_real, self.parameters))
        parts = direction.split([each.numel() for each in targets])
        for target, part in zip(targets, parts, strict=True):
            target.add_(part.view_as(target), alpha=distance)

    def search(self, start: Point, direction: Tensor, distance: float, retries: int) -> Point:
        """The point to move to. The parameters are left where they were."""
        origin = [each.clone() for each in self.parameters]

        def evaluate(distance: float) -> Point:
            try:
                self.move(direction, distance)
                loss, grad = _number(self.call()), self.grad()
            finally:
                for parameter, values in zip(self.parameters, origin, strict=True):
                    parameter.copy_(values)
            return Point(distance, loss, grad, _dot(grad, direction))

        return LineSearch(evaluate, start, retries).run(distance, _largest(direction))


def _descend(objective: _Objective, loss: float, state: State, group: Group) -> None:
    grad, tolerance, moves = objective.grad(), group["tolerance_change"], 0
    while moves < group["max_iter"] and not _largest(grad) <= group["tolerance_grad"]:
        moves += 1
        direction, distance = _plan(grad, state, group)
        start = Point(0, loss, grad, _dot(grad, direction))
        if start.slope > -tolerance:
            return
        if group["line_search_fn"] is None:
            objective.move(direction, distance)
            if moves < group["max_iter"]:
                loss, grad = _number(objective.call()), objective.grad()
        else:
            retries = group["max_eval"] - objective.calls
            distance, loss, grad, _ = objective.search(start, direction, distance, retries)
            objective.move(direction, distance)
            state["t"] = distance
        if (
            objective.calls >= group["max_eval"]
            or _largest(direction) * distance <= tolerance
            or abs(loss - start.loss) < tolerance
        ):
            return


def _plan(grad: Tensor, state: State, group: Group) -> tuple[Tensor, float]:
    """The next move's direction and distance, which are also noted in the state."""
    distance = group["lr"]
    if state.get("n_iter"):
        _follow(state, grad)
        _remember(grad - state["prev_flat_grad"], state, group["history_size"])
    else:
        state.update(old_stps=[], old_dirs=[], ro=[], H_diag=1.0, n_iter=0)
        distance /= max(1, float(grad.abs().sum()))
    direction = _newton_direction(grad, state)
    state.update(d=direction, t=distance, prev_flat_grad=grad, n_iter=state["n_iter"] + 1)
    return direction, distance


def _follow(state: State, grad: Tensor) -> None:
    state |= {name: _slots.following(state[name], grad) for name in _VECTORS}
    state |= {name: [_slots.following(each, grad) for each in state[name]] for name in _HISTORIES}


def _remember(change: Tensor, state: State, history_size: int) -> None:
    """Add the latest move to the history, unless the loss did not curve upwards along it."""
    move = state["d"] * state["t"]
    if (curvature := _dot(change, move)) > _LEAST_CURVATURE:
        for name, latest in (("old_stps", move), ("old_dirs", change), ("ro", 1 / curvature)):
            state[name] = [*state[name], latest][-history_size:]
        state["H_diag"] = float(curvature / change.dot(change))


def _newton_direction(grad: Tensor, state: State) -> Tensor:
    """Minus the gradient times the estimate of the inverse Hessian: the two-loop recursion."""
    history = list(zip(state["old_stps"], state["old_dirs"], state["ro"], strict=True))
    direction, shares = -grad, []
    for move, change, inverse in reversed(history):
        shares.append(_dot(move, direction) * inverse)
        direction.add_(change, alpha=-shares[-1])
    direction.mul_(state["H_diag"])
    for move, change, inverse in history:
        direction.add_(move, alpha=shares.pop() - _dot(change, direction) * inverse)
    return direction


def _real(tensor: Tensor) -> Tensor:
    return view_as_real(tensor) if tensor.is_complex() else tensor


def _flat(tensors: Sequence[Tensor]) -> Tensor:
    joined = cat([_real(each.detach()).flatten() for each in tensors])
    return joined.to(accumulator(joined.dtype))


def _dot(one: Tensor, other: Tensor) -> float:
    return float(one.dot(other))


def _largest(vector: Tensor) -> float:
    return float(vector.abs().max())


def _number(loss: Any) -> float:
    if loss is None:
        raise TypeError("the closure of LBFGS must return the loss")
    return float(loss)
