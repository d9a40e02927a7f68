"""The older spelling of `typedtensor.amp`."""

from typedtensor import amp
from typedtensor._advice.paths import add_longer_paths
from typedtensor._backend.precision import mixed_precision
from typedtensor._rules.dtypes import DType
from typedtensor.amp import GradScaler, custom_bwd, custom_fwd

__all__ = ["GradScaler", "autocast", "custom_bwd", "custom_fwd"]


def autocast(
    enabled: bool = True, dtype: DType | None = None, cache_enabled: bool = True
) -> mixed_precision:
    """With `enabled=False`, full precision for a block or a function. Otherwise an error."""
    return amp.autocast("cuda", dtype, enabled, cache_enabled)


add_longer_paths(__name__)
