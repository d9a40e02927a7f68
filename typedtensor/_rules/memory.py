"""What ops do with their arguments' memory: which results are views, and what is written."""

import enum
from collections.abc import Mapping
from typing import Final, NamedTuple

from typedtensor._rules.dtypes import Integer, UInt8
from typedtensor._rules.errors import ImmutableError
from typedtensor._rules.sizes.dims import Symbolic, Unknown
from typedtensor._rules.slices import Slice
from typedtensor._rules.spec import Spec


class Viewing(enum.Enum):
    """When an op's results are views of its first argument."""

    # It promises no view. It may hand back a tensor that it has no need to change, as `dropout`
    # does outside training, but it copies an immutable one.
    NEVER = enum.auto()
    ALWAYS = enum.auto()
    IF_POSSIBLE = enum.auto()  # where the strides and the device allow
    IF_SAME_DTYPE = enum.auto()  # likewise, unless the dtype changes or `copy` is set
    IF_BASIC = enum.auto()  # if the key has no index tensor, list or mask
    EACH = enum.auto()  # each result is a view of the tensor in the same place among the arguments


NEVER: Final = Viewing.NEVER
ALWAYS: Final = Viewing.ALWAYS
IF_POSSIBLE: Final = Viewing.IF_POSSIBLE
IF_SAME_DTYPE: Final = Viewing.IF_SAME_DTYPE
IF_BASIC: Final = Viewing.IF_BASIC
EACH: Final = Viewing.EACH


def stays_immutable(
    view: Viewing, source: Spec, result: Spec, arguments: Mapping[str, object]
) -> bool:
    """Whether what an op makes of an immutable `source` is sure to be immutable.

    That must not hang on strides or devices, which types do not show. So a copy that is made
    because of those is immutable, as the view would have been. `arguments` are by name.
    """
    if view is IF_BASIC:
        key = arguments.get("key", False)
        return all(map(_is_basic, key)) if type(key) is tuple else _is_basic(key)
    if view is IF_SAME_DTYPE:
        # In `x.to(dtype, non_blocking, copy)` the flags come one place early.
        flag = "non_blocking" if isinstance(arguments.get("dtype"), bool) else "copy"
        return result.dtype == source.dtype and arguments.get(flag) in (None, False)
    return view is not NEVER


def _is_basic(key: object) -> bool:
    if isinstance(key, Spec):
        return not key.shape and isinstance(key.dtype, Integer) and not isinstance(key.dtype, UInt8)
    is_integer = isinstance(key, int | Symbolic | Unknown) and not isinstance(key, bool)
    return is_integer or isinstance(key, Slice) or key is None or key is ...


class Writes(NamedTuple):
    """The parameters that an op writes into."""

    parameters: tuple[str, ...]
    # It does so only if all these options are on. Each comes with its default.
    options: tuple[tuple[str, object], ...] = ()

    def of_call(self, arguments: Mapping[str, object]) -> tuple[str, ...]:
        """Those that one call writes into, given its arguments by name."""
        is_asked = all(_is_on(arguments.get(name, default)) for name, default in self.options)
        return self.parameters if is_asked else ()


def _is_on(option: object) -> bool:
    return isinstance(option, float) or bool(option)  # a limit of 0.0 is still a limit


def writing(parameters: str, **options: object) -> Writes:
    """`Writes`, with the parameters parted by spaces, and the options' defaults by keyword."""
    return Writes(tuple(parameters.split()), tuple(options.items()))


INPUT_IF_ASKED: Final = writing("input", inplace=False)


def refusal(parameter: str = "input") -> ImmutableError:
    """The error for a write into the immutable tensor that a parameter was given."""
    target = "an immutable tensor" if parameter == "input" else f"{parameter}, which is immutable"
    return ImmutableError(f"cannot write into {target}; .clone() it first")
