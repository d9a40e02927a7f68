"""Small runs for the trainer's tests."""

import csv
from pathlib import Path

import typedtensor as tt
import typedtensor.nn.functional as F
from typedtensor import nn, optim, train
from typedtensor.data import DataLoader, TensorDataset


class KilledError(Exception):
    pass


class At(train.Callback):
    """Acts at the `count`th call of a hook."""

    def __init__(self, hook, count, action):
        counts = iter(range(count - 1, -1, -1))
        setattr(self, hook, lambda trainer, *_: next(counts, None) == 0 and action(trainer))


def die(trainer):
    raise KilledError


def points(count):
    x = tt.randn(count, 2, generator=tt.Generator().manual_seed(count))
    return TensorDataset(x, (x[:, 0] * x[:, 1] > 0).long())


def step(model, batch):
    x, y = batch
    logits = model(x)
    return F.cross_entropy(logits, y), {"accuracy": logits.argmax(dim=1) == y}


def smooth_model(seed=0):
    """Its gradient does not depend on how samples are put in batches."""
    tt.manual_seed(seed)
    return nn.Sequential(nn.Linear(2, 8), nn.Tanh(), nn.Linear(8, 2))


def noisy_model(seed=0):
    tt.manual_seed(seed)
    return nn.Sequential(nn.Linear(2, 8), nn.BatchNorm1d(8), nn.Dropout(0.2), nn.Linear(8, 2))


def trainer_of(model=None, step=step, lr=0.1, **options):
    model = smooth_model() if model is None else model
    optimizer = optim.SGD(model.parameters(), lr=lr, momentum=0.9)
    return train.Trainer(model, optimizer, step, **{"progress": False} | options)


def loaders():
    """Five batches to train on, of which the last is short, and two to validate on."""
    generator = tt.Generator()
    return (
        DataLoader(points(19), 4, shuffle=True),
        DataLoader(points(7), 4, shuffle=True, generator=generator),
    )


def full_trainer(folder, *callbacks, step=step, **options):
    """One with every part that has a state."""
    model = noisy_model()
    optimizer = optim.AdamW(model.parameters(), lr=0.05)
    plateau = optim.lr_scheduler.ReduceLROnPlateau(optimizer, patience=0, threshold=0.5)
    monitors = [train.BestCheckpoint(), train.EarlyStopping(), train.ReduceOnPlateau(plateau)]
    return train.Trainer(
        model,
        optimizer,
        step,
        accumulate=2,
        clip_norm=1.0,
        schedule=optim.lr_scheduler.ExponentialLR(optimizer, 0.99),
        epoch_schedule=optim.lr_scheduler.StepLR(optimizer, 1, 0.9),
        ema=optim.Ema(model, 0.5),
        callbacks=[*monitors, *callbacks],
        folder=folder,
        progress=False,
        **options,
    )


def weights(model):
    return {name: value.tolist() for name, value in model.state_dict().items()}


def files_in(folder):
    return {path.name: path.read_bytes() for path in Path(folder).glob("[!.]*.*")}


def logged(folder):
    with Path(folder, "log.csv").open(encoding="utf-8", newline="") as file:
        rows = csv.DictReader(file)
        return [{name: float(cell) for name, cell in row.items() if cell} for row in rows]
