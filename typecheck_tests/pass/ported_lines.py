"""Lines of PyTorch programs, which checkers must accept as they stand."""

import typedtensor as tt
from typedtensor import Tensor, distributions, nn
from typedtensor.optim.optimizer import Optimizer, ParamsT, required


class Squashed(distributions.TransformedDistribution):
    def __init__(self, loc: Tensor) -> None:
        super().__init__(distributions.Normal(loc, 1.0), distributions.TanhTransform())

    def likeliest(self) -> Tensor:
        return tt.tanh(self.base_dist.loc)


class Plain(Optimizer):
    def __init__(self, params: ParamsT, lr: float = required) -> None:
        super().__init__(params, {"lr": lr})


class Doubled(tt.autograd.Function):
    @staticmethod
    def forward(x: Tensor, times: int) -> Tensor:
        return x * times

    @staticmethod
    def setup_context(ctx: tt.autograd.FunctionCtx, inputs: object, output: Tensor) -> None:
        pass


Doubled.apply(tt.ones(1), 2).sum()
Squashed(tt.zeros(2)).likeliest()
weights = nn.ParameterList([tt.zeros(2)])
weights += [tt.ones(2)]
Plain(weights, 0.1)
tt.optim.Adam(weights, lr=tt.tensor(0.1), capturable=True)
for layer in nn.Sequential(nn.GRU(2, 3)).modules():
    if isinstance(layer, nn.RNNBase):
        nn.init.orthogonal_(layer.all_weights[0][1])
