"""Train two LSTM cells to continue sine waves, and plot what they predict."""

import argparse
import math
import sys
from pathlib import Path
from typing import Literal as L
from typing import TypeAlias, TypeVar

from matplotlib.figure import Figure
from tqdm import tqdm

import typedtensor as tt
import typedtensor.nn.functional as F
from typedtensor import Float32, Shape, Tensor, nn

PERIOD = 40  # in samples
GIVEN = 2 * PERIOD
FUTURE = 3 * PERIOD

B = TypeVar("B", bound=int)

Waves: TypeAlias = Tensor[Float32, Shape[B, int]]
Values: TypeAlias = Tensor[Float32, Shape[B, L[1]]]
Hidden: TypeAlias = Tensor[Float32, Shape[B, L[51]]]
Memory: TypeAlias = tuple[Hidden[B], Hidden[B]] | None


class Forecaster(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.lower = nn.LSTMCell(1, 51)
        self.upper = nn.LSTMCell(51, 51)
        self.head = nn.Linear(51, 1)

    def forward(self, given: Waves[B], future: int = 0) -> Waves[B]:
        """Predict the value after each given one, and then `future` more from its own output."""
        lower: Memory[B] = None
        upper: Memory[B] = None
        predicted: list[Values[B]] = []
        for time in range(given.shape[1] + future):
            value = given[:, time].unsqueeze(1) if time < given.shape[1] else predicted[-1]
            lower = self.lower(value, lower)
            upper = self.upper(lower[0], upper)
            predicted.append(self.head(upper[0]))
        return tt.cat(predicted, dim=1)


def sine_waves(count: B, length: int, device: tt.device) -> Waves[B]:
    """Waves of one period and random phases."""
    turns = tt.rand(count, 1) + tt.arange(length) / PERIOD
    return tt.sin(2 * math.pi * turns).to(device)


def train(model: Forecaster, steps: int, device: tt.device) -> None:
    optimizer = tt.optim.Adam(model.parameters())
    schedule = tt.optim.OneCycle(peak=0.02, total=steps)
    with tqdm(range(steps), unit="step") as progress:
        for step in progress:
            # Half of each wave is predicted unaided, so the model learns to mend its own drift.
            waves = sine_waves(32, GIVEN + 1, device)
            loss = F.mse_loss(model(waves[:, :PERIOD], GIVEN - PERIOD), waves[:, 1:])
            optimizer.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.lr = schedule(step)
            optimizer.step()
            progress.set_postfix_str(f"loss {loss.item():.5f}", refresh=False)


def plot(truth: Waves[B], predicted: Waves[B], path: Path) -> None:
    figure = Figure(figsize=(10, 4), layout="constrained")
    axes = figure.subplots()
    for wave in range(3):
        axes.plot(truth[wave].tolist(), color=f"C{wave}", alpha=0.3, linewidth=4)
        axes.plot(predicted[wave].tolist(), color=f"C{wave}", linestyle="--")
    axes.axvline(GIVEN, color="black")
    axes.set_title("Truth (solid) and prediction (dashed). Right of the line the model runs alone.")
    axes.set_xlabel("time")
    figure.savefig(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=200, help="training steps (default: 200)")
    parser.add_argument(
        "--plot",
        type=Path,
        default=Path("sequence.png"),
        metavar="FILE",
        help="where the plot goes (default: sequence.png)",
    )
    parser.add_argument("--seed", type=int, default=0, help="for weights and waves (default: 0)")
    parser.add_argument("--device", default="cpu", help="cpu or cuda (default: cpu)")
    args = parser.parse_args()
    if args.steps < 1:
        parser.error("--steps must be at least 1")
    if args.plot.suffix.lower() not in (".png", ".pdf", ".svg") or not args.plot.parent.is_dir():
        parser.error("--plot must be a .png, .pdf or .svg file in a folder that exists")

    try:
        tt.manual_seed(args.seed)
        device = tt.device(args.device)
        model = Forecaster().to(device)
    except (ValueError, tt.DeviceError) as error:
        sys.exit(f"error: {error}")

    train(model, args.steps, device)
    waves = sine_waves(100, GIVEN + FUTURE + 1, device)
    with tt.no_grad():
        predicted, truth = model(waves[:, :GIVEN], FUTURE), waves[:, 1:]
    unaided = F.mse_loss(predicted[:, GIVEN:], truth[:, GIVEN:]).item()
    print(f"mean squared error over {FUTURE} unaided steps: {unaided:.5f}")
    try:
        plot(truth, predicted, args.plot)
    except OSError as error:
        sys.exit(f"error: {error}")
    print(f"saved {args.plot}")


if __name__ == "__main__":
    main()
