"""The GPU."""

__all__: list[str] = []
