"""Members that a module is given from outside its class, and containers of unlike parameters."""

from typing import Any, assert_type
from typing import Literal as L

import typedtensor as tt
from typedtensor import Float32, Shape, Tensor, nn
from typedtensor.nn.utils import spectral_norm, weight_norm


class Net(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("table", tt.zeros(2))
        self.register_buffer("kept", tt.zeros(2))
        self.scale = nn.Parameter(tt.ones(2))
        self.head = nn.Linear(2, 3)
        self.pruned = nn.Linear(2, 2)
        self.pruned.register_buffer("mask", tt.ones(2, 2))
        self.normed = weight_norm(nn.Linear(2, 2))
        self.grown = nn.ParameterList([nn.Parameter(tt.randn(3, 4))])
        self.grown.append(nn.Parameter(tt.randn(5).double()))

    def penalty(self) -> Tensor:
        assert_type(self.table, Tensor)
        return (self.pruned.weight * self.pruned.mask).sum() + self.normed.weight_g.sum()


def replaced() -> None:
    net = Net()
    net.register_buffer("table", tt.zeros(7).long())
    net.register_parameter("scale", nn.Parameter(tt.ones(5).double()))
    net.add_module("head", nn.Conv1d(2, 9, 1))
    assert_type(net.table, Tensor)
    assert_type(net.scale, nn.Parameter)
    assert_type(net.head, Any)
    assert_type(net.kept, Tensor[Float32, Shape[L[2]]])
    net.penalty()
    norm = nn.BatchNorm1d(2)
    norm.register_buffer("running_mean", tt.zeros(7))
    assert_type(norm.running_mean, Tensor | Any)


def replaced_by_any_name(name: str) -> None:
    net = Net()
    alias = net
    alias.register_buffer(name, tt.zeros(7))
    assert_type(net.kept, Tensor)


def added(given: nn.Linear) -> None:
    layer = nn.Linear(2, 3)
    layer.register_buffer("mask", tt.ones(3, 2))
    layer.register_buffer("steps", tt.tensor(0))
    assert_type(layer.mask, Tensor)
    layer.steps += 1
    layer.mask = tt.zeros(3, 2)
    assert_type(layer(tt.ones(2)), Tensor[Float32, Shape[L[3]]])
    given.register_parameter("gain", nn.Parameter(tt.ones(1)))
    assert_type(given.gain, nn.Parameter)
    net = Net()
    net.normed.register_buffer("count", tt.zeros(1))
    assert_type(net.normed.count, Tensor)


def norms() -> None:
    assert_type(weight_norm(nn.Linear(2, 2)).weight_v, nn.Parameter)
    assert_type(weight_norm(nn.Linear(2, 2), "bias").bias_g, nn.Parameter)
    layer = nn.Linear(2, 2)
    spectral_norm(layer)
    assert_type(layer.weight_orig, nn.Parameter)
    assert_type(layer.weight_u, Tensor)


def containers() -> None:
    matrix, vector = nn.Parameter(tt.randn(3, 4)), nn.Parameter(tt.randn(3))
    assert_type(nn.ParameterList([matrix, vector])[0], nn.Parameter[Float32])
    assert_type(nn.ParameterList([vector, vector.double()])[0], nn.Parameter[Any, Shape[L[3]]])
    declared: nn.ParameterList[Float32] = nn.ParameterList([matrix, vector])
    declared.append(tt.ones(9))
    alike = nn.ParameterList(tt.randn(3) for _ in range(2))
    assert_type(alike[0], nn.Parameter[Float32, Shape[L[3]]])
    assert_type(Net().grown[1], nn.Parameter)
    shared = nn.ParameterList([vector])
    alias = shared
    alias.append(matrix)
    assert_type(shared[1], nn.Parameter)
    mixed = nn.ParameterDict({"a": matrix, "b": nn.Parameter(vector.double())})
    mixed.update({"c": vector, "d": vector.double()})
    assert_type(mixed["b"], nn.Parameter)
    assert_type(nn.ParameterDict([("a", matrix), ("b", vector.double())])["a"], nn.Parameter)


replaced()
replaced_by_any_name("kept")
added(nn.Linear(2, 2))
norms()
containers()
