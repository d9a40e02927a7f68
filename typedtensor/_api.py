"""Everything that `typedtensor` exports: the `__all__` of each module named here."""

from typedtensor._backend.devices import device as device
from typedtensor._backend.dry import *
from typedtensor._config import *
from typedtensor._constants import *
from typedtensor._contracts import *
from typedtensor._dry_run import *
from typedtensor._dtype_names import *
from typedtensor._graph.modes import *
from typedtensor._limits import *
from typedtensor._ops.conversion.batches import *
from typedtensor._ops.creation.from_data import is_tensor as is_tensor
from typedtensor._ops.functions import *
from typedtensor._rules.errors import *
from typedtensor._serialization import *
from typedtensor._size import *
from typedtensor._tensor.display import *
from typedtensor._tensor.generator import *
from typedtensor._tensor.memory_formats import *
from typedtensor._tensor.tensor import *
from typedtensor._typed_tensors import *
from typedtensor._typing import *
from typedtensor.amp import autocast as autocast
from typedtensor.amp import is_autocast_enabled as is_autocast_enabled
from typedtensor.compiler import compile as compile
