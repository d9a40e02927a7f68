"""Gradients beyond `backward`."""

__all__: list[str] = []
