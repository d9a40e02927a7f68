"""What this installation runs on."""

__all__: list[str] = []
