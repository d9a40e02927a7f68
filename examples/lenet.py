"""Train LeNet on Fashion-MNIST, with every dtype and shape checked by mypy."""

import argparse
import sys
from pathlib import Path
from typing import Literal as L
from typing import TypeAlias, TypeVar

from tqdm import tqdm

import typedtensor as tt
import typedtensor.nn.functional as F
from typedtensor import Float32, Shape, Tensor, UInt8, nn
from typedtensor.data import DataLoader, TensorDataset
from typedtensor.vision.datasets import FashionMNIST

SAMPLE = Path(__file__).parent / "data" / "fashion-mnist"

B = TypeVar("B", bound=int)

Pixels: TypeAlias = Tensor[UInt8, Shape[B, L[28], L[28]]]
Images: TypeAlias = Tensor[Float32, Shape[B, L[1], L[28], L[28]]]


class LeNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(1, 6, 5)
        self.conv2 = nn.Conv2d(6, 16, 5)
        self.head = nn.Sequential(nn.Linear(16 * 4 * 4, 120), nn.ReLU(), nn.Linear(120, 10))

    def forward(self, x: Images[B]) -> Tensor[Float32, Shape[B, L[10]]]:
        x = F.max_pool2d(F.relu(self.conv1(x)), 2)
        x = F.max_pool2d(F.relu(self.conv2(x)), 2)
        return self.head(x.flatten(1))


def normalized(pixels: Pixels[B]) -> Images[B]:
    """Scale bytes to between -1 and 1, and add the dim for channels."""
    return (pixels / 127.5 - 1).unsqueeze(1)


def train(model: LeNet, data: FashionMNIST, epochs: int, device: tt.device) -> None:
    loader = DataLoader(TensorDataset(data.images, data.labels), batch_size=64, shuffle=True)
    optimizer = tt.optim.Adam(model.parameters(), lr=1e-3)
    model.train()
    with tqdm(total=epochs * len(loader), unit="step") as progress:
        for epoch in range(1, epochs + 1):
            progress.set_description(f"epoch {epoch}/{epochs}", refresh=False)
            for pixels, labels in loader:
                loss = F.cross_entropy(model(normalized(pixels.to(device))), labels.to(device))
                optimizer.zero_grad()
                loss.backward()
                optimizer.step()
                progress.set_postfix_str(f"loss {loss.item():.3f}", refresh=False)
                progress.update()


def accuracy(model: LeNet, data: FashionMNIST, device: tt.device) -> float:
    model.eval()
    correct = 0
    with tt.no_grad():
        for pixels, labels in DataLoader(TensorDataset(data.images, data.labels), batch_size=500):
            predicted = model(normalized(pixels.to(device))).argmax(dim=1)
            correct += (predicted == labels.to(device)).sum().item()
    return correct / len(data)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--data",
        type=Path,
        default=SAMPLE,
        metavar="DIR",
        help="a folder with the four IDX files of Fashion-MNIST or MNIST, gzipped or plain "
        "(default: a sample of 6,000 images)",
    )
    parser.add_argument("--epochs", type=int, default=10, help="passes over the data (default: 10)")
    parser.add_argument("--seed", type=int, default=0, help="for weights and order (default: 0)")
    parser.add_argument("--device", default="cpu", help="cpu or cuda (default: cpu)")
    args = parser.parse_args()
    if args.epochs < 1:
        parser.error("--epochs must be at least 1")

    try:
        tt.manual_seed(args.seed)
        device = tt.device(args.device)
        model = LeNet().to(device)
        training, test = FashionMNIST(args.data), FashionMNIST(args.data, train=False)
    except (OSError, ValueError, tt.DeviceError) as error:
        sys.exit(f"error: {error}")

    train(model, training, args.epochs, device)
    print(f"test accuracy: {accuracy(model, test, device):.1%} on {len(test):,} images")


if __name__ == "__main__":
    main()
