"""Data-parallel training over MPI."""

__all__: list[str] = []
