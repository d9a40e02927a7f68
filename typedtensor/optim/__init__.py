"""Optimizers, averages of weights, and learning-rate schedules."""

from functools import partial
from typing import TYPE_CHECKING

from typedtensor._advice import missing_name
from typedtensor._advice.paths import add_longer_paths
from typedtensor.optim._adafactor import Adafactor
from typedtensor.optim._adam import Adam, Adamax, AdamW, NAdam, RAdam
from typedtensor.optim._adaptive import Adadelta, Adagrad, RMSprop
from typedtensor.optim._ema import Ema
from typedtensor.optim._lbfgs import LBFGS
from typedtensor.optim._lion import Lion
from typedtensor.optim._lookahead import Lookahead
from typedtensor.optim._muon import Muon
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

if TYPE_CHECKING:  # at run time it is imported when it is first asked for
    from typedtensor.optim import lr_scheduler

__all__ = [
    "LBFGS",
    "SGD",
    "Adadelta",
    "Adafactor",
    "Adagrad",
    "Adam",
    "AdamW",
    "Adamax",
    "Constant",
    "CosineAnnealing",
    "Ema",
    "Lion",
    "Lookahead",
    "Muon",
    "NAdam",
    "OneCycle",
    "Optimizer",
    "RAdam",
    "RMSprop",
    "Schedule",
    "StepDecay",
    "Warmup",
    "lr_scheduler",
]

add_longer_paths(__name__)

if not TYPE_CHECKING:
    __getattr__ = partial(missing_name, __name__)
