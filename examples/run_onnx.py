"""Print the class of each image, by the file that export.py wrote. This needs no typedtensor."""

# ONNX Runtime ships no types.
# mypy: disable-error-code=import-untyped

import argparse

import numpy as np
import onnxruntime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="the .onnx file")
    parser.add_argument("images", help="a .npy file of bytes, of shape (count, 28, 28)")
    args = parser.parse_args()

    session = onnxruntime.InferenceSession(args.model, providers=["CPUExecutionProvider"])
    (classes,) = session.run(None, {"pixels": np.load(args.images)})
    print(*classes, sep="\n")


if __name__ == "__main__":
    main()
