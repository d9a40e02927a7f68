"""Optimizers, averages of weights, and learning-rate schedules."""

from functools import partial
from typing import TYPE_CHECKING

from typedtensor._advice import missing_name
from typedtensor.optim._adam import Adam, AdamW, RAdam
from typedtensor.optim._adaptive import Adadelta, Adagrad, RMSprop
from typedtensor.optim._ema import Ema
from typedtensor.optim._lion import Lion
from typedtensor.optim._lookahead import Lookahead
from typedtensor.optim._optimizer import Optimizer
from typedtensor.optim._schedules import (
    Constant,
    CosineAnnealing,
    OneCycle,
    Schedule,
    StepDecay,
    Warmup,
)
from typedtensor.optim._sgd import SGD

__all__ = [
    "SGD",
    "Adadelta",
    "Adagrad",
    "Adam",
    "AdamW",
    "Constant",
    "CosineAnnealing",
    "Ema",
    "Lion",
    "Lookahead",
    "OneCycle",
    "Optimizer",
    "RAdam",
    "RMSprop",
    "Schedule",
    "StepDecay",
    "Warmup",
]

if not TYPE_CHECKING:
    __getattr__ = partial(missing_name, __name__)
