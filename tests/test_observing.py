"""Observers see all that is computed in their own thread, and nothing else knows of them."""

import inspect
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

import typedtensor as tt
from tests.support.reference import run_ours, tensors_in
from tests.support.rows import tables
from typedtensor import nn
from typedtensor._backend import kernels
from typedtensor._rules.spec import Spec, shapes_differ
from typedtensor._tensor import base, placement
from typedtensor._tensor.inference import describe
from typedtensor._tensor.observers import observing
from typedtensor._tensor.registry import FUNCTION, METHOD

ROWS = [
    pytest.param(row, id=f"{name}: {row}")
    for name, rows in tables().items()
    for row in rows
    if row.error is None
]


class Witness:
    """Notes each op, holds it to its rule, and knows whether one is under way."""

    def __init__(self):
        self.names, self.depth = [], 0

    def __call__(self, call, carry_out):
        self.names.append(call.op.name)
        self.depth += 1
        try:
            result = carry_out(call)
        finally:
            self.depth -= 1
        is_public = call.op.traits & (FUNCTION | METHOD) or hasattr(nn.functional, call.op.name)
        if call.op.rule is not None and not is_public:  # the table holds the others to theirs
            for tensor, spec in zip(tensors_in(result), specs_in(foretold(call)), strict=True):
                assert tensor.dtype is spec.dtype
                assert not shapes_differ(describe(tensor).shape, spec.shape)
        return result


def foretold(call):
    given = call.op.signature.bind(*call.args, **call.kwargs).arguments
    given["input"] = given.get("input", call.args[0])
    wanted = inspect.signature(call.op.rule).parameters
    return call.op.rule(**{name: describe(given[name]) for name in wanted if name in given})


def specs_in(answer):
    if isinstance(answer, Spec):
        return [answer]
    return [each for each in answer if isinstance(each, Spec)]


@contextmanager
def all_within_ops(monkeypatch):
    """Fail if a tensor is made while no op is under way."""
    witness = Witness()

    def new(cls):
        assert witness.depth, "a tensor was made outside any op"
        return object.__new__(cls)

    with monkeypatch.context() as patched, observing(witness):
        patched.setattr(base, "_new", new)
        yield witness


@pytest.mark.parametrize("row", ROWS)
def test_a_backward_pass_is_made_of_ops(row, monkeypatch):
    with observing(Witness()):
        result, _ = run_ours(row)
    for each in tensors_in(result):
        if each.requires_grad:
            seed = tt.ones_like(each)
            with all_within_ops(monkeypatch):
                each.backward(seed, retain_graph=True)


@pytest.mark.parametrize(
    "make_optimizer",
    [
        lambda parameters: tt.optim.SGD(parameters, 0.1, momentum=0.9),
        tt.optim.AdamW,
        tt.optim.Adagrad,
        lambda parameters: tt.optim.Lookahead(tt.optim.RMSprop(parameters), k=1),
    ],
)
def test_nothing_changes_but_through_an_op(make_optimizer, monkeypatch):
    body = nn.Sequential(nn.Conv2d(1, 2, 3), nn.BatchNorm2d(2), nn.ReLU(), nn.Flatten(2))
    model = nn.ModuleList([body, nn.LSTM(4, 3), nn.GRUCell(3, 2)])
    optimizer, average = make_optimizer(list(model.parameters())), tt.optim.Ema(model)
    images, written = tt.randn(2, 1, 4, 4), set()

    def note_writes(call, carry_out):
        arguments = call.op.signature.bind(*call.args, **call.kwargs)
        arguments.apply_defaults()
        written.update(map(id, tensors_in(call.op.written(arguments.arguments))))
        return carry_out(call)

    with all_within_ops(monkeypatch) as witness, observing(note_writes):
        loss = model[2](model[1](body(images))[0][-1]).sum()
        (loss + loss).backward()
        optimizer.step()
        average.update()
    assert written >= {id(each) for each in (*model.parameters(), *model.buffers())}
    steps = {"add", "blend_", "lstm_sequence", "gru_step", "convolve_to_weight", "update_"}
    assert {*witness.names} >= steps | {"average_in_"}


def in_another_thread(function):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function).result()


def test_an_observer_sees_only_its_own_thread():
    x = tt.ones(2)
    with observing(witness := Witness()):
        in_another_thread(lambda: (x + x).exp().shape)
        x * x
    assert witness.names == ["mul"]


def test_anomalies_are_sought_only_in_the_thread_that_asked():
    def gradient_of_a_nan():
        x = tt.tensor(-1.0, requires_grad=True)
        x.sqrt().backward()
        return x.grad

    with tt.autograd.detect_anomaly():
        assert in_another_thread(gradient_of_a_nan).isnan()
        with pytest.raises(RuntimeError, match="NaN"):
            gradient_of_a_nan()


def test_blocks_may_end_in_either_order():
    first, second = tt.autograd.detect_anomaly(), tt.autograd.detect_anomaly()
    first.__enter__(), second.__enter__()
    first.__exit__(None, None, None), second.__exit__(None, None, None)
    x = tt.tensor(-1.0, requires_grad=True)
    x.sqrt().backward()
    assert x.grad.isnan()


def test_kernels_are_set_aside_for_one_thread(monkeypatch):
    array = tt.ones(1)._array
    monkeypatch.setitem(kernels.FAST_FORMS["cpu"], "probe", threading.get_ident)
    with kernels.numpy_forms_only():
        assert kernels.fast_form("probe", array) is None
        assert in_another_thread(lambda: kernels.fast_form("probe", array)) is threading.get_ident


def test_a_gpu_costs_ops_on_the_cpu_nothing(stand_in, monkeypatch):
    (tt.ones(2, device="cuda") * 2).sum().item()
    monkeypatch.setattr(placement, "placed", None)
    x = tt.ones(2, requires_grad=True)
    (x + x).exp().sum().backward()
    assert x.grad.tolist() == pytest.approx([14.778112] * 2)


def test_a_call_is_carried_out_once_however_it_is_spelt():
    x = tt.ones(2, 3)
    with observing(witness := Witness()):
        assert x.sum(axis=0, keepdims=True).tolist() == [[2, 2, 2]]
        with pytest.raises(TypeError, match="bogus"):
            x.sum(axis=0, bogus=True)
    assert witness.names == ["sum", "tolist", "sum"]
