"""Connecting `_analysis`, which follows calls through the source, to mypy."""
