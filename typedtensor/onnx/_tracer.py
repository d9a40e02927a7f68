"""Following one run of a model, op by op, and giving each tensor an ONNX value."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache, partial
from typing import Any, Final

import numpy as np

from typedtensor import _trees
from typedtensor._backend import devices
from typedtensor._backend.kernels import numpy_forms_only
from typedtensor._rules.dtypes import DType
from typedtensor._tensor.base import Tensor
from typedtensor._tensor.inference import describe
from typedtensor._tensor.observers import Call
from typedtensor._tensor.registry import Op, Trait
from typedtensor._tensor.tensor import SHAPE
from typedtensor.onnx._errors import Unsupported
from typedtensor.onnx._lowerings import COMPLEX_LOWERINGS, LOWERINGS, Lowering
from typedtensor.onnx._memory import Memory
from typedtensor.onnx._showing import is_only_shown
from typedtensor.onnx._sizes import Log, Size, plain
from typedtensor.onnx._values import Value, lacking, literal, stored

READS_VALUES: Final = (
    "cannot export Python code that reads a tensor's values, as the file would keep those of this "
    "example; use tensor ops such as tt.where"
)

_signature: Final = cache(inspect.signature)


def tensors_in(tree: object) -> list[Tensor]:
    """The tensors in nested arguments or results, in order."""
    return [leaf for _, leaf in _trees.leaves(tree) if isinstance(leaf, Tensor)]


def on_host(tensor: Tensor) -> Any:
    """A tensor's elements as a numpy array, which may be its own."""
    return devices.moved(tensor._array, devices.CPU)


def _complex_dtype_in(values: dict[str, Any], result: object) -> DType | None:
    operands = [leaf for _, leaf in _trees.leaves(values) if isinstance(leaf, Value)]
    found = [each.dtype for each in operands] + [each._dtype for each in tensors_in(result)]
    return next((each for each in found if each.is_complex), None)


def _run_body(call: Call) -> Any:
    return call.op.function(*call.args, **call.kwargs)


