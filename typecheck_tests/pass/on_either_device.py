"""A script that is right with a GPU and without."""

import typedtensor as tt
import typedtensor.nn.functional as F
from typedtensor import Float32, Tensor, nn

use_gpu = tt.cuda.is_available()
device = tt.device("cuda" if use_gpu else "cpu")


class Net(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layer = nn.Linear(3, 2)
        self.scale = nn.Buffer(tt.ones(3))
        self.temperature = tt.tensor(2.0)
        with tt.no_grad():
            self.layer.weight.mul_(0.5)

    def forward(self, x: Tensor[Float32]) -> Tensor[Float32]:
        shifted = x * self.scale + tt.ones(3, device=x.device)
        return self.layer(shifted) / self.temperature


@tt.no_grad()
def predict(model: Net, x: Tensor[Float32]) -> Tensor[Float32]:
    return model(x[tt.arange(2)]).softmax(1)


model, x = Net(), tt.randn(4, 3)
if use_gpu:
    model.cuda()
if use_gpu:
    x = x.cuda()
loss = F.cross_entropy(model(x), tt.randint(2, (4,)).to(device))
loss.backward()
loss.detach().cpu().numpy()
predict(model, x).cpu().numpy()
