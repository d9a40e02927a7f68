"""Where the tracer finds how to export an op, by its name."""

from collections.abc import Callable
from typing import Any, Final, TypeAlias, TypeVar

Lowering: TypeAlias = Callable[..., Any]
_LoweringT = TypeVar("_LoweringT", bound=Lowering)

LOWERINGS: Final[dict[str, Lowering]] = {}

# Ops that are exported by following the ops that they are written in. They are listed, because an
# op that looks at its arrays to choose its way would be followed down only one of them.
COMPOSED: Final = frozenset(
    """
    __iter__ addmm adjoint baddbmm bilinear binary_cross_entropy_with_logits bmm broadcast_to
    column_stack count_nonzero cross dist dot dsplit expand_as gru_step hsplit hstack huber_loss
    kl_div l1_loss logsumexp lstm_step mm mse_loss mT mv nanmean nansum narrow narrow_copy norm
    normalize outer reshape_as smooth_l1_loss std std_mean swapaxes swapdims t trace var var_mean
    view_as vsplit
    """.split()  # noqa: SIM905 - a list would take a line for each
)


def lowers(*ops: str) -> Callable[[_LoweringT], _LoweringT]:
    """Make a function the lowering of the ops named, or else of the op that has its name.

    It is called once the op has accepted its arguments, with those that it names: a `Value` for
    each tensor, and perhaps a `Size` for a number. `result` is the Spec of the op's first result.
    It returns a value for each result, which the tracer converts to that result's dtype, or
    NotImplemented to have the op followed inside. It serves the op's in-place form too.

    What it builds must not depend on the example's sizes; a graph that does is refused.
    """

    def register(function: _LoweringT) -> _LoweringT:
        LOWERINGS.update(dict.fromkeys(ops or (function.__name__,), function))
        return function

    return register
