"""A picture of a history."""

import math
import os
from pathlib import Path
from typing import Any, Final

from typedtensor._backend.dry import is_dry_run
from typedtensor._extras import require
from typedtensor._serialization._files import replacing
from typedtensor.train._logs import Rows, names_in
from typedtensor.train._steps import VALIDATION_PREFIX

_PANELS_IN_A_ROW: Final = 3
_MOST_MARKERS: Final = 50


def plot_curves(rows: Rows, path: str | os.PathLike[str]) -> None:
    """Draw each metric of a history in a panel, with its "val_" twin. Needs the `train` extra.

    The x axis is "epoch" if each row has another, and else "step". The suffix of `path` chooses
    the format.
    """
    names = (name.removeprefix(VALIDATION_PREFIX) for name in names_in(rows))
    metrics = [name for name in dict.fromkeys(names) if name not in ("step", "epoch", "lr")]
    if not metrics:
        raise ValueError("the history has no metric to plot")
    if is_dry_run():
        return
    epochs = {row["epoch"] for row in rows if "epoch" in row}
    unit = "epoch" if len(epochs) == len(rows) else "step"
    across, down = min(len(metrics), _PANELS_IN_A_ROW), math.ceil(len(metrics) / _PANELS_IN_A_ROW)
    figure = require("matplotlib.figure", "train").Figure(
        figsize=(5 * across, 4 * down), layout="constrained"
    )
    for position, metric in enumerate(metrics, start=1):
        _draw(figure.add_subplot(down, across, position), rows, metric, unit)
    with replacing(path) as file:
        figure.savefig(file, format=Path(path).suffix[1:] or "png")


def _draw(axes: Any, rows: Rows, metric: str, unit: str) -> None:
    for name, label in ((metric, "training"), (VALIDATION_PREFIX + metric, "validation")):
        if points := [(row[unit], row[name]) for row in rows if name in row]:
            marker = "o" if len(points) <= _MOST_MARKERS else None
            axes.plot(*zip(*points, strict=True), marker=marker, label=label)
    axes.set_title(metric, parse_math=False)
    axes.set_xlabel(unit)
    axes.locator_params("x", integer=True, min_n_ticks=1)
    axes.legend()
