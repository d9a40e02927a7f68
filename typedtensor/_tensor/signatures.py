"""`op` under the names of the dtype rules, which checkers without the plugin can follow.

They read the overloads in signatures.pyi, which scripts/generate_signatures.py writes.
"""

from typedtensor._tensor.dispatch import op

promoted_op = op  # (input, other, ...): their common dtype
division_op = op  # (input, other, ...): their common dtype, or Float32 if that is not inexact
float_promoted_op = op  # bool and integers give Float32
sum_op = op  # bool and integers give Int64; `dtype=` overrides
inexact_op = op  # keeps the dtype, which must be floating or complex; `dtype=` overrides
real_part_op = op  # a complex dtype gives the float that it is made of
