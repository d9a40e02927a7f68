"""The ways in which a model can learn of a tensor's sizes or values, besides ops and `shape`.

A refusal is left in the log, and raised if the run comes to its end.
"""

import operator
import sys
from collections.abc import Callable
from contextlib import suppress
from types import CodeType, FrameType
from typing import Any, Final

from typedtensor import _trees
from typedtensor._rules.errors import OpError, RankError, ShapeError
from typedtensor._tensor.observers import Call
from typedtensor._tensor.tensor import Tensor
from typedtensor.onnx._errors import ExportError, is_the_users
from typedtensor.onnx._showing import is_only_shown
from typedtensor.onnx._sizes import ACTS_ON_DATA, Decision, Size
from typedtensor.onnx._tracer import READS_VALUES, Tracer
from typedtensor.onnx._values import Varies
from typedtensor.onnx._watching import Watcher

_TELLING_LAYOUT: Final = (Tensor.stride.__code__, Tensor.is_contiguous.__code__)
_TELLING_VALUES: Final = (
    Tensor.__format__.__code__,
    Tensor.__reduce__.__code__,
    Tensor.__repr__.__code__,
)
_COPYING: Final = Tensor.__deepcopy__.__code__
_WATCHED: Final = frozenset(map(id, (*_TELLING_LAYOUT, *_TELLING_VALUES, _COPYING)))


class Leaks(Watcher):
    """Watches for strides, for text, pickles and copies of tensors, and for errors that are caught.

    It observes ops too, as only their arguments tell whether other inputs would fail alike.
    """

    def __init__(self, tracer: Tracer, *, is_dynamic: bool) -> None:
        self._tracer, self._is_dynamic = tracer, is_dynamic
        self._judged = [sys.exception()]

    def __call__(self, call: Call, carry_out: Callable[[Call], Any]) -> Any:
        if not self._tracer.is_listening:
            return carry_out(call)
        failure = self._tracer.log.failure
        try:
            return carry_out(call)
        except Exception as error:
            if not isinstance(error, ExportError):
                self._tracer.log.failure = failure  # which `entered` may have been too quick to set
                operands = [leaf for _, leaf in _trees.leaves((call.args, call.kwargs))]
                self._judge(error, any(self._may_cause(error, each) for each in operands))
            raise

    def entered(self, frame: FrameType) -> None:
        # A layer's rule and `checked` are no ops. Their errors show as they are being named.
        error = sys.exception()
        if isinstance(error, ShapeError) and error not in self._judged:
            self._judge(error, self._is_dynamic and self._tracer.is_listening)

    def left(self, frame: FrameType, result: object) -> None:
        code = frame.f_code
        if id(code) not in _WATCHED or result is None:  # code is slow to hash
            return
        tensor, memory = frame.f_locals[code.co_varnames[0]], self._tracer.memory
        if not (varies := memory.varies(tensor)):
            return
        if code is _COPYING and isinstance(result, Tensor):
            with suppress(ExportError), self._tracer.exporting("deepcopy"):  # the log keeps it
                memory.add(result, memory.read(tensor))
        elif frame.f_back and is_the_users(frame.f_back) and not is_only_shown():
            self._note(code, result, varies)

    def _note(self, code: CodeType, result: object, varies: Varies) -> None:
        log = self._tracer.log
        if code in _TELLING_VALUES:
            log.refusing(READS_VALUES)
        elif Varies.IN_SHAPE_WITH_DATA in varies:
            log.refusing(ACTS_ON_DATA)
        elif Varies.WITH_AXES in varies:
            for _, number in _trees.leaves(result):
                outcome = Size(number, operator.pos, (number,), from_data=False)
                log.decisions.append(Decision(outcome, is_the_users=True))

    def _may_cause(self, error: Exception, operand: object) -> bool:
        """Whether an operand could be such, in another run, that the op would not fail."""
        if not isinstance(operand, Tensor):
            return isinstance(operand, Size)
        varies = self._tracer.memory.varies(operand)
        if isinstance(error, ShapeError) and operand.is_floating_point():  # and so is no index
            varies &= ~Varies.WITH_DATA
        return bool(varies)

    def _judge(self, error: Exception, depends_on_inputs: bool) -> None:
        self._judged.append(error)
        is_of_sizes = isinstance(error, ShapeError) and not isinstance(error, RankError)
        is_of_types = isinstance(error, AttributeError | OpError | TypeError) and not is_of_sizes
        if depends_on_inputs and not is_of_types:
            self._tracer.log.refusing(
                f"cannot export a model that catches this line's {type(error).__name__}, as the "
                "line may succeed on other inputs and the file would not try it; use tensor ops "
                "and arithmetic on sizes"
            )
