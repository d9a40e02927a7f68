"""Decorators that tell checkers without the plugin which dtype rule an op follows.

They read the overloads in signatures.pyi, which scripts/generate writes. At run time these do
nothing.
"""


def _unchanged(function: object) -> object:
    return function


promoted = _unchanged  # (input, other, ...): their common dtype
division = _unchanged  # (input, other, ...): their common dtype, or Float32 if that is not inexact
float_promoted = _unchanged  # bool and integers give Float32
sum = _unchanged  # bool and integers give Int64; `dtype=` overrides
inexact = _unchanged  # keeps the dtype, which must be floating or complex; `dtype=` overrides
real_part = _unchanged  # a complex dtype gives the float that it is made of
