"""A convolutional variational autoencoder, and its training loop."""

from typing import Generic, NamedTuple, TypeVar
from typing import Literal as L

import typedtensor as tt
import typedtensor.nn.functional as F
from typedtensor import Float32, Shape, Tensor, nn
from typedtensor.data import DataLoader, TensorDataset

B = TypeVar("B", bound=int)
N = TypeVar("N", bound=int)
Z = TypeVar("Z", bound=int)


class Posterior(NamedTuple, Generic[B, Z]):
    mean: Tensor[Float32, Shape[B, Z]]
    log_variance: Tensor[Float32, Shape[B, Z]]


class VAE(nn.Module, Generic[Z]):
    def __init__(self, latent: Z) -> None:
        super().__init__()
        self.latent = latent
        self.encoder = nn.Sequential(
            nn.Conv2d(1, 8, 4, stride=2, padding=1),
            nn.LeakyReLU(0.2),
            nn.Conv2d(8, 16, 4, stride=2, padding=1),
            nn.LeakyReLU(0.2),
            nn.Flatten(),
            nn.Linear(16 * 7 * 7, 2 * latent),
        )
        self.decoder = nn.Sequential(
            nn.Linear(latent, 16 * 7 * 7),
            nn.Unflatten(1, (16, 7, 7)),
            nn.ConvTranspose2d(16, 8, 3, stride=2, padding=1, output_padding=1),
            nn.ReLU(),
            nn.Upsample(scale_factor=2),
            nn.Conv2d(8, 1, 3, padding=1),
        )

    def encode(self, x: Tensor[Float32, Shape[B, L[1], L[28], L[28]]]) -> Posterior[B, Z]:
        mean, log_variance = self.encoder(x).chunk(2, dim=1)
        return Posterior(mean, log_variance)

    def forward(
        self, x: Tensor[Float32, Shape[B, L[1], L[28], L[28]]]
    ) -> tuple[Tensor[Float32, Shape[B, L[1], L[28], L[28]]], Posterior[B, Z]]:
        posterior = self.encode(x)
        spread = tt.exp(0.5 * posterior.log_variance)
        z = posterior.mean + tt.randn_like(spread) * spread
        return self.decoder(z), posterior

    @tt.no_grad()
    def sample(self, count: N) -> Tensor[Float32, Shape[N, L[1], L[28], L[28]]]:
        z = tt.randn(count, self.latent)
        return self.decoder(z).sigmoid()


def negative_elbo(
    model: VAE[Z], x: Tensor[Float32, Shape[B, L[1], L[28], L[28]]]
) -> Tensor[Float32, Shape[()]]:
    logits, (mean, log_variance) = model(x)
    reconstruction = F.binary_cross_entropy_with_logits(logits, x, reduction="sum")
    divergence = -0.5 * tt.sum(1 + log_variance - mean.pow(2) - log_variance.exp())
    return (reconstruction + divergence) / x.size(0)


def main() -> None:
    model = VAE(4)
    optimizer = tt.optim.Adam(model.parameters(), lr=1e-3)
    loader = DataLoader(TensorDataset(tt.rand(8, 1, 28, 28)), batch_size=4, drop_last=True)
    total = 0.0
    for (images,) in loader:
        loss = negative_elbo(model, images)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        total += loss.item()
    samples = model.eval().sample(3)
    assert samples.shape == (3, 1, 28, 28)


main()
