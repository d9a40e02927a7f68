"""Train a DCGAN on a folder of images, and write grids of what it draws."""

import argparse
import sys
from pathlib import Path
from typing import Generic, TypeAlias, TypeVar
from typing import Literal as L

from tqdm import tqdm

import typedtensor as tt
import typedtensor.nn.functional as F
from typedtensor import Float32, Shape, Tensor, nn, vision
from typedtensor.data import DataLoader
from typedtensor.vision import transforms

B = TypeVar("B", bound=int)
Width = TypeVar("Width", bound=int)

Noise: TypeAlias = Tensor[Float32, Shape[B, L[100], L[1], L[1]]]
Images: TypeAlias = Tensor[Float32, Shape[B, L[3], L[64], L[64]]]
Logits: TypeAlias = Tensor[Float32, Shape[B]]


def initialize(model: nn.Module) -> None:
    for layer in model.modules():
        if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d):
            nn.init.normal_(layer.weight, 0.0, 0.02)
        elif isinstance(layer, nn.BatchNorm2d) and layer.weight is not None:
            nn.init.normal_(layer.weight, 1.0, 0.02)


class Generator(nn.Module, Generic[Width]):
    """From noise to an image, with values from -1 to 1."""

    def __init__(self, width: Width) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.ConvTranspose2d(100, 8 * width, 4, bias=False),
            nn.BatchNorm2d(8 * width),
            nn.ReLU(),
            nn.ConvTranspose2d(8 * width, 4 * width, 4, stride=2, padding=1, bias=False),
            nn.BatchNorm2d(4 * width),
            nn.ReLU(),
            nn.ConvTranspose2d(4 * width, 2 * width, 4, stride=2, padding=1, bias=False),
            nn.BatchNorm2d(2 * width),
            nn.ReLU(),
            nn.ConvTranspose2d(2 * width, width, 4, stride=2, padding=1, bias=False),
            nn.BatchNorm2d(width),
            nn.ReLU(),
            nn.ConvTranspose2d(width, 3, 4, stride=2, padding=1, bias=False),
            nn.Tanh(),
        )
        initialize(self)

    def forward(self, noise: Noise[B]) -> Images[B]:
        return self.layers(noise)


class Discriminator(nn.Module, Generic[Width]):
    """From an image to the logit that it is real."""

    def __init__(self, width: Width) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Conv2d(3, width, 4, stride=2, padding=1, bias=False),
            nn.LeakyReLU(0.2),
            nn.Conv2d(width, 2 * width, 4, stride=2, padding=1, bias=False),
            nn.BatchNorm2d(2 * width),
            nn.LeakyReLU(0.2),
            nn.Conv2d(2 * width, 4 * width, 4, stride=2, padding=1, bias=False),
            nn.BatchNorm2d(4 * width),
            nn.LeakyReLU(0.2),
            nn.Conv2d(4 * width, 8 * width, 4, stride=2, padding=1, bias=False),
            nn.BatchNorm2d(8 * width),
            nn.LeakyReLU(0.2),
            nn.Conv2d(8 * width, 1, 4, bias=False),
        )
        initialize(self)

    def forward(self, images: Images[B]) -> Logits[B]:
        return self.layers(images).flatten()


def loss_for(logits: Logits[B], real: bool) -> Tensor[Float32, Shape[()]]:
    return F.binary_cross_entropy_with_logits(logits, tt.full_like(logits, float(real)))


class Gan(Generic[Width]):
    def __init__(self, width: Width, device: tt.device) -> None:
        self.generator = Generator(width).to(device)
        self.discriminator = Discriminator(width).to(device)
        self.drawing = tt.optim.Adam(self.generator.parameters(), lr=2e-4, betas=(0.5, 0.999))
        self.judging = tt.optim.Adam(self.discriminator.parameters(), lr=2e-4, betas=(0.5, 0.999))

    def step(self, real: Images[B]) -> tuple[float, float]:
        """Train the discriminator and then the generator, and return their losses."""
        fake = self.generator(tt.randn(real.shape[0], 100, 1, 1, device=real.device))
        on_real, on_fake = self.discriminator(real), self.discriminator(fake.detach())
        judging_loss = loss_for(on_real, real=True) + loss_for(on_fake, real=False)
        self.judging.zero_grad()
        judging_loss.backward()
        self.judging.step()

        # The generator's loss needs no gradients for the discriminator's weights.
        self.discriminator.requires_grad_(False)
        drawing_loss = loss_for(self.discriminator(fake), real=True)
        self.drawing.zero_grad()
        drawing_loss.backward()
        self.drawing.step()
        self.discriminator.requires_grad_(True)
        return judging_loss.item(), drawing_loss.item()

    def write_grid(self, noise: Noise[B], path: Path) -> None:
        self.generator.eval()
        with tt.no_grad():
            vision.write_image(vision.make_grid(self.generator(noise) / 2 + 0.5), path)
        self.generator.train()


def train(args: argparse.Namespace) -> None:
    weights = args.output_dir / "generator.safetensors"
    if weights.exists():
        raise ValueError(f"{weights} is an earlier run's: pass another --output-dir")
    if args.output_dir.resolve().is_relative_to(args.dataset_dir.resolve()):
        raise ValueError("--output-dir must be outside --dataset-dir, or it would be learned")
    tt.manual_seed(args.seed)
    device = tt.device(args.device)
    gan = Gan(args.width, device)
    fixed_noise = tt.randn(64, 100, 1, 1).to(device).immutable()
    prepare = transforms.Compose(
        transforms.Resize(64),
        transforms.CenterCrop(64),
        transforms.ToFloat(),
        transforms.Normalize([0.5], [0.5]),
    )
    images = vision.datasets.UnlabeledImages(args.dataset_dir, prepare, progress=True)
    loader = DataLoader(images, args.batch_size, shuffle=True, num_workers=args.workers)
    args.output_dir.mkdir(parents=True, exist_ok=True)
    print(f"training on {len(images):,} images")

    for epoch in range(1, args.epochs + 1):
        with tqdm(loader, f"epoch {epoch}/{args.epochs}", unit="step") as progress:
            for real in progress:
                losses = gan.step(real.to(device))
                progress.set_postfix_str("D {:.3f}, G {:.3f}".format(*losses), refresh=False)
        grid = args.output_dir / f"epoch-{epoch:03}.png"
        gan.write_grid(fixed_noise, grid)
        tt.save(gan.generator.state_dict(), weights)
        print(f"saved {grid}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--dataset-dir", type=Path, required=True, help="a folder of images, at any depth")
    add("--output-dir", type=Path, default="dcgan", help="for grids and weights (default: dcgan)")
    add("--width", type=int, default=64, help="channels next to the image (default: 64)")
    add("--batch-size", type=int, default=64, help="images in a step (default: 64)")
    add("--epochs", type=int, default=5, help="passes over the images (default: 5)")
    add("--workers", type=int, default=0, help="processes that load images (default: 0)")
    add("--seed", type=int, default=0, help="for weights, noise and order (default: 0)")
    add("--device", default="cpu", help="cpu or cuda (default: cpu)")
    args = parser.parse_args()
    if min(args.width, args.batch_size, args.epochs) < 1:
        parser.error("--width, --batch-size and --epochs must be at least 1")
    try:
        train(args)
    except (OSError, ValueError, tt.DeviceError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(f"interrupted; what whole epochs made is in {args.output_dir}")


if __name__ == "__main__":
    main()
