"""Users' annotations may name what is imported only under TYPE_CHECKING."""

import sys
import types

import onnxruntime
import pytest

import typedtensor as tt
from typedtensor._annotations import signature_of

PROGRAM = """
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import typedtensor as tt
from typedtensor import Tensor, nn

if TYPE_CHECKING:
    from decimal import Decimal


def unquoted(a: Decimal, b: list[Decimal], c: tt.OnlyInStubs) -> Decimal: ...


class Double(tt.autograd.Function):
    @staticmethod
    def forward(ctx, x: Tensor, scale: Decimal | None = None) -> Tensor:
        return x * 2

    @staticmethod
    def backward(ctx, grad: Decimal):
        return grad * 2, None


class Net(nn.Module):
    scale: Decimal

    @tt.no_grad()
    def forward(self, x: Tensor, scale: Decimal | None = None) -> Tensor:
        return x * 2


@dataclass
class Record:
    x: Tensor
    price: Decimal


class Reader(nn.Module):
    def forward(self, record: Record) -> Decimal:
        return record.x * record.price


class Pair(NamedTuple):
    x: Tensor
    price: Decimal
"""


@pytest.fixture
def program(monkeypatch):
    """The program, with annotations deferred by Python itself where it can."""
    future = "" if sys.version_info >= (3, 14) else "from __future__ import annotations"
    module = types.ModuleType("program")
    monkeypatch.setitem(sys.modules, "program", module)
    exec(future + PROGRAM, vars(module))
    return module


def test_a_signature_is_read_whatever_its_annotations_hold(program):
    assert list(signature_of(program.unquoted).parameters) == ["a", "b", "c"]


def test_a_function_takes_keywords(program):
    x = tt.ones(2, requires_grad=True)
    program.Double.apply(x, scale=None).sum().backward()
    assert x.grad.tolist() == [2, 2]


def test_a_module_runs_under_a_grad_mode(program):
    assert program.Net()(tt.ones(2), scale=None).tolist() == [2, 2]


@pytest.mark.parametrize("name", ["Record", "Pair"])
def test_samples_are_collated(program, name):
    samples = [getattr(program, name)(tt.ones(2), price) for price in (3, 4)]
    (batch,) = tt.data.DataLoader(samples, batch_size=2)
    assert (batch.x.shape, batch.price.tolist()) == ((2, 2), [3, 4])


def test_a_module_is_exported(program, tmp_path):
    tt.onnx.export(program.Net(), (tt.ones(2),), tmp_path / "net.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "net.onnx")
    assert session.run(None, {"x": tt.ones(2).numpy()})[0].tolist() == [2, 2]


def test_a_module_that_takes_a_dataclass_is_exported(program, tmp_path):
    tt.onnx.export(program.Reader(), (program.Record(tt.ones(2), 3),), tmp_path / "net.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "net.onnx")
    (given,) = session.get_inputs()
    assert session.run(None, {given.name: tt.ones(2).numpy()})[0].tolist() == [3, 3]
