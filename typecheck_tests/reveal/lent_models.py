"""A model is forgotten where it may have been changed, and nowhere else."""

import copy
from typing import Any, assert_type
from typing import Literal as L

from changed_under_another_name import Surgeon, add_head

import typedtensor as tt
from typedtensor import Float32, Shape, Tensor, nn
from typedtensor.data import DataLoader, TensorDataset

x = tt.zeros(2, 4)


def count(model: nn.Module) -> int:
    return sum(each.numel() for each in model.parameters())


def reset(module: nn.Module) -> None:
    if isinstance(module, nn.Linear):
        module.reset_parameters()


def look(module: nn.Module, inputs: tuple[Tensor, ...], output: Tensor) -> None:
    print(output)


def only_read() -> None:
    layers = [nn.Linear(4, 4)]
    layers.append(nn.Linear(4, 3))
    model = nn.Sequential(*layers)
    print(model, count(model), copy.deepcopy(model))
    model.apply(reset)
    model.register_forward_hook(look)
    for layer in model.modules():
        layer.training = False
    model[0].weight.data[0] = 0
    assert_type(model(x), Tensor[Float32, Shape[L[2], L[3]]])


def lent_to_another_file() -> None:
    model, other = nn.Sequential(nn.Linear(4, 3)), nn.Sequential(nn.Linear(4, 3))
    assert_type(model(x), Tensor[Float32, Shape[L[2], L[3]]])
    add_head(model)
    assert_type(model(x), Tensor[Float32, Shape[L[2], L[5]]])
    assert_type(other(x), Tensor[Float32, Shape[L[2], L[3]]])


def lent_to_a_method(surgeon: Surgeon) -> None:
    model = nn.Sequential(nn.Linear(4, 3))
    surgeon.operate(model)
    assert_type(model(x), Tensor[Any, Any])


def a_changed_loader() -> None:
    loader = DataLoader(TensorDataset(x), batch_size=2, drop_last=True)
    loader.batch_size = 1
    assert_type(next(iter(loader)), Any)
