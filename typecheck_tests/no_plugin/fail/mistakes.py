import typedtensor as tt
from typedtensor import Float32, Float64, Int64, Tensor, nn


class Model(nn.Module):
    def forward(self, x: Tensor[Float32]) -> Tensor[Float32]:
        return x


def needs_float64(x: Tensor[Float64]) -> None: ...


def mistakes(x: Tensor[Float32], labels: Tensor[Int64], model: Model) -> None:
    tt.arange(5, dtype=tt.int64).mean()  # error
    labels.mean(0)  # error
    tt.mean(labels, dim=0)  # error
    x.checked(int)  # error
    needs_float64(x + x)  # error
    needs_float64(labels + x)  # error
    needs_float64(labels / 2)  # error
    needs_float64(tt.add(x, x))  # error
    needs_float64(tt.mul(x, 2.0))  # error
    needs_float64(tt.exp(x))  # error
    needs_float64(x.sum())  # error
    x + "1"  # error
    x.sum(axes=0)  # error
    x.sum("0")  # error
    model(labels)  # error
    model(x, x)  # error
    model.froward(x)  # error
