"""Members that are registered by name are typed attributes."""

from typing import Generic, TypeVar, assert_type
from typing import Literal as L

import typedtensor as tt
from typedtensor import Float32, Int64, Shape, Tensor, nn
from typedtensor.nn.utils import parametrizations, weight_norm

E = TypeVar("E", bound=int)


class Block(nn.Module, Generic[E]):
    declared: Tensor[Float32]

    def __init__(self, width: E, bias: bool) -> None:
        super().__init__()
        self.register_buffer("mean", tt.zeros(width))
        self.register_buffer(name="steps", persistent=False, tensor=tt.tensor(0))
        self.register_buffer("cache", None)
        self.register_buffer("declared", tt.zeros(3))
        self.register_parameter("scale", nn.Parameter(tt.ones(width)))
        self.add_module("head", nn.Linear(width, 3))
        if bias:
            self.bias = nn.Parameter(tt.zeros(width))
        else:
            self.register_parameter("bias", None)
        if not bias:
            self.register_buffer("table", None)
        else:
            self.register_buffer("table", tt.ones(5))
        for index in range(2):
            self.register_buffer(f"mask_{index}", tt.ones(1))

    def forward(self, x: Tensor[Float32, Shape[L[2], E]]) -> Tensor[Float32, Shape[L[2], E]]:
        if self.cache is None:
            self.cache = x.detach()
        self.steps += 1
        return x - self.mean if self.bias is None else x + self.bias


block = Block(4, bias=False)
assert_type(block.mean, Tensor[Float32, Shape[L[4]]])
assert_type(block.steps, Tensor[Int64, Shape[()]])
assert_type(block.cache, Tensor | None)
assert_type(block.declared, Tensor[Float32])
assert_type(block.scale, nn.Parameter[Float32, Shape[L[4]]])
assert_type(block.bias, nn.Parameter[Float32, Shape[L[4]]] | None)
assert_type(block.table, Tensor[Float32, Shape[L[5]]] | None)
assert_type(block.head(block(tt.ones(2, 4))), Tensor[Float32, Shape[L[2], L[3]]])


class Rotary(nn.Module):
    def __init__(self) -> None:
        self.register_buffer("angles", tt.zeros(4))

    def grow(self) -> None:
        self.register_buffer("angles", tt.zeros(8))


assert_type(Rotary().angles, Tensor[Float32])


def local() -> None:
    class Local(nn.Linear):
        def __init__(this) -> None:  # noqa: N805
            super().__init__(1, 1)
            this.register_buffer("mask", tt.ones(1))

    assert_type(Local().mask, Tensor[Float32, Shape[L[1]]])


x = tt.ones(2, 4)
assert_type(weight_norm(nn.Linear(4, 3))(x), Tensor[Float32, Shape[L[2], L[3]]])
normed = nn.Sequential(parametrizations.spectral_norm(nn.Linear(4, 3)), nn.ReLU())
assert_type(normed.float().to("cpu", tt.float32)(x), Tensor[Float32, Shape[L[2], L[3]]])

changed = nn.Sequential(nn.Linear(4, 3))
changed.set_submodule("0", nn.Linear(4, 5))
assert_type(changed(x), Tensor[Float32, Shape[L[2], L[5]]])

weights = nn.ParameterDict({"a": tt.ones(4), "b": tt.zeros(4)})
assert_type(weights["a"], nn.Parameter)
for layer in nn.ModuleList([nn.Linear(4, 3), None]):
    if layer is not None:
        assert_type(layer(x), Tensor[Float32, Shape[L[2], L[3]]])
