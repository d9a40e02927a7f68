"""A training script whose last rank fails in the way that it is told to."""

import importlib
import multiprocessing
import os
import random
import signal
import sys
import threading
import time
from datetime import timedelta
from pathlib import Path
from types import SimpleNamespace

import numpy as np

import typedtensor as tt
import typedtensor.distributed as dist
from typedtensor import nn, optim
from typedtensor.data import DataLoader
from typedtensor.distributed import _group

FAULTY_STEP = 5


def raise_beside_a_thread():
    threading.Thread(target=time.sleep, args=(1000,)).start()
    raise ValueError("a bad batch")


def exit_beside_a_child():
    multiprocessing.get_context("fork").Process(target=time.sleep, args=(1000,)).start()
    sys.exit(1)


def stall_in_the_next_exchange():
    _group.MpiGroup.reduce = lambda *_: time.sleep(1000)


def hurry_the_clock():
    """A short timeout would also strike a rank that is only slow, on a busy machine."""
    _group.time = SimpleNamespace(monotonic=lambda: 2000 * time.monotonic(), sleep=time.sleep)


def hurry_in_the_next_exchange():
    reduce = _group.MpiGroup.reduce
    _group.MpiGroup.reduce = lambda *args: (hurry_the_clock(), reduce(*args))


FAULTS = {
    "raises": raise_beside_a_thread,
    "exits": lambda: sys.exit(0),
    "exits with a message": lambda: sys.exit("out of patience"),
    "exits beside a child": exit_beside_a_child,
    "skips the exit handlers": lambda: os._exit(0),
    "is interrupted": lambda: signal.raise_signal(signal.SIGINT),
    "is killed": lambda: signal.raise_signal(signal.SIGKILL),
    "is stuck": lambda: time.sleep(1000),
    "is stuck in an exchange": stall_in_the_next_exchange,
}


class Points:
    def __len__(self):
        return 32

    def __getitem__(self, index):
        return tt.randn(3) + index / 32


def main(path, fault):
    is_faulty = os.environ.get("PMI_RANK", os.environ.get("OMPI_COMM_WORLD_RANK")) == "1"
    if is_faulty and fault.endswith(" before joining"):
        FAULTS[fault.removesuffix(" before joining")]()
    if impatient := fault == "is stuck before joining":
        # Loaded now, so that however busy the machine, only the wait for rank 1 is timed.
        importlib.import_module("mpi4py").rc.initialize = False
        importlib.import_module("mpi4py.MPI")
    dist.init_process_group(timeout=timedelta(seconds=2 if impatient else 600))
    for seed in (tt.manual_seed, random.seed, np.random.seed):  # so that checkpoints are alike
        seed(dist.get_rank())
    model = dist.DistributedDataParallel(nn.Sequential(nn.Dropout(), nn.Linear(3, 1)))
    optimizer = optim.Adam(model.parameters())
    loader = DataLoader(
        Points(),
        batch_size=2,
        sampler=dist.DistributedSampler(Points()),
        num_workers=1,
        multiprocessing_context="fork",
    )
    step = dist.load_training(path, model, optimizer, loader=loader) if path.exists() else 0
    first = step
    for points in loader:
        if fault == "is stuck" and step == FAULTY_STEP:
            hurry_the_clock()
        if fault == "is stuck in an exchange" and step == FAULTY_STEP:
            hurry_in_the_next_exchange()
        if is_faulty and step == FAULTY_STEP:
            if fault == "returns":
                return
            FAULTS.get(fault, int)()
        optimizer.zero_grad()
        model(points).square().mean().backward()
        optimizer.step()
        if (step := step + 1) % 2 == 0:
            dist.save_training(path, model, optimizer, step=step, loader=loader)
    if dist.get_rank() == 0:
        time.sleep(0.2)  # work that the others need not stay for
        print(f"from step {first}:", model.module[1].weight.tolist())


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
