"""Train one classifier on several processes: mpiexec -n 2 python examples/data_parallel.py

Stop it at any point and run it again: it goes on from its last checkpoint.
"""

import argparse
import contextlib
import sys
from pathlib import Path
from typing import Literal as L
from typing import TypeAlias, TypeVar

import typedtensor as tt
import typedtensor.distributed as dist
import typedtensor.nn.functional as F
from typedtensor import Float32, Shape, Tensor, UInt8, nn
from typedtensor.data import DataLoader, TensorDataset
from typedtensor.vision.datasets import FashionMNIST

SAMPLE = Path(__file__).parent / "data" / "fashion-mnist"
BATCH_SIZE = 64  # over all ranks
STEPS_PER_CHECKPOINT = 50

B = TypeVar("B", bound=int)

Pixels: TypeAlias = Tensor[UInt8, Shape[B, L[28], L[28]]]


class Classifier(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.features = nn.Sequential(
            nn.Conv2d(1, 16, 5, stride=2),
            nn.BatchNorm2d(16),
            nn.ReLU(),
            nn.Conv2d(16, 32, 3, stride=2),
            nn.ReLU(),
        )
        self.head = nn.Sequential(nn.Dropout(0.2), nn.Linear(32 * 5 * 5, 10))

    def forward(self, pixels: Pixels[B]) -> Tensor[Float32, Shape[B, L[10]]]:
        images = (pixels / 127.5 - 1).unsqueeze(1)
        return self.head(self.features(images).flatten(1))


def report(message: str) -> None:
    if dist.get_rank() == 0:
        print(message, flush=True)


def train(
    model: Classifier, data: FashionMNIST, epochs: int, checkpoint: Path, device: tt.device
) -> None:
    parallel = dist.DistributedDataParallel(model)
    optimizer = tt.optim.Adam(parallel.parameters(), lr=1e-3)
    dataset = TensorDataset(data.images, data.labels)
    sampler = dist.DistributedSampler(dataset)
    loader = DataLoader(dataset, max(1, BATCH_SIZE // dist.get_world_size()), sampler=sampler)

    step = 0
    with contextlib.suppress(FileNotFoundError):
        step = dist.load_training(checkpoint, parallel, optimizer, loader=loader)
        report(f"resumed from {checkpoint} at step {step}")

    parallel.train()
    for epoch in range(loader.epoch, epochs):
        sampler.set_epoch(epoch)
        for pixels, labels in loader:
            loss = F.cross_entropy(parallel(pixels.to(device)), labels.to(device))
            optimizer.zero_grad()
            loss.backward()  # leaves the mean of the ranks' gradients
            optimizer.step()
            step += 1
            if step % STEPS_PER_CHECKPOINT == 0 or step == epochs * len(loader):
                dist.save_training(checkpoint, parallel, optimizer, step=step, loader=loader)
                mean_loss = loss.detach().clone()
                dist.all_reduce(mean_loss, dist.ReduceOp.AVG)
                report(f"epoch {epoch + 1}/{epochs}, step {step}: loss {mean_loss.item():.3f}")


def accuracy(model: Classifier, data: FashionMNIST, device: tt.device) -> float:
    # A DistributedSampler would repeat samples to even out the shares, and count them twice.
    share = range(dist.get_rank(), len(data), dist.get_world_size())
    loader = DataLoader(TensorDataset(data.images, data.labels), batch_size=500, sampler=share)
    correct = tt.zeros((), dtype=tt.int64, device=device)
    model.eval()
    with tt.no_grad():
        for pixels, labels in loader:
            correct += (model(pixels.to(device)).argmax(dim=1) == labels.to(device)).sum()
    dist.all_reduce(correct)
    return correct.item() / len(data)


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
        "--checkpoint",
        type=Path,
        default=Path("data_parallel.safetensors"),
        metavar="FILE",
        help="where to save, and to resume from (default: %(default)s)",
    )
    parser.add_argument("--epochs", type=int, default=5, help="passes over the data (default: 5)")
    parser.add_argument("--seed", type=int, default=0, help="for weights and dropout (default: 0)")
    parser.add_argument(
        "--device", default="cpu", help="cpu, or cuda for a GPU to each rank (default: cpu)"
    )
    args = parser.parse_args()
    if args.epochs < 1:
        parser.error("--epochs must be at least 1")

    try:
        dist.init_process_group()
        tt.manual_seed(args.seed + dist.get_rank())  # the weights will be rank 0's on all
        own_gpu = f"cuda:{dist.get_local_rank()}"
        device = tt.device(own_gpu if args.device == "cuda" else args.device)
        model = Classifier().to(device)
        training, test = FashionMNIST(args.data), FashionMNIST(args.data, train=False)
        report(f"ranks: {dist.get_world_size()}, threads in each: {tt.get_num_threads()}")
        train(model, training, args.epochs, args.checkpoint, device)
    except (ImportError, OSError, ValueError, tt.DeviceError) as error:
        sys.exit(f"error: {error}")

    report(f"test accuracy: {accuracy(model, test, device):.1%} on {len(test):,} images")


if __name__ == "__main__":
    main()
