"""Tensor and its ops by family: each op's signature, forward and gradient side by side."""
