"""What stands around a model as it trains: the trainer, other ranks, image files and logs."""

from __future__ import annotations

from typing import TYPE_CHECKING, Final

from typedtensor._analysis.facts import modes
from typedtensor._analysis.inference import values
from typedtensor._analysis.inference.values import ANYTHING, Value
from typedtensor._analysis.library import data, tensors
from typedtensor._analysis.registry import models, under
from typedtensor._analysis.state import forgetting, joins
from typedtensor._analysis.state.objects import Arguments, Array, Counter, Instance, Tensor, Test
from typedtensor._rules import dtypes
from typedtensor._rules.sizes.dims import Unknown

if TYPE_CHECKING:
    from typedtensor._analysis.python.interpreter import Interpreter

_TRAINER: Final = "tt.train.Trainer"
_REPLICA: Final = "tt.distributed.Replica"
_LOGGER: Final = "logging.Logger"


@models(_TRAINER)
def _trainer(
    vm: Interpreter,
    model: Value,
    optimizer: Value,
    step: Value,
    callbacks: Value = (),
    **options: Value,
) -> Value:
    hooks = vm.items(callbacks)
    if any(forgetting.reachable(hooks)):  # the user's own, which may change the model at any time
        return vm.forget(model, step, hooks, *options.values())
    if (device := options.get("device")) is not None:
        vm.call(vm.attribute(model, "to"), device)
    vm.forget(options.get("count"), options.get("parts"))
    return vm.instance_of(_TRAINER, {"model": model, "_step": step}, is_open=True)


@models(f"{_TRAINER}.fit")
def _fit(
    vm: Interpreter, trainer: Instance, loader: Value, validation: Value = None, **_: Value
) -> Value:
    _take_steps(vm, trainer, loader, is_training=True)
    if validation is not None:
        _evaluate(vm, trainer, validation)
    return vm.heap.list(values.any_number_of(ANYTHING))


@models(f"{_TRAINER}.evaluate")
def _evaluate(vm: Interpreter, trainer: Instance, loader: Value) -> Value:
    _take_steps(vm, trainer, loader, is_training=False)
    return vm.forget()


def _take_steps(vm: Interpreter, trainer: Instance, loader: Value, *, is_training: bool) -> None:
    model, step = vm.attribute(trainer, "model"), vm.attribute(trainer, "_step")
    anchor = next(iter(vm.items(vm.call(vm.attribute(model, "parameters")))), ANYTHING)
    device = vm.attribute(anchor, "device") if type(anchor) is Tensor else ANYTHING

    def take(batch: Value) -> tuple[Value, ...]:
        with modes.recording(vm, is_training and vm.modes.is_recording):
            _require_a_loss(vm, vm.call(step, model, tensors.to_device(vm, batch, device)))
        return ()

    vm.call(vm.attribute(model, "train"), is_training)
    # A run that is taken up again may have no steps left, and a new one has many epochs.
    batches = vm.items(loader)
    vm.mapped(vm.guess(batches, ()), take)
    vm.mapped(tuple(values.Run(joins.any_item([e]), Unknown()) for e in batches), take)
    vm.call(vm.attribute(model, "train"), Test())


def _require_a_loss(vm: Interpreter, result: Value) -> None:
    loss = result[0] if type(result) is tuple and len(result) == 2 else result
    if type(loss) is Tensor and any(map(values.is_size, loss.spec.shape)):
        shape = values.show(loss.spec.shape)
        vm.fail("shape", f"the loss must be a scalar, got shape {shape}; take its mean")


@models(_REPLICA)
def _replica(vm: Interpreter, *_: Value) -> Value:
    return vm.instance_of(_REPLICA, is_open=True)


@models("tt.distributed.get_rank")
def _rank(vm: Interpreter) -> Value:
    return Counter()


@models("logging.getLogger")
def _logger(vm: Interpreter, name: Value = None) -> Value:
    return vm.instance_of(_LOGGER, is_open=True)


@models(
    *under(_REPLICA, "start watch"),
    *under(_LOGGER, "debug info warning error exception critical log"),
    takes_any=True,
)
def _only_looking(vm: Interpreter, arguments: Arguments) -> None:
    return None


@models("tt.vision.read_image")
def _image(vm: Interpreter, path: Value) -> Value:
    vm.surprises += 1
    return data.on_the_host(vm, values.tensor(dtypes.uint8, (3, Unknown(), Unknown())))


@models("tt.vision.read_idx")
def _records(vm: Interpreter, path: Value, shape: Value) -> Value:
    vm.surprises += 1
    return Array(values.tensor(dtypes.uint8, (Unknown(), *vm.items(shape))))
