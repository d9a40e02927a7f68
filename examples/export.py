"""Train LeNet, export it to ONNX, and have a process that lacks typedtensor run the file."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import TypeVar

import numpy as np
from lenet import SAMPLE, LeNet, Pixels, accuracy, normalized, train

import typedtensor as tt
from typedtensor import Int64, Shape, Tensor, nn
from typedtensor.vision.datasets import FashionMNIST

RUNNER = Path(__file__).with_name("run_onnx.py")

Batch = TypeVar("Batch", bound=int)


class Classifier(nn.Module):
    """From bytes to classes, so that whoever runs the file has nothing to get wrong."""

    def __init__(self, network: LeNet) -> None:
        super().__init__()
        self.network = network

    def forward(self, pixels: Pixels[Batch]) -> Tensor[Int64, Shape[Batch]]:
        return self.network(normalized(pixels)).argmax(dim=1)


def classes_from(file: Path, pixels: Pixels[Batch]) -> list[int]:
    with tempfile.TemporaryDirectory() as folder:
        np.save(images := Path(folder) / "images.npy", pixels.numpy())
        output = subprocess.check_output([sys.executable, RUNNER, file, images], text=True)
    return [int(line) for line in output.splitlines()]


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
    parser.add_argument(
        "--output",
        type=Path,
        default=Path("lenet.onnx"),
        metavar="FILE",
        help="where to write the model (default: %(default)s)",
    )
    parser.add_argument("--epochs", type=int, default=5, help="passes over the data (default: 5)")
    parser.add_argument("--seed", type=int, default=0, help="for weights and order (default: 0)")
    parser.add_argument("--device", default="cpu", help="cpu or cuda (default: cpu)")
    args = parser.parse_args()
    if args.epochs < 1:
        parser.error("--epochs must be at least 1")
    if args.output.is_dir() or not args.output.parent.is_dir():
        parser.error("--output must name a file in a folder that exists")

    try:
        tt.manual_seed(args.seed)
        device, cpu = tt.device(args.device), tt.device("cpu")
        network = LeNet().to(device)
        training, test = FashionMNIST(args.data), FashionMNIST(args.data, train=False)
        train(network, training, args.epochs, device)
        network.to(cpu)
        # The example has two images, but `Batch` in the annotation lets the file take any number.
        tt.onnx.export(Classifier(network), (test.images[:2],), args.output)
    except (ImportError, OSError, ValueError, tt.DeviceError) as error:
        sys.exit(f"error: {error}")

    print(f"wrote {args.output}")
    print(f"test accuracy in typedtensor:  {accuracy(network, test, cpu):.1%}")
    classes = tt.tensor(classes_from(args.output, test.images))
    print(f"test accuracy in ONNX Runtime: {(classes == test.labels).sum().item() / len(test):.1%}")


if __name__ == "__main__":
    main()