class Tracer:
    """The observer of one run. `names` has the names of the model's arrays, by id."""

    def __init__(self, names: Mapping[int, str]) -> None:
        self.memory = Memory()
        self.log = Log()
        self._names = names
        self._paused = False
        self._depth = 0  # of composed ops that are being followed inside

    @property
    def is_listening(self) -> bool:
        """Whether the code that is running is the code to trace."""
        return not self._paused

    def __call__(self, call: Call, carry_out: Callable[[Call], Any]) -> Any:
        if not self.is_listening:
            return carry_out(call)
        with self.exporting(call.op.name):
            if call.op is SHAPE:
                (tensor,) = call.args
                return self.memory.read(tensor).shape if tensor in self.memory else carry_out(call)
            return self._follow(call, carry_out)

    @contextmanager
    def exporting(self, name: str) -> Iterator[None]:
        """Turn what is unsupported into an error about the op that the user wrote."""
        try:
            yield
        except Unsupported as problem:
            if self._depth:
                raise
            raise self.log.refusing(f"cannot export {name} {problem}") from None

    def value_of(self, tensor: Tensor) -> Value:
        """A tensor's value. One not seen before is taken to be stored, pending a second run."""
        if tensor not in self.memory:
            if self._depth:
                raise Unsupported("with these arguments")
            value = stored(tensor._array, self._names.get(id(tensor._array)))
            self.memory.add(tensor, value, borrowed=True)
        return self.memory.read(tensor)

    def _values(self, tree: Any) -> Any:
        return _trees.mapped(lambda x: self.value_of(x) if isinstance(x, Tensor) else x, tree)

    def _unobserved(self, call: Call, carry_out: Callable[[Call], Any]) -> Any:
        args, kwargs = _trees.mapped(plain, (call.args, call.kwargs))
        self._paused = True
        try:
            return carry_out(call._replace(args=args, kwargs=kwargs))
        finally:
            self._paused = False

    def _follow(self, call: Call, carry_out: Callable[[Call], Any]) -> Any:
        op, run = call.op, partial(self._unobserved, call, carry_out)
        if Trait.RANDOM in op.traits:
            raise Unsupported("as it draws random numbers; pass them in as an input")
        bound = op.signature.bind(*call.args, **call.kwargs)
        bound.apply_defaults()
        given = bound.arguments
        values = self._values(given)
        traced = [leaf for _, leaf in _trees.leaves(values) if isinstance(leaf, Value | Size)]
        if Trait.READS_VALUES in op.traits:
            if any(isinstance(x, Value) and x.varies for x in traced) and not is_only_shown():
                raise self.log.refusing(READS_VALUES)
            return run()
        if not traced and Trait.FROM_DATA in op.traits:
            made = run()
            self.memory.add(
                made, literal(np.array(on_host(made))), borrowed=Trait.BORROWS in op.traits
            )
            return made
        for written in tensors_in(op.written(given)):
            self.log.note_a_write()
            if self.memory.is_borrowed(written):
                raise Unsupported(
                    "as it writes to a tensor that outlives the call, such as a buffer"
                )
        lowering = LOWERINGS.get(op) or LOWERINGS.get(op.plain)
        is_composed_in_place = op.plain is not op and Trait.COMPOSED in op.plain.traits
        if given.get("inplace") or (is_composed_in_place and lowering is None):
            if "inplace" in given:
                given["inplace"] = False
            # `carry_out` runs this very op, which for an in-place form would write too soon.
            fresh = Call(op.plain, bound.args, bound.kwargs)
            value = self.value_of(self._follow(fresh, carry_out if op.plain is op else _run_body))
            target = run()
            self.memory.write(target, value)
            return target
        if lowering is not None:
            result = run()
            if Trait.UNSET in op.traits:
                result._array.fill(0)  # as in the file, which is to be compared with this run
            if complex_dtype := _complex_dtype_in(values, result):
                lowering = COMPLEX_LOWERINGS.get(op) or COMPLEX_LOWERINGS.get(op.plain)
                if lowering is None:
                    raise lacking(complex_dtype)
            if self._lower(
                lowering, values, given, result, in_place=Trait.WRITES_INPUT in op.traits
            ):
                return result
        elif Trait.COMPOSED not in op.traits:
            raise Unsupported("to ONNX")
        return self._descend(call, carry_out)

    def apply(self, lowering: Lowering, forward: Callable[..., Any], **given: Any) -> Any:
        """Run something that is no op, such as a layer, as if it were one with this lowering."""
        values = self._values(given)
        result = self._unobserved(
            Call(Op("", forward, None), (), given), lambda c: forward(**c.kwargs)
        )
        self._lower(lowering, values, given, result, in_place=False)
        return result

    def _lower(
        self,
        lowering: Lowering,
        values: dict[str, Any],
        given: dict[str, Any],
        result: Any,
        in_place: bool,
    ) -> bool:
        """Give an op's results their values, unless the lowering declines."""
        source, results = given.get("input"), tensors_in(result)
        specs = [describe(each) for each in results or tensors_in(source)]
        offered = values | {"result": specs[0] if specs else None}
        taken = {name: offered[name] for name in _signature(lowering).parameters if name in offered}

        def outputs(**changed: Value) -> Any:
            with np.errstate(all="ignore"):
                found = lowering(**taken | changed)
            return [found] if isinstance(found, Value) else found

        if (found := outputs()) is NotImplemented:
            return False
        if in_place:
            self.memory.write(given["input"], found[0])
            return True
        for index, (tensor, value) in enumerate(zip(results, found, strict=True)):
            if not isinstance(source, Tensor) or tensor._storage is not source._storage:
                self.memory.add(tensor, value)
            elif tensor is not source:
                step = partial(lambda i, base: outputs(input=base)[i], index)
                self.memory.add_view(tensor, value, source, step)
        return True

    def _descend(self, call: Call, carry_out: Callable[[Call], Any]) -> Any:
        """Follow the ops that an op is composed of. Fused kernels would hide them."""
        device = next((each.device.type for each in tensors_in(call.args)), "cpu")
        self._depth += 1
        try:
            with numpy_forms_only(device):
                result = carry_out(call)
            self._values(result)
        finally:
            self._depth -= 1
        return result
