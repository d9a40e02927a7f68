"""What a script does, told to those who watch it."""

import sys
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary, ref

from typedtensor._backend import dry
from typedtensor._backend.dry import Site
from typedtensor._dry_run.context import REQUIRES_GRAD, tensors_in
from typedtensor._dry_run.tensor_map import TensorMap
from typedtensor._graph import engine
from typedtensor._graph.modes import mode
from typedtensor._graph.nodes import Node
from typedtensor._tensor.base import Tensor
from typedtensor._tensor.observers import Call, observing
from typedtensor._tensor.tensor import SHAPE
from typedtensor.nn import Module
from typedtensor.nn.modules.module import (
    register_module_forward_hook,
    register_module_forward_pre_hook,
)
from typedtensor.optim import Optimizer
from typedtensor.optim._hooks import (
    register_optimizer_step_post_hook,
    register_optimizer_step_pre_hook,
)


@dataclass
class Done:
    """An op that has been carried out."""

    call: Call
    result: Any

    @property
    def name(self) -> str:
        """The op's name."""
        return self.call.op.name

    @cached_property
    def inputs(self) -> list[Tensor]:
        """The tensors that it was given."""
        return list(tensors_in((self.call.args, self.call.kwargs)))

    @cached_property
    def results(self) -> list[Tensor]:
        """The tensors that it gave, or the one that it wrote into."""
        return self.inputs[:1] if self.name == "set_item" else list(tensors_in(self.result))

    @property
    def is_loss(self) -> bool:
        """Whether it is one of the library's loss functions."""
        return self.name.endswith("_loss") or "cross_entropy" in self.name or self.name == "kl_div"

    def argument(self, name: str) -> Any:
        """The argument for a parameter, its default, or None if the op has no such parameter."""
        bound = self.call.op.signature.bind(*self.call.args, **self.call.kwargs)
        bound.apply_defaults()
        return bound.arguments.get(name)


@dataclass(eq=False)
class Pass:
    """A call of a module from outside any other."""

    stack: tuple[Site, ...]  # the lines that led to it, from the innermost
    is_recorded: bool
    is_trained: bool = False  # a backward pass has started from something computed from it


class Watcher:
    """Is told of a script's doings. Nothing that happens within a backward pass is told."""

    def computed(self, done: Done) -> None:
        """An op that is not part of another has run."""

    def computed_within(self, done: Done) -> None:
        """An op has run as part of another."""

    def entering(self, module: Module) -> None:
        """A module is about to run. It is already the last of `Events.modules`."""

    def leaving(self, module: Module, inputs: Sequence[Tensor], output: Any) -> None:
        """A module has run. It is still the last of `Events.modules`."""

    def loaded(self, batch: Any, count: int | None, is_stacked: bool) -> None:
        """A loader has given a batch, perhaps of a known `count` of samples stacked along dim 0."""

    def starting_backward(self) -> None:
        """A backward pass is about to begin."""

    def pulled_back(self, node: Node) -> None:
        """The gradients of an op have been computed."""

    def accumulated(self, leaves: Sequence[Tensor]) -> None:
        """A backward pass has added to the gradients of some tensors."""

    def adopted(self, optimizer: Optimizer) -> None:
        """An optimizer has been given parameters."""

    def stepping(self, optimizer: Optimizer) -> None:
        """An optimizer is about to take a step."""

    def stepped(self, optimizer: Optimizer) -> None:
        """An optimizer has taken a step."""


@contextmanager
def replaced(owner: type, name: str, wrapper: Callable[..., Any]) -> Iterator[None]:
    """For a while, a method calls `wrapper` with the old one and its own arguments."""
    old = getattr(owner, name)
    setattr(owner, name, lambda *args, **kwargs: wrapper(old, *args, **kwargs))
    try:
        yield
    finally:
        setattr(owner, name, old)


