"""The ops that are functions of `typedtensor`. Type checkers read the generated functions.pyi."""

from typedtensor._ops.assembly import FUNCTIONS

globals().update(FUNCTIONS)
__all__ = sorted(FUNCTIONS)
