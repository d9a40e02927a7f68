"""Images: reading, transforms, datasets and models."""

__all__: list[str] = []
