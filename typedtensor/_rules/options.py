"""Options that are one of a few values."""

from typedtensor._rules.errors import OptionError
from typedtensor._rules.sizes.dims import Opaque


def require_choice(name: str, value: object, *choices: str) -> None:
    """Refuse an option that is not one of a few strings."""
    if not isinstance(value, Opaque) and value not in choices:
        *others, last = (f'"{choice}"' for choice in choices)
        raise OptionError(f"needs {name} to be {', '.join(others)} or {last}, got {value!r}")
