"""Learn the identity function with one weight, and an update written by hand."""

import argparse
import sys
from typing import Literal as L

import typedtensor as tt
from typedtensor import Float32, Shape, Tensor

LEARNING_RATE = 0.1

Scalar = Tensor[Float32, Shape[()]]
Batch = Tensor[Float32, Shape[L[32]]]


def squared_error(weight: Scalar, inputs: Batch, targets: Batch) -> Scalar:
    return ((weight * inputs - targets) ** 2).mean()


def learn(steps: int, device: tt.device) -> float:
    weight = tt.randn((), device=device, requires_grad=True)
    for step in range(steps):
        inputs = tt.randn(32, device=device)
        loss = squared_error(weight, inputs, targets=inputs)
        if step % 10 == 0:
            print(f"step {step:3}  weight {weight.item():7.4f}  loss {loss.item():.6f}")

        loss.backward()
        assert weight.grad is not None
        with tt.no_grad():  # the update is not part of what is differentiated
            weight -= LEARNING_RATE * weight.grad
        weight.grad = None  # or else the next backward would add to it
    return float(weight.item())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=60, help="updates to make (default: 60)")
    parser.add_argument("--seed", type=int, default=0, help="for weight and data (default: 0)")
    parser.add_argument("--device", default="cpu", help="cpu or cuda (default: cpu)")
    args = parser.parse_args()
    if args.steps < 1:
        parser.error("--steps must be at least 1")

    try:
        tt.manual_seed(args.seed)
        weight = learn(args.steps, tt.device(args.device))
    except (ValueError, tt.DeviceError) as error:
        sys.exit(f"error: {error}")
    print(f"learnt y = {weight:.4f} * x")


if __name__ == "__main__":
    main()
