"""Ops that sort or pick by order."""

__all__: list[str] = []


class OrderingMethods:
    """The ops above as methods."""

    __slots__ = ()