class Events:
    """Turns the library's hooks into calls of watchers, and follows where each value came from."""

    def __init__(self, run: dry.Run) -> None:
        self.run = run
        self.watchers: list[Watcher] = []
        self.modules: list[Module] = []  # those that are running, from the outermost
        self.current_pass: Pass | None = None
        self._origins = TensorMap[frozenset[Pass]]()
        self._leaves = WeakKeyDictionary[Node, ref[Tensor]]()
        self._depth = self._steps_under_way = 0

    @contextmanager
    def listening(self) -> Iterator[None]:
        """Tell the watchers what this thread does for a while."""
        with ExitStack() as stack:
            enter = stack.enter_context
            enter(observing(self._observe))
            enter(engine.auditing(lambda node, _: self.tell("pulled_back", node)))
            enter(register_module_forward_pre_hook(self._enter))
            enter(register_module_forward_hook(self._leave, with_kwargs=True, always_call=True))
            enter(register_optimizer_step_pre_hook(self._before_step))
            enter(register_optimizer_step_post_hook(self._after_step))
            enter(replaced(Optimizer, "add_param_group", self._add_group))
            engine.finishers.append(self._after_backward)
            stack.callback(engine.finishers.remove, self._after_backward)
            yield

    @property
    def is_this_thread(self) -> bool:
        """Whether this is the thread that is watched. Most hooks are called in every thread."""
        return dry.thread.run is self.run

    def tell(self, event: str, *details: object) -> None:
        """Call a method of each watcher."""
        if self.is_this_thread:
            for watcher in self.watchers:
                getattr(watcher, event)(*details)

    def origins_of(self, tensors: Sequence[Tensor]) -> frozenset[Pass]:
        """The passes from whose outputs some tensors were computed."""
        return frozenset[Pass]().union(*filter(None, map(self._origins.get, tensors)))

    def _observe(self, call: Call, carry_out: Callable[[Call], Any]) -> Any:
        if call.op is SHAPE or (engine.is_walking() and call.op is not REQUIRES_GRAD):
            return carry_out(call)
        self._depth += 1
        try:
            done = Done(call, carry_out(call))
        finally:
            self._depth -= 1
        if call.op is REQUIRES_GRAD:
            if (node := done.result._node) is not None:
                self._leaves[node] = ref(done.result)
        elif done.name == "first_gradient":
            for origin in self.origins_of(done.inputs):
                origin.is_trained = True
            self.tell("starting_backward")
        elif self._depth:
            self.tell("computed_within", done)
        else:
            if origins := self.origins_of(done.inputs):
                for result in done.results:
                    self._origins[result] = origins
            self.tell("computed", done)
        return done.result

    def _enter(self, module: Module, _: object) -> None:
        if self.is_this_thread and not engine.is_walking():
            if not self.modules:
                self.current_pass = Pass(_stack(), mode.recording)
            self.modules.append(module)
            self.tell("entering", module)

    def _leave(self, module: Module, args: object, kwargs: object, output: object) -> None:
        if not self.is_this_thread or engine.is_walking():
            return
        self.tell("leaving", module, list(tensors_in((args, kwargs))), output)
        self.modules.pop()
        if not self.modules and self.current_pass is not None:
            for each in tensors_in(output):
                self._origins[each] = self.origins_of([each]) | {self.current_pass}
            self.current_pass = None

    def _after_backward(self, nodes: Collection[Node]) -> None:
        leaves = (self._leaves[each]() for each in nodes if each in self._leaves)
        self.tell("accumulated", [each for each in leaves if each is not None])

    def _add_group(
        self, add: Callable[..., None], optimizer: Optimizer, *args: Any, **kw: Any
    ) -> None:
        add(optimizer, *args, **kw)
        self.tell("adopted", optimizer)

    def _before_step(self, optimizer: Optimizer, *_: object) -> None:
        self._steps_under_way += self.is_this_thread
        if self._steps_under_way == 1:  # one optimizer may wrap another
            self.tell("stepping", optimizer)

    def _after_step(self, optimizer: Optimizer, *_: object) -> None:
        self._steps_under_way -= self.is_this_thread
        if not self._steps_under_way:
            self.tell("stepped", optimizer)


def _stack() -> tuple[Site, ...]:
    sites, frame = [], sys._getframe().f_back
    while frame is not None:
        if not dry.is_installed(frame.f_code.co_filename):
            sites.append(Site(frame.f_code.co_filename, frame.f_lineno))
        frame = frame.f_back
    return (*sites, dry.caller())
