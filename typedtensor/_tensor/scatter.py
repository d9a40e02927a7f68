"""Gathering and scattering by index."""

__all__: list[str] = []


class ScatterMethods:
    """The ops above as methods."""

    __slots__ = ()
