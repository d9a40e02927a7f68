"""Everything that `typedtensor` exports: the `__all__` of each module named here."""

from typedtensor._backend.devices import device as device
from typedtensor._config import *
from typedtensor._dtype_names import *
from typedtensor._graph.modes import *
from typedtensor._rules.errors import *
from typedtensor._serialization import *
from typedtensor._tensor.arithmetic import *
from typedtensor._tensor.bitwise import *
from typedtensor._tensor.comparison import *
from typedtensor._tensor.conversion import *
from typedtensor._tensor.creation import *
from typedtensor._tensor.display import *
from typedtensor._tensor.division import *
from typedtensor._tensor.elementary import *
from typedtensor._tensor.exchange import *
from typedtensor._tensor.generator import *
from typedtensor._tensor.gradients import *
from typedtensor._tensor.indexing import *
from typedtensor._tensor.inplace import *
from typedtensor._tensor.intake import *
from typedtensor._tensor.joining import *
from typedtensor._tensor.limits import *
from typedtensor._tensor.ordering import *
from typedtensor._tensor.parts import *
from typedtensor._tensor.powers import *
from typedtensor._tensor.products import *
from typedtensor._tensor.random import *
from typedtensor._tensor.reductions import *
from typedtensor._tensor.rounding import *
from typedtensor._tensor.scatter import *
from typedtensor._tensor.shaping import *
from typedtensor._tensor.special import *
from typedtensor._tensor.statistics import *
from typedtensor._tensor.tensor import *
from typedtensor._tensor.trigonometry import *
from typedtensor._typing import *
