"""What the trainer adds to LeNet's step: python -m benchmarks.trainer

It measures CPU time on one thread. The loops take turns an epoch at a time, so that a busy spell on
the machine falls on all alike, and each turn is compared with the loop by hand beside it.
"""

import argparse
import contextlib
import io
import itertools
import math
import statistics
import tempfile
import time

import typedtensor as tt
import typedtensor.nn.functional as F
from examples.lenet import SAMPLE, LeNet, normalized
from typedtensor.data import DataLoader, TensorDataset
from typedtensor.train import Trainer
from typedtensor.vision.datasets import FashionMNIST

BATCH_SIZE = 64


def step(model, batch):
    pixels, labels = batch
    return F.cross_entropy(model(normalized(pixels)), labels)


def model_and_loader(dataset):
    """The same for each loop, so that all do the same arithmetic."""
    tt.manual_seed(0)
    return LeNet(), DataLoader(dataset, BATCH_SIZE, shuffle=True, generator=tt.Generator())


def by_hand(dataset):
    model, loader = model_and_loader(dataset)
    optimizer = tt.optim.Adam(model.parameters())

    def epoch():
        for batch in loader:
            loss = step(model, batch)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()

    return epoch


def by_trainer(dataset, **options):
    (model, loader), epochs = model_and_loader(dataset), itertools.count(1)
    trainer = Trainer(model, tt.optim.Adam(model.parameters()), step, **options)
    return lambda: trainer.fit(loader, epochs=next(epochs))


def seconds_for(epoch):
    start = time.process_time()
    epoch()
    return time.process_time() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=30, help="timed epochs of each (default: 30)")
    options = parser.parse_args()
    if options.turns < 1:
        parser.error("--turns must be at least 1")
    tt.set_num_threads(1)
    data = FashionMNIST(SAMPLE)
    dataset, steps = TensorDataset(data.images, data.labels), math.ceil(len(data) / BATCH_SIZE)
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stderr(io.StringIO()):
        loops = {
            "By hand, with no bar": by_hand(dataset),
            "Trainer": by_trainer(dataset),
            "Trainer with a folder": by_trainer(dataset, folder=folder),
        }
        turns = [list(map(seconds_for, loops.values())) for _ in range(1 + options.turns)]
    columns = list(zip(*turns[1:], strict=True))  # the first turn warms up
    print("| Loop | Step | Added |\n| --- | --: | --: |")
    for title, seconds in zip(loops, columns, strict=True):
        added = statistics.median(a / b - 1 for a, b in zip(seconds, columns[0], strict=True))
        print(f"| {title} | {statistics.median(seconds) / steps * 1e3:.2f} ms | {added:+.1%} |")


if __name__ == "__main__":
    main()
