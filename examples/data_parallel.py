"""Train one classifier on several processes: mpiexec -n 2 python examples/data_parallel.py

Stop it at any point and run it again: it goes on from its last checkpoint.
"""

import argparse
import sys
from pathlib import Path
from typing import Literal as L
from typing import TypeAlias, TypeVar

import typedtensor as tt
import typedtensor.distributed as dist
import typedtensor.nn.functional as F
from typedtensor import Float32, Int64, Shape, Tensor, UInt8, nn
from typedtensor.data import DataLoader, TensorDataset
from typedtensor.train import Callback, DivergenceError, Loss, Metrics, Trainer
from typedtensor.vision.datasets import FashionMNIST

SAMPLE = Path(__file__).parent / "data" / "fashion-mnist"
BATCH_SIZE = 64  # over all ranks
STEPS_PER_SAVE = 50

B = TypeVar("B", bound=int)

Pixels: TypeAlias = Tensor[UInt8, Shape[B, L[28], L[28]]]
Batch: TypeAlias = tuple[Pixels[int], Tensor[Int64, Shape[int]]]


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


def step(model: Classifier, batch: Batch) -> tuple[Loss, Metrics]:
    pixels, labels = batch
    logits = model(pixels)
    return F.cross_entropy(logits, labels), {"accuracy": logits.argmax(dim=1) == labels}


def report(message: str) -> None:
    if dist.get_rank() == 0:
        print(message, flush=True)


class Reporter(Callback):
    def __init__(self, checkpoint: Path, epochs: int) -> None:
        self.checkpoint, self.epochs = checkpoint, epochs

    def on_start(self, trainer: Trainer) -> None:
        if trainer.state.step:
            report(f"resumed from {self.checkpoint} at step {trainer.state.step}")

    def on_log(self, trainer: Trainer, row: dict[str, float]) -> None:
        report(f"epoch {row['epoch']}/{self.epochs}, step {row['step']}: loss {row['loss']:.3f}")


def train(data: Path, epochs: int, checkpoint: Path, device: str) -> None:
    training, test = FashionMNIST(data), FashionMNIST(data, train=False)
    dataset = TensorDataset(training.images, training.labels)
    share = max(1, BATCH_SIZE // dist.get_world_size())
    loader = DataLoader(dataset, share, sampler=dist.DistributedSampler(dataset))

    model = Classifier()
    trainer = Trainer(
        model,
        tt.optim.Adam(model.parameters(), lr=1e-3),
        step,
        device=device,
        checkpoint=checkpoint,
        if_exists="resume",
        callbacks=[Reporter(checkpoint, epochs)],
        progress=False,
    )
    report(f"ranks: {dist.get_world_size()}, threads in each: {tt.get_num_threads()}")
    trainer.fit(loader, epochs=epochs, log_every=STEPS_PER_SAVE, save_every=STEPS_PER_SAVE)
    # This loader has no DistributedSampler, so the trainer divides each batch among the ranks.
    scores = trainer.evaluate(DataLoader(TensorDataset(test.images, test.labels), batch_size=500))
    report(f"test accuracy: {scores['accuracy']:.1%} on {len(test):,} images")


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
        tt.manual_seed(args.seed)
        train(args.data, args.epochs, args.checkpoint, args.device)
    except (ImportError, OSError, ValueError, DivergenceError, tt.DeviceError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit("interrupted; the same command goes on from there")


if __name__ == "__main__":
    main()
