"""Each model here is changed after it is built, and its first type would refuse its call."""

import typedtensor as tt
from typedtensor import Tensor, nn

x, images = tt.zeros(2, 4), tt.zeros(2, 3, 9, 9)


def add_head(model: nn.Sequential) -> None:
    model.append(nn.Linear(3, 5))


def prepare(*, chain: nn.Sequential) -> None:
    add_head(chain)


def unstride(module: nn.Module) -> None:
    if isinstance(module, nn.Conv2d):
        module.stride = (1, 1)


def widen(module: nn.Module, inputs: tuple[Tensor, ...], output: Tensor) -> Tensor:
    return tt.zeros(len(output), 5)


def by_helpers() -> None:
    model = nn.Sequential(nn.Linear(4, 3))
    prepare(chain=model)
    nn.Linear(5, 1)(model(x))
    nn.Sequential(model, nn.Linear(5, 1))(x)
    nn.Linear(5, 1)(model[-1](tt.zeros(3)))


def by_an_alias() -> None:
    model = nn.Sequential(nn.Linear(4, 3))
    alias = model.train()
    alias[0] = nn.Linear(4, 5)
    nn.Linear(5, 1)(model(x))


def in_a_loop() -> None:
    model = nn.Sequential(nn.Conv2d(3, 4, 3, stride=2))
    for _, layer in model.named_modules():
        if isinstance(layer, nn.Conv2d):
            layer.stride = (1, 1)
    nn.Linear(7, 1)(model(images))


def by_apply() -> None:
    model = nn.Sequential(nn.Conv2d(3, 4, 3, stride=2))
    model.apply(unstride)
    nn.Linear(7, 1)(model(images))


def through_a_part() -> None:
    conv = nn.Conv2d(3, 4, 3, stride=2)
    model = nn.Sequential(conv)
    conv.stride = (1, 1)
    nn.Linear(7, 1)(model(images))


def by_setattr(name: str) -> None:
    model = nn.Sequential(nn.Linear(4, 3))
    setattr(model, name, nn.Linear(4, 5))
    nn.Linear(5, 1)(model(x))


def by_a_new_weight() -> None:
    model = nn.Sequential(nn.Linear(4, 3, bias=False))
    model[0].weight = nn.Parameter(tt.zeros(5, 4))
    nn.Linear(5, 1)(model(x))


def by_a_new_weight_of_an_alias() -> None:
    layer = nn.Linear(4, 3, bias=False)
    alias = layer
    alias.weight = nn.Parameter(tt.zeros(5, 4))
    tt.zeros(5) @ layer.weight


class Surgeon:
    def operate(self, model: nn.Sequential) -> None:
        add_head(model)


def by_a_hook() -> None:
    layer = nn.Linear(4, 3)
    layer.register_forward_hook(widen)
    nn.Linear(5, 1)(layer(x))


class Unstrided(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Conv2d(3, 4, 3, stride=2)
        for module in self.children():
            unstride(module)

    def forward(self) -> None:
        nn.Linear(7, 1)(self.stem(images))


by_helpers()
by_an_alias()
in_a_loop()
by_apply()
through_a_part()
by_setattr("0")
by_a_new_weight()
by_a_new_weight_of_an_alias()
by_a_hook()
Unstrided()()
