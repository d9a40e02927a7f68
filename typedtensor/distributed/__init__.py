"""Data-parallel training over MPI."""

from functools import partial
from typing import TYPE_CHECKING

from typedtensor._advice import missing_name
from typedtensor.distributed import nn
from typedtensor.distributed._checkpoints import load_training, save_training
from typedtensor.distributed._collectives import ReduceOp, all_reduce, barrier, broadcast
from typedtensor.distributed._job import (
    destroy_process_group,
    get_local_rank,
    get_rank,
    get_world_size,
    init_process_group,
    is_available,
    is_initialized,
)
from typedtensor.distributed._parallel import DistributedDataParallel
from typedtensor.distributed._sampler import DistributedSampler

__all__ = [
    "DistributedDataParallel",
    "DistributedSampler",
    "ReduceOp",
    "all_reduce",
    "barrier",
    "broadcast",
    "destroy_process_group",
    "get_local_rank",
    "get_rank",
    "get_world_size",
    "init_process_group",
    "is_available",
    "is_initialized",
    "load_training",
    "nn",
    "save_training",
]


if not TYPE_CHECKING:
    __getattr__ = partial(missing_name, __name__)
