"""cuDNN is never used, so its settings have nothing to act on."""

__all__ = ["allow_tf32", "benchmark", "deterministic", "enabled", "is_available"]

allow_tf32 = enabled = True
benchmark = deterministic = False


def is_available() -> bool:
    """Always False."""
    return False
