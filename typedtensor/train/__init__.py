"""A trainer, and the parts that it is made of."""

from typedtensor.train._callbacks import Callback
from typedtensor.train._evaluation import evaluate, evaluating
from typedtensor.train._interrupts import DeferredInterrupts
from typedtensor.train._logs import CsvLog, TensorBoardLog
from typedtensor.train._metrics import Means
from typedtensor.train._monitors import BestCheckpoint, EarlyStopping, ReduceOnPlateau
from typedtensor.train._plot import plot_curves
from typedtensor.train._samples import count_samples
from typedtensor.train._state import State
from typedtensor.train._steps import Loss, Metrics
from typedtensor.train._trainer import Trainer
from typedtensor.train._updates import DivergenceError, accumulate_gradients

__all__ = [
    "BestCheckpoint",
    "Callback",
    "CsvLog",
    "DeferredInterrupts",
    "DivergenceError",
    "EarlyStopping",
    "Loss",
    "Means",
    "Metrics",
    "ReduceOnPlateau",
    "State",
    "TensorBoardLog",
    "Trainer",
    "accumulate_gradients",
    "count_samples",
    "evaluate",
    "evaluating",
    "plot_curves",
]
