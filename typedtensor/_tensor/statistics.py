"""Spread, norms and scans."""

__all__: list[str] = []


class StatisticsMethods:
    """The ops above as methods."""

    __slots__ = ()
