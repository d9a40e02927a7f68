"""Time ResNet-18 on several single-thread ranks against one.

Run `mpiexec -n 2 python benchmarks/scaling.py`. Each rank has a batch of its own, so perfect
scaling would leave the time of a step as it is. The settings take turns, so that a busy spell on
the machine falls on all alike.
"""

import argparse
import copy
import functools
import statistics
import time

import typedtensor as tt
import typedtensor.distributed as dist
import typedtensor.nn.functional as F
from typedtensor.vision.models import resnet18


def training_step(model, images, labels):
    optimizer = tt.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)

    def step():
        optimizer.zero_grad()
        F.cross_entropy(model(images), labels).backward()
        optimizer.step()

    return step


def seconds_for(step):
    """The time of the slowest rank. One that has finished sleeps, and leaves its core idle."""
    dist.barrier()
    start = time.perf_counter()
    step()
    seconds = tt.tensor(time.perf_counter() - start)
    dist.all_reduce(seconds, dist.ReduceOp.MAX)
    return seconds.item()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batch", type=int, default=16, help="images for each rank (default: 16)")
    parser.add_argument("--pixels", type=int, default=224, help="an image's side (default: 224)")
    parser.add_argument("--turns", type=int, default=7, help="timed steps of each (default: 7)")
    options = parser.parse_args()
    if options.batch < 2 or options.pixels < 1 or options.turns < 1:
        parser.error("--batch must be at least 2, and --pixels and --turns at least 1")
    dist.init_process_group()
    tt.set_num_threads(1)
    rank, ranks = dist.get_rank(), dist.get_world_size()
    if ranks == 1:
        parser.error("start it with mpiexec -n 2")

    tt.manual_seed(rank)
    model = resnet18()
    step_of = functools.partial(
        training_step,
        images=tt.randn(options.batch, 3, options.pixels, options.pixels),
        labels=tt.randint(0, 1000, (options.batch,)),
    )
    alone = step_of(copy.deepcopy(model))
    settings = [
        ("One rank", 1, alone if rank == 0 else lambda: None),
        (f"{ranks} ranks that exchange nothing", ranks, alone),
        (f"{ranks} ranks, data parallel", ranks, step_of(dist.DistributedDataParallel(model))),
    ]
    turns = [[seconds_for(step) for _, _, step in settings] for _ in range(1 + options.turns)]
    medians = [statistics.median(each) for each in zip(*turns[1:], strict=True)]  # 0 warms up
    if rank == 0:
        print("| Setting | Step | Images a second |\n| --- | --: | --: |")
        for (title, working, _), seconds in zip(settings, medians, strict=True):
            print(
                f"| {title} | {seconds * 1e3:,.0f} ms | {working * options.batch / seconds:.1f} |"
            )
        print(f"\nScaling efficiency: {medians[0] / medians[-1]:.0%}")


if __name__ == "__main__":
    main()
