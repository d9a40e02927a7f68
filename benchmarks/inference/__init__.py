"""Inference, and the 16-bit floats: `python -m benchmarks.inference`."""
